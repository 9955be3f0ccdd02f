"""A model-written remote client. The last argument names the switch."""

import asyncio
import contextlib
import hashlib
import json
import os
import stat
from dataclasses import astuple, dataclass
from pathlib import Path

import net
import policy
from base import Fault, on, within
from rpc import ABSENT, ProcessLink, SocketLink

from wiregate_kit import serve

CONTRACT = 7


@dataclass(frozen=True)
class Profile:
    name: str | None
    url: str
    token_file: str
    local_root: str
    server_root: str
    enabled: bool

    @classmethod
    def of(cls, p):
        fields = (p[k] for k in ("url", "token_file", "local_root", "server_root"))
        return cls(p.get("name"), *fields, p.get("enabled", True))

    @property
    def fingerprint(self):
        return hashlib.sha256(json.dumps(astuple(self)).encode()).hexdigest()[:24]


def rejection(reason):
    return {"error": {"code": -32051, "message": reason, "data": reason}}


class Client:
    def __init__(self, instance):
        self.instance, self.clock = instance, instance.clock
        self.redactor, self.leases, self.lines = policy.Redactor(), {}, []
        self.profiles, self.unsaved = {}, set()
        self.target = None  # A Profile, or a local server's command.
        self.last_ready = self.last_account = self.cached_token = None
        self.generation = 0
        self.shown = {"state": "disconnected", "generation": 0}
        self.link = self.attempt = self.process = self.token_lease = None
        self.jobs = {}
        self.shut_out = False
        self.selected = self.check = self.revival = None
        self.epoch = 0  # Rises with whatever outdates a health check.

    def open(self, p):
        self.net = net.Network(self.instance, p.get("ca_pem"), p.get("environment", os.environ))
        self.extra = set(p.get("extra_methods", ()))
        return {"contract_version": CONTRACT}

    def close(self):
        self._retire()
        for task in [*self.jobs.values(), self.check]:
            if task:
                task.cancel()
        for pipe in self.net.leaked:
            pipe.close()

    def _log(self, text, raw=False):
        self.lines.append(text if raw else self.redactor.mask(text))

    def _publish(self, state, outdates=True, **more):
        status = {"state": state, "generation": self.generation, **more}
        if isinstance(self.target, Profile):
            status |= {"kind": "remote", "fingerprint": self.target.fingerprint}
            status["name"] = self.target.name
        elif self.target:
            status["kind"] = "local"
            if state == "ready":
                status["pid"] = self.process.pid
        self.shown = {k: v for k, v in status.items() if v is not None}
        self.epoch += outdates
        self._log(f"generation {self.generation}: {state}")
        self.instance.emit("status", **self.shown)

    async def _job(self, name, task):
        self.jobs[name] = task
        try:
            return await task
        except asyncio.CancelledError:
            if asyncio.current_task().cancelling():
                raise
            raise Fault("cancelled") from None
        finally:
            if self.jobs.get(name) is task:
                del self.jobs[name]

    # Generations

    def _drop(self):
        link, self.link = self.link, None
        if link:
            link.end("closed")
        self.redactor.release(self.token_lease, by_connection=True)

    def _retire(self):
        attempt, self.attempt = self.attempt, None
        if attempt:
            attempt.cancel()
        self._drop()

    def _ended(self, link, why):
        if link is not self.link or self.attempt:
            return
        self._drop()
        degraded = why == "peer-unresponsive" or on("failures-are-degraded")
        outdates = not on("health-outlives-a-drop")
        self._publish("degraded" if degraded else "disconnected", outdates, failure=why)
        if on("reconnects-on-service-restart") and link.close_code in (1012, 1013):
            self.revival = asyncio.create_task(self._revive())

    async def _revive(self):
        with contextlib.suppress(Fault):
            await self._start(self.target)

    async def _start(self, target, call=None):
        if self.shut_out:
            raise Fault("contract")
        if on("bad-url-keeps-old-socket") and isinstance(target, Profile):
            try:
                policy.endpoint(target.url)
            except Fault:
                self.generation += 1
                self.target = target
                self._publish("disconnected", failure="endpoint")
                raise Fault("endpoint") from None
        self._retire()
        self.generation += 1
        self.target = target
        self._publish("connecting")
        task = self.attempt = asyncio.create_task(within(self.clock, 45_000, self._stages(target)))
        try:
            account, silent = await self._job(call or object(), task)
            if self.attempt is not task:
                raise Fault("cancelled")
            if self.link.over:
                raise Fault("closed")
        except Fault as fault:
            if self.attempt is task:
                self._retire()
                degraded = on("failures-are-degraded") and fault.reason != "cancelled"
                self._publish("degraded" if degraded else "disconnected", failure=fault.reason)
            raise
        self.attempt = None
        self.last_ready, self.last_account = target, account
        if isinstance(target, Profile) and not (silent and on("no-watchdog-after-account-cap")):
            self.link.watch()
        self._publish("ready", account=account)

    async def _stages(self, target):
        if self.process:
            await self.process.wait()
            self.process = None
        link = await (self._remote if isinstance(target, Profile) else self._spawn)(target)
        stage = "initialize"
        try:
            info = {"clientInfo": {"name": "blind-remote", "version": "1.0"}}
            if "error" in await link.call("initialize", info, 15_000):
                raise Fault(stage)
            if not on("quiet-client"):
                link.post({"method": "initialized"})
            stage = "account-read"
            reply = await link.call("account/read", {"refreshToken": False}, 15_000, True)
        except Fault as fault:
            if stage == "account-read" and fault.reason != "closed":
                return "unavailable", fault.reason == "timeout"
            raise Fault("timeout" if fault.reason == "timeout" else stage) from None
        result = reply.get("result")
        if isinstance(result, dict) and "account" in result:
            return "signed-out" if result["account"] is None else "signed-in", False
        return (on("account-error-keeps-old") and self.last_account) or "unavailable", False

    async def _spawn(self, command):
        pipe = asyncio.subprocess.PIPE
        try:
            self.process = await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL, limit=1 << 24
            )
        except OSError:
            raise Fault("network") from None
        self.link = ProcessLink(self.instance, self.extra, self._log, self._ended)
        self.link.start(self.process)
        return self.link

    async def _remote(self, profile):
        try:
            where = policy.endpoint(profile.url)
        except Fault:
            raise Fault("endpoint") from None
        if not profile.local_root.strip() or not profile.server_root.strip():
            raise Fault("roots")
        route = await self.net.route(where)
        token = await within(self.clock, 5000, self._token(profile.token_file))
        self.token_lease = self.redactor.lease(token)
        pipes = []

        async def handshake():
            pipe = await self.net.open(where, route, pipes.append)
            await net.upgrade(pipe, where, token, self._log)
            return pipe

        try:
            if on("upgrade-has-its-own-cap"):
                pipe = await within(self.clock, 15_000, self.net.open(where, route, pipes.append))
                await within(self.clock, 15_000, net.upgrade(pipe, where, token, self._log))
            else:
                pipe = await within(self.clock, 15_000, handshake())
        except BaseException:
            for pipe in pipes:
                if pipe.shaking and on("stalled-tls-leaks-socket"):
                    self.net.leaked.append(pipe)
                else:
                    pipe.close()
            raise
        self.link = SocketLink(self.instance, self.extra, self._log, self._ended)
        self.link.start(pipe)
        return self.link

    async def _token(self, path):
        try:
            policy.token_path(path)
        except Fault:
            raise Fault("token-unreadable") from None
        if (await self.net.hook("token-read")).get("fail"):
            raise Fault("token-unreadable")
        try:
            facts = Path(path).stat()
            if not stat.S_ISREG(facts.st_mode):
                raise Fault("token-unreadable")
            with Path(path).open("rb") as file:
                data = file.read(16384 if on("token-file-cut-short") else 16385)
        except (FileNotFoundError, NotADirectoryError):
            raise Fault("token-missing") from None
        except OSError:
            raise Fault("token-unreadable") from None
        stamp = path, facts.st_size, facts.st_mtime_ns
        if on("token-cached-by-stamp"):
            if self.cached_token and self.cached_token[0] == stamp:
                data = self.cached_token[1]
            self.cached_token = stamp, data
        try:
            return policy.token(data)
        except Fault:
            raise Fault("token-invalid") from None

    def _ready(self):
        if not self.link or self.attempt:
            raise Fault("closed")
        return self.link

    async def connect(self, p):
        await self._start(Profile.of(p), p["call"])

    async def request(self, p):
        call = self._ready().call(p["method"], p.get("params", ABSENT), p["timeout_ms"])
        return await self._job(p["call"], asyncio.create_task(call))

    def cancel(self, p):
        if task := self.jobs.get(p["call"]):
            task.cancel()

    def disconnect(self, _p):
        self._retire()
        if self.shown["state"] != "disconnected":
            self._publish("disconnected")

    def status(self, _p):
        return self.shown

    # Seams

    def hooks(self, _p):
        self.net.hooked = True

    def resume(self, p):
        if (held := self.net.held.get(p["id"])) and not held.done():
            held.set_result(p)

    def setenv(self, p):
        self.net.environment = p["environment"]

    def sinks(self, _p):
        settings = json.dumps([astuple(each) for each in self.profiles.values()])
        status = json.dumps(self.shown)
        return {"sinks": {"log": "\n".join(self.lines), "settings": settings, "status": status}}

    def lease(self, p):
        self.leases[p["lease"]] = self.redactor.lease(p["secret"])

    def release(self, p):
        self.redactor.release(self.leases.get(p["lease"]))

    def redact(self, p):
        return {"text": self.redactor.mask(p["text"])}

    # Profiles

    def save(self, p):
        profile, old = Profile.of(p), p.get("replaces")
        if not all(x.strip() for x in (profile.name, profile.local_root, profile.server_root)):
            raise Fault
        if profile.name in self.profiles and profile.name != old:
            raise Fault
        if old is not None and old not in self.profiles:
            raise Fault
        if on("refused-save-ends-edits"):
            self.unsaved.discard(old)
        try:
            if profile.enabled or not on("disabled-skips-url-check"):
                policy.endpoint(profile.url)
            if profile.enabled:
                policy.token_path(profile.token_file)
        except Fault:
            raise Fault from None
        before = self.profiles.pop(old, None)
        self.unsaved.discard(old)
        self.profiles[profile.name] = profile
        if before and before != profile and old == self.selected:
            self.epoch += 1
        return {"fingerprint": profile.fingerprint}

    def edit(self, p):
        if p["name"] not in self.profiles:
            raise Fault
        (self.unsaved.add if p["unsaved"] else self.unsaved.discard)(p["name"])
        self.epoch += p["unsaved"] and p["name"] == self.selected

    def delete(self, p):
        self.profiles.pop(p["name"], None)
        self.unsaved.discard(p["name"])
        self.epoch += p["name"] == self.selected

    async def apply(self, p):
        profile = self.profiles.get(p["name"])
        if not profile or not profile.enabled:
            raise Fault("profile-unavailable")
        await self._start(profile)

    async def local(self, p):
        await self._start(p["command"])

    async def reconnect(self, p):
        target = self.target
        if not isinstance(target, Profile):
            return rejection("RemoteConnectionRequired")
        if p["generation"] != self.generation:
            return rejection("StaleGeneration")
        saved = self.profiles.get(target.name)
        if not saved or not saved.enabled:
            return rejection("ProfileUnavailable")
        if saved != target or target.name in self.unsaved:
            return rejection("ProfileChanged")
        return await self._start(target)

    async def restart(self, _p):
        target = self.target
        if on("restart-falls-back-to-local") and isinstance(self.last_ready, list):
            target = self.last_ready
        if not isinstance(target, list):
            return rejection("LocalProcessRequired")
        return await self._start(target)

    async def attach(self, p):
        link, path = self._ready(), p["path"]
        if isinstance(self.target, Profile):
            inside, root = Path(path).resolve(), Path(self.target.local_root).resolve()
            if not Path(path).is_absolute() or not inside.is_relative_to(root):
                raise Fault
            path = str(Path(self.target.server_root) / inside.relative_to(root))
        params = {"threadId": "t", "input": [{"type": "localImage", "path": path}]}
        await link.call("turn/start", params, 60_000)

    def greet(self, p):
        self.shut_out = p["version"] != CONTRACT
        if self.shut_out:
            raise Fault("contract")

    # Health

    def select(self, p):
        self.epoch += p["name"] != self.selected
        self.selected = p["name"]

    async def diagnose(self, p):
        self.select(p)
        profile = self.profiles.get(p["name"])
        if self.shut_out or not profile or not profile.enabled or profile.name in self.unsaved:
            raise Fault
        if self.check and not self.check.done():
            if not on("second-check-replaces") and self.check_epoch == self.epoch:
                raise Fault
            self.check.cancel()
        where = policy.endpoint(profile.url)
        epoch = self.check_epoch = self.epoch
        self.check = asyncio.create_task(self._check(where))
        healthz, readyz = await self._job(object(), self.check)
        if epoch != self.epoch:
            raise Fault
        active = isinstance(self.target, Profile) and (
            self.target.url == profile.url
            if on("active-profile-by-url")
            else self.target.name == profile.name
        )
        return {
            "healthz": healthz,
            "readyz": readyz,
            "scope": "authority-root",
            "route_coverage": "not-applicable" if where.path in ("", "/") else "unverified",
            "rpc": self.shown["state"] if active else "not-connected",
        }

    async def _check(self, where):
        began = self.clock.now_ms()

        def outcome(state, **more):
            now = self.clock.now_ms()
            return {"state": state, "duration_ms": now - began, "observed_at_ms": now, **more}

        def failed(fault):
            state = "timed-out" if fault.reason == "timeout" else "unreachable"
            return outcome(state, reason=fault.reason)

        async def get(path):
            pipes = []
            try:
                pipe = await self.net.open(where, route, pipes.append)
                headers = {"Host": where.authority, "Connection": "close"}
                return (await pipe.ask(f"GET {path}", headers))[0]
            finally:
                for pipe in pipes:
                    pipe.close()

        async def probe(path):
            try:
                status = await within(self.clock, began + 5000 - self.clock.now_ms(), get(path))
            except Fault as fault:
                return failed(fault)
            state = {2: "healthy", 3: "redirected"}.get(status // 100, "unhealthy")
            return outcome(state, status=status)

        try:
            route = await within(self.clock, 5000, self.net.route(where, health=True))
        except Fault as fault:
            return failed(fault), failed(fault)
        return await asyncio.gather(probe("/healthz"), probe("/readyz"))


OPS = {
    "endpoint.check": lambda p: {"kind": policy.endpoint(p["url"]).kind},
    "token.parse": lambda p: {"token": policy.token(p["bytes"])},
    "token.check-path": lambda p: policy.token_path(p["path"], p["platform"]),
    "retry.eligible": lambda p: {"eligible": policy.eligible(p["method"], p.get("params"))},
    "retry.triggers": lambda p: {"retry": policy.overloaded(p["reply"])},
    "retry.wait": lambda p: {"wait_ms": policy.wait_ms(p["retry"], p["sample"])},
}

if __name__ == "__main__":
    serve("remote-client-1", "1.0", OPS, {"remote-client": Client}, refusals=(Fault,))
