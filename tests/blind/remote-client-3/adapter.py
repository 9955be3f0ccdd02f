"""A model-written remote client and its adapter. The last argument names the switch."""

import asyncio
import hashlib
import json
import os
from pathlib import Path

import net
import policy
from generation import Call, Generation
from policy import on

from wiregate_kit import Refused, serve

CONTRACT = 7
FIELDS = ("name", "url", "token_file", "local_root", "server_root", "enabled")


def fingerprint(profile):
    if on("fingerprint-lowercases-url"):
        profile = {**profile, "url": profile["url"].lower()}
    return hashlib.sha256(json.dumps([profile.get(each) for each in FIELDS]).encode()).hexdigest()


def validate(profile):
    try:
        policy.endpoint(profile["url"])
    except Refused:
        raise Refused("endpoint") from None
    if not all(profile.get(root, "").strip() for root in ("local_root", "server_root")):
        raise Refused("roots")
    if profile["enabled"] and not policy.path_ok(profile["token_file"]):
        raise Refused("token-unreadable")


def rejected(reason):
    return {"error": {"code": -32051, "message": reason, "data": reason}}


async def settled(outcome):
    if isinstance(result := await outcome, str):
        raise Refused(result)
    return result


class Check:
    """One health check. Its outcome is the two routes, or a word if it was dropped."""

    def __init__(self, network, clock, target):
        self.network, self.clock, self.target = network, clock, target
        self.outcome = asyncio.get_running_loop().create_future()
        self.began, self.routes, self.wires = clock.monotonic_ms(), {}, []
        self.timer = clock.call_later(5000, lambda: self.note_all("timed-out"))
        self.task = asyncio.create_task(self.run())

    def finish(self, outcome):
        self.timer.cancel()
        self.task.cancel()
        for wire in self.wires:
            wire.close()
        if not self.outcome.done():
            self.outcome.set_result(outcome)

    def note(self, route, state, **status):
        took = self.clock.monotonic_ms() - self.began
        times = {"duration_ms": took, "observed_at_ms": self.clock.now_ms()}
        self.routes.setdefault(route, {"state": state, **times, **status})
        if len(self.routes) == 2:
            self.finish(self.routes)

    def note_all(self, state):
        for route in ("healthz", "readyz"):
            self.note(route, state)

    async def run(self):
        try:
            addresses = await self.network.resolve(self.target)
        except Refused:
            self.note_all("unreachable")
        else:
            await asyncio.gather(self.probe("healthz", addresses), self.probe("readyz", addresses))

    async def probe(self, route, addresses):
        try:
            wire = await self.network.reach(self.target, addresses, self.wires)
            headers = {"Host": self.target.authority, "Connection": "close"}
            status, _ = await wire.ask(f"GET /{route}", headers)
            wire.close()
        except (Refused, OSError) as error:
            if not (isinstance(error, net.ProxyRefused) and on("proxy-status-as-route")):
                self.note(route, "unreachable")
                return
            status = error.status
        state = {2: "healthy", 3: "redirected"}.get(status // 100, "unhealthy")
        self.note(route, state, status=status)


class Client:
    def __init__(self, instance):
        self.instance = instance
        self.network, self.extra = None, []
        self.current = {"state": "disconnected", "generation": 0}
        self.number, self.live, self.target = 0, None, {}
        self.profiles, self.unsaved, self.selected = {}, set(), None
        self.cancellable, self.leases, self.resolved = {}, {}, {}
        self.log, self.check, self.checks = [], None, set()
        self.account, self.shut_out = "unavailable", False

    def open(self, p):
        self.network = net.Network(self.instance, p.get("environment", os.environ))
        self.extra = p.get("extra_methods", [])
        return {"contract_version": CONTRACT}

    def close(self):
        self._drop_checks()
        if self.live:
            self.live.end("cancelled", publish=False)

    def _drop_checks(self):
        for check in list(self.checks):
            check.finish("dropped")
        self.check = None

    def _publish(self, state, **more):
        status = {"state": state, "generation": self.number, **more}
        if "command" in self.target:
            status["kind"] = "local"
        elif self.target:
            name = self.target.get("name")
            status |= {"kind": "remote", "name": name, "fingerprint": fingerprint(self.target)}
        self.current = {key: value for key, value in status.items() if value is not None}
        self._drop_checks()
        self.log.append(json.dumps(self.current))
        self.instance.emit("status", **self.current)

    async def _start(self, target, call=None, checked=True):
        if self.shut_out and checked:
            raise Refused("contract")
        if "command" not in target:
            validate(target)
        if self.live:
            self.live.end("cancelled", publish=False)
        self.number += 1
        self.target = target
        self.live = self.cancellable[call] = Generation(self, target)
        self._publish("connecting")
        return await settled(self.live.outcome)

    def connect(self, p):
        return self._start({**p, "enabled": True}, p["call"])

    def request(self, p):
        if not (self.live and self.live.ready):
            raise Refused("closed")
        message = {key: p[key] for key in ("method", "params") if key in p}
        call = self.cancellable[p.get("call")] = Call(self.live, message, p["timeout_ms"])
        return settled(call.outcome)

    def cancel(self, p):
        if found := self.cancellable.get(p["call"]):
            found.cancel()

    def disconnect(self, _p):
        if self.live:
            was_open = not self.live.ended
            self.live.end("cancelled", publish=False)
            if was_open or self.current["state"] != "disconnected":
                self._publish("disconnected")

    def status(self, _p):
        return self.current

    def hooks(self, _p):
        self.network.hooked = True
        return {"hooks": ["lookup", "dial", "token-read"]}

    def resume(self, p):
        if (held := self.network.held.get(p["id"])) and not held.done():
            held.set_result(p)

    def setenv(self, _p):
        """The settings were captured at `open`, so nothing reads the new ones."""

    def sinks(self, _p):
        return {"sinks": {"log": "\n".join(self.log), "settings": json.dumps(self.profiles)}}

    def lease(self, p):
        self.leases[p["lease"]] = p["secret"]

    def release(self, p):
        self.leases.pop(p["lease"], None)

    def redact(self, p):
        return {"text": policy.redact(self.leases.values(), p["text"])}

    def save(self, p):
        profile, old = {key: p[key] for key in FIELDS}, p.get("replaces")
        name = profile["name"]
        if on("refused-save-ends-edits"):
            self.unsaved.discard(old)
        if not name.strip() or (name in self.profiles and name != old):
            raise Refused
        if old is not None and old not in self.profiles:
            raise Refused
        validate(profile)
        if self.profiles.pop(old, None) != profile and self.selected in (old, name):
            self._drop_checks()
        self.unsaved -= {old, name}
        self.profiles[name] = profile
        return {"fingerprint": fingerprint(profile)}

    def edit(self, p):
        if not p["unsaved"]:
            self.unsaved.discard(p["name"])
        elif p["name"] in self.profiles:
            self.unsaved.add(p["name"])
            if p["name"] == self.selected:
                self._drop_checks()

    def delete(self, p):
        self.profiles.pop(p["name"], None)
        self.unsaved.discard(p["name"])
        if p["name"] == self.selected:
            self._drop_checks()

    def _usable(self, name):
        profile = self.profiles.get(name)
        return profile if profile and profile["enabled"] else None

    def apply(self, p):
        if not (profile := self._usable(p["name"])):
            raise Refused("profile-unavailable")
        return self._start(profile)

    def local(self, p):
        return self._start({"command": p["command"]})

    def reconnect(self, p):
        if "command" in self.target:
            return rejected("RemoteConnectionRequired")
        if p["generation"] != self.number:
            return rejected("StaleGeneration")
        if not (saved := self._usable(self.target.get("name"))):
            return rejected("ProfileUnavailable")
        if saved["name"] in self.unsaved or fingerprint(saved) != fingerprint(self.target):
            return rejected("ProfileChanged")
        return self._start(self.target)

    def restart(self, _p):
        if "command" not in self.target:
            return rejected("LocalProcessRequired")
        return self._start(self.target, checked=not on("restart-skips-contract"))

    async def attach(self, p):
        if "command" not in self.target:
            if not self.target or not policy.path_ok(p["path"]):
                raise Refused
            root, path = map(os.path.realpath, (self.target["local_root"], p["path"]))
            if on("root-case-folded"):
                root, path = root.lower(), path.lower()
            if os.path.commonpath([root, path]) != root:
                raise Refused
            path = str(Path(self.target["server_root"], os.path.relpath(path, root)))
        else:
            path = p["path"]
        params = {"input": [{"type": "mention", "path": path}]}
        await self.request({"method": "turn/start", "params": params, "timeout_ms": 60000})

    def greet(self, p):
        self.shut_out = p["version"] != CONTRACT
        if self.shut_out:
            raise Refused("contract")

    def select(self, p):
        if p["name"] != self.selected:
            self.selected = p["name"]
            self._drop_checks()

    async def diagnose(self, p):
        if self.check and not on("check-replaces"):
            if on("refusal-frees-check"):
                self.check = None
            raise Refused
        self.select(p)
        profile = self._usable(p["name"])
        if not profile or p["name"] in self.unsaved or self.shut_out:
            raise Refused
        if on("check-replaces"):
            self._drop_checks()
        target = policy.endpoint(profile["url"])
        check = self.check = Check(self.network, self.instance.clock, target)
        self.checks.add(check)
        try:
            routes = await settled(check.outcome)
        finally:
            self.checks.discard(check)
            if self.check is check:
                self.check = None
        key = "url" if on("rpc-matched-by-url") else "name"
        active = self.target.get(key) == profile[key]
        return routes | {
            "scope": "authority-root",
            "route_coverage": "not-applicable" if target.path == "/" else "unverified",
            "rpc": self.current["state"] if active else "not-connected",
        }


def check_path(p):
    if not policy.path_ok(p["path"], p["platform"]):
        raise Refused("unreadable")


OPS = {
    "endpoint.check": lambda p: {"kind": policy.endpoint(p["url"]).kind},
    "token.parse": lambda p: {"token": policy.token(p["bytes"])},
    "token.check-path": check_path,
    "retry.eligible": lambda p: {"eligible": policy.eligible(p["method"], p.get("params"))},
    "retry.triggers": lambda p: {"retry": policy.reply_kind(p["reply"]) == "overload"},
    "retry.wait": lambda p: {"wait_ms": policy.wait_ms(p["retry"], p["sample"])},
}

if __name__ == "__main__":
    serve("remote-client-3", "1.0", OPS, {"remote-client": Client})
