"""A model-written remote client: its editor and its ops. The last argument names the switch."""

import asyncio
import json
import os
import posixpath
from dataclasses import asdict
from pathlib import Path

import policy
from base import FailedError, Limit, on, outcome
from session import ABSENT
from worker import Profile, Worker

from wiregate_kit import serve

CONTRACT = 7
FIELDS = ("url", "token_file", "local_root", "server_root")


def rejected(reason):
    return {"error": {"code": -32051, "message": reason, "data": reason}}


class Client:
    def __init__(self, instance):
        self.instance, self.clock = instance, instance.clock
        self.calls, self.leases, self.saved, self.unsaved = {}, {}, {}, set()
        self.selected = self.check = None
        self.compatible = True

    def open(self, p):
        self.environment = dict(p.get("environment", os.environ))
        self.extra = p.get("extra_methods", ())
        self.worker = Worker(self.instance, self.environment, self._published)
        return {"contract_version": CONTRACT}

    async def close(self):
        self._drop_check()
        self.worker.retire()
        for pipe in self.worker.router.leaked:
            pipe.close()
        for process in list(self.worker.children):
            await process.wait()

    def _published(self, before, now):
        asked_for = before["generation"] != now["generation"] or now["state"] == "disconnected"
        if asked_for or not on("health-survives-drop"):
            self._drop_check()

    def _drop_check(self):
        if self.check:
            self.check.cancel()
            self.check = None

    def _touched(self, name):
        if name == self.selected:
            self._drop_check()

    async def _start(self, target, call=None):
        exempt = on("contract-skips-local") and not isinstance(target, Profile)
        if not (self.compatible or exempt):
            raise FailedError("contract")
        self.calls[call], finished = self.worker.start(target)
        await finished

    def connect(self, p):
        return self._start(Profile("", *(p.get(name, "") for name in FIELDS)), p["call"])

    async def _call(self, method, params, ms, session):
        with Limit(self.clock, ms):
            return await session.call(method, params, self.clock.now_ms() + ms, self.extra)

    async def request(self, p):
        session = self.worker.ready_session()
        call = self._call(p["method"], p.get("params", ABSENT), p["timeout_ms"], session)
        task = self.calls[p["call"]] = asyncio.create_task(call)
        return await outcome(task)

    def cancel(self, p):
        if task := self.calls.pop(p["call"], None):
            task.cancel()

    def disconnect(self, _):
        self.worker.disconnect()

    def status(self, _):
        return self.worker.status

    def hooks(self, _):
        self.worker.system.hooked = True
        return {"hooks": ["lookup", "dial", "token-read"]}

    def resume(self, p):
        self.worker.system.resume(p)

    def setenv(self, p):
        self.environment.clear()
        self.environment.update(p["environment"])

    def sinks(self, _):
        sinks = {
            "log": "\n".join(self.worker.lines),
            "status": json.dumps(self.worker.status),
            "settings": json.dumps([asdict(each) for each in self.saved.values()]),
        }
        return {"sinks": sinks}

    def lease(self, p):
        self.leases[p["lease"]] = self.worker.redactor.lease(p["secret"])

    def release(self, p):
        self.worker.redactor.release(self.leases.get(p["lease"]))

    def redact(self, p):
        return {"text": self.worker.redactor.mask(p["text"])}

    def save(self, p):
        profile, old = Profile(p["name"], *(p[n] for n in FIELDS), p["enabled"]), p.get("replaces")
        if on("refused-save-clears-edits"):
            self.unsaved.discard(old)
        if not all(
            text.strip() for text in (profile.name, profile.local_root, profile.server_root)
        ):
            raise FailedError
        if profile.name in self.saved and profile.name != old:
            raise FailedError
        policy.endpoint(profile.url)
        if profile.enabled:
            policy.check_path(profile.token_file)
        if self.saved.pop(old, None) != profile:
            self._touched(old)
        self.unsaved -= {old, profile.name}
        self.saved[profile.name] = profile
        return {"fingerprint": profile.fingerprint}

    def edit(self, p):
        if p["unsaved"]:
            self.unsaved.add(p["name"])
            self._touched(p["name"])
        else:
            self.unsaved.discard(p["name"])

    def delete(self, p):
        self.saved.pop(p["name"], None)
        self.unsaved.discard(p["name"])
        self._touched(p["name"])

    def _enabled(self, name):
        profile = self.saved.get(name)
        return profile if profile and profile.enabled else None

    def apply(self, p):
        if not (profile := self._enabled(p["name"])):
            raise FailedError("profile-unavailable")
        return self._start(profile)

    def local(self, p):
        return self._start(p["command"])

    def reconnect(self, p):
        target = self.worker.target
        if not isinstance(target, Profile):
            return rejected("RemoteConnectionRequired")
        if target.name:
            if not (saved := self._enabled(target.name)):
                return rejected("ProfileUnavailable")
            if saved.fingerprint != target.fingerprint or target.name in self.unsaved:
                return rejected("ProfileChanged")
        if p["generation"] != self.worker.number:
            return rejected("StaleGeneration")
        return self._start(target)

    def restart(self, _):
        if not isinstance(self.worker.target, list):
            return rejected("LocalProcessRequired")
        return self._start(self.worker.target)

    async def attach(self, p):
        session, target, path = self.worker.ready_session(), self.worker.target, p["path"]
        if isinstance(target, Profile):
            root = Path(target.local_root).resolve()
            if not (file := (root / path).resolve()).is_relative_to(root):
                raise FailedError
            path = posixpath.join(target.server_root, file.relative_to(root).as_posix())
        params = {"threadId": "thread", "input": [{"type": "localImage", "path": path}]}
        await self._call("turn/start", params, 60_000, session)

    def greet(self, p):
        self.compatible = p["version"] == CONTRACT
        if not self.compatible:
            raise FailedError("contract")

    def select(self, p):
        if p["name"] != self.selected:
            self._drop_check()
        self.selected = p["name"]

    async def diagnose(self, p):
        if self.check and not on("health-replaces"):
            raise FailedError
        self.select(p)
        profile = self._enabled(p["name"])
        if not profile or profile.name in self.unsaved or not self.compatible:
            raise FailedError
        self._drop_check()
        check = self.check = asyncio.create_task(self.worker.health(profile.url))
        try:
            result = await outcome(check, None)
            if self.check is not check:
                raise FailedError
        finally:
            if self.check is check:
                self.check = None
        key = "url" if on("active-profile-by-url") else "name"
        active = getattr(self.worker.target, key, None) == getattr(profile, key)
        return result | {"rpc": self.worker.status["state"] if active else "not-connected"}


OPS = {
    "endpoint.check": lambda p: {"kind": policy.endpoint(p["url"]).kind},
    "token.parse": lambda p: {"token": policy.token(p["bytes"])},
    "token.check-path": lambda p: policy.check_path(p["path"], p["platform"]),
    "retry.eligible": lambda p: {"eligible": policy.eligible(p["method"], p.get("params"))},
    "retry.triggers": lambda p: {"retry": policy.verdict(p["reply"]) == "overload"},
    "retry.wait": lambda p: {"wait_ms": policy.wait_ms(p["retry"], p["sample"])},
}

if __name__ == "__main__":
    serve("remote-client-2", "1.0.0", OPS, {"remote-client": Client}, refusals=(FailedError,))
