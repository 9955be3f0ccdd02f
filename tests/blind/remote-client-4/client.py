"""The remote client. Its public methods are the ops of the role."""

import asyncio
import hashlib
import json
import os
import stat
from contextlib import suppress
from pathlib import Path

import policy
from base import RefusalError, limit, on, settle
from net import Network
from rpc import ACCOUNT, Child, Session, WebSocket

CONTRACT = 7
FIELDS = ("name", "url", "token_file", "local_root", "server_root", "enabled")
INITIALIZE = {"method": "initialize", "params": {"clientInfo": {"name": "rc4", "version": "1"}}}


def fingerprint(profile):
    values = [profile.get(field) for field in FIELDS]
    text = "".join(map(str, values)) if on("fingerprint-unseparated") else json.dumps(values)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def rejected(reason):
    return {"error": {"code": -32051, "message": reason, "data": reason}}


def let_go(owned):
    while owned:
        owned.pop()()


class Generation:
    def __init__(self, session):
        self.session = session
        self.owned = []
        self.task = self.child = None
        self.initialized = False


class Client:
    def __init__(self, instance):
        self.instance, self.clock = instance, instance.clock
        self.redactor, self.leases, self.lines = policy.Redactor(), {}, []
        self.profiles, self.unsaved, self.calls = {}, set(), {}
        self.shown = {"state": "disconnected", "generation": 0}
        self.live = self.applied = self.command = self.selected = self.check = None
        self.number = self.epoch = 0
        self.identity, self.children, self.tokens = {}, [], {}
        self.shut_out = False
        self.account = "unavailable"

    def open(self, p):
        self.net = Network(self.instance, p.get("environment", os.environ), self._log)
        return {"contract_version": CONTRACT}

    async def close(self):
        self._retire()
        if self.check:
            self.check.cancel()
        await self._reap()

    def _log(self, text):
        self.lines.append(self.redactor.mask(text))

    def _publish(self, state, **more):
        self.epoch += 1
        self.shown = {"state": state, "generation": self.number, **self.identity, **more}
        self._log(f"generation {self.number}: {state} {more.get('failure', '')}")
        if not self.instance.closed:
            self.instance.emit("status", **self.shown)

    # Generations

    def _retire(self):
        old, self.live = self.live, None
        if old:
            old.session.end()
            if old.task is not asyncio.current_task():
                old.task.cancel()
            let_go(old.owned)

    async def _reap(self):
        for child in list(self.children):
            if child.transport and child.transport.is_closing():
                await asyncio.shield(child.exited)

    def _fail(self, generation, why):
        if generation is self.live:
            self._retire()
            degraded = why == "peer-unresponsive" or on("failures-degrade")
            self._publish("degraded" if degraded else "disconnected", failure=why)

    async def _launch(self, attach, identity, call=None):
        self._retire()
        self.number += 1
        self.identity = identity
        self.live = generation = Generation(Session(self.instance, self._log))
        self._publish("connecting")
        task = generation.task = asyncio.create_task(self._start(generation, attach))
        self.calls[call] = lambda: task.done() or self._fail(generation, "cancelled")
        await asyncio.wait([task])
        self.calls.pop(call, None)
        if why := "cancelled" if task.cancelled() else task.result():
            await self._reap()
            raise RefusalError(why)

    async def _start(self, generation, attach):
        session, watched = generation.session, True
        try:
            async with limit(self.clock, 45_000):
                await attach(generation)
                try:
                    async with limit(self.clock, 15_000):
                        reply = await session.call(INITIALIZE, float("inf"))
                except RefusalError:
                    raise RefusalError("initialize") from None
                if "error" in reply:
                    raise RefusalError("initialize")
                if not on("no-initialized"):
                    session.post({"method": "initialized"})
                generation.initialized = True
                result = None
                try:
                    async with limit(self.clock, 15_000):
                        result = (await session.call(ACCOUNT, float("inf"))).get("result")
                except TimeoutError:
                    watched = not on("no-watchdog-after-slow-account")
                except RefusalError:
                    pass
                if session.ended:
                    raise RefusalError("account-read")
        except (TimeoutError, RefusalError) as error:
            why = getattr(error, "reason", "timeout")
            self._fail(generation, why)
            return why
        if isinstance(result, dict) and "account" in result:
            self.account = "signed-out" if result["account"] is None else "signed-in"
        elif not on("account-sticks"):
            self.account = "unavailable"
        session.on_end = lambda why: self._fail(generation, why)
        process = {"pid": generation.child.transport.get_pid()} if generation.child else {}
        if watched and not process:
            session.watch()
        self._publish("ready", account=self.account, **process)
        return None

    async def _token(self, path):
        if (await self.net.hook("token-read")).get("fail"):
            raise RefusalError("token-unreadable")
        try:
            info = Path(path).stat()
            if not stat.S_ISREG(info.st_mode):
                raise RefusalError("token-unreadable")
            with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                data = file.read(policy.MAX_TOKEN_FILE + 1)
        except (FileNotFoundError, NotADirectoryError):
            raise RefusalError("token-missing") from None
        except (OSError, ValueError):
            raise RefusalError("token-unreadable") from None
        if on("token-cached-by-stat"):
            data = self.tokens.setdefault((path, info.st_mtime_ns, info.st_size), data)
        try:
            return policy.token(data)
        except RefusalError:
            raise RefusalError("token-invalid") from None

    async def _remote(self, profile, call=None):
        if self.shut_out:
            raise RefusalError("contract")
        try:
            target = policy.endpoint(profile["url"])
        except RefusalError:
            raise RefusalError("endpoint") from None
        if not (profile["local_root"].strip() and profile["server_root"].strip()):
            raise RefusalError("roots")
        if not policy.good_path(profile["token_file"]):
            raise RefusalError("token-unreadable")

        async def attach(generation):
            addresses = await self.net.locate(target)
            async with limit(self.clock, 5_000):
                token = await self._token(profile["token_file"])
            generation.owned.append(self.redactor.lease(token))
            async with limit(self.clock, 15_000) as restart:
                wire = await self.net.reach(target, addresses, generation.owned, restart)
                socket = WebSocket(wire, generation.session)
                await socket.upgrade(target, token)
            generation.owned.append(socket.close)
            socket.start()

        self.applied, self.command = profile, None
        identity = {"kind": "remote", "fingerprint": fingerprint(profile)}
        if "name" in profile:
            identity["name"] = profile["name"]
        await self._launch(attach, identity, call)

    async def _spawn(self, command):
        async def attach(generation):
            await self._reap()
            generation.child = child = Child(generation.session)
            self.children.append(child)
            generation.owned.append(child.close)
            try:
                await asyncio.get_running_loop().subprocess_exec(
                    lambda: child, *command, stderr=asyncio.subprocess.DEVNULL
                )
            except (OSError, ValueError):
                raise RefusalError("network") from None

        self.applied, self.command = None, command
        await self._launch(attach, {"kind": "local"})

    async def connect(self, p):
        await self._remote({field: p[field] for field in FIELDS if field in p}, p["call"])

    async def disconnect(self, _p):
        if self.live or self.shown["state"] != "disconnected":
            self._retire()
            self._publish("disconnected")
        await self._reap()

    def status(self, _p):
        return self.shown

    # Calls

    async def _call(self, session, call, ms, deadline):
        try:
            async with limit(self.clock, ms):
                return await session.call(call, deadline)
        except TimeoutError:
            raise RefusalError("timeout") from None

    async def request(self, p):
        early = on("calls-after-initialize") and self.live and self.live.initialized
        if self.shown["state"] != "ready" and not early:
            raise RefusalError("closed")
        call = {member: p[member] for member in ("method", "params") if member in p}
        ms, name = p["timeout_ms"], p.get("call")
        self.calls[name] = asyncio.current_task().cancel
        try:
            return await self._call(self.live.session, call, ms, self.clock.now_ms() + ms)
        except asyncio.CancelledError:
            raise RefusalError("cancelled") from None
        finally:
            self.calls.pop(name, None)

    def cancel(self, p):
        if stop := self.calls.pop(p["call"], None):
            stop()

    # Hooks and sinks

    def hooks(self, _p):
        self.net.hooked = True
        return {"hooks": ["lookup", "dial", "token-read"]}

    def resume(self, p):
        settle(self.net.held.get(p["id"]), p)

    def setenv(self, _p):
        """The settings were captured by `open`, and nothing reads them again."""

    def sinks(self, _p):
        return {"sinks": {"log": "\n".join(self.lines), "settings": json.dumps(self.profiles)}}

    def lease(self, p):
        self.leases[p["lease"]] = self.redactor.lease(p["secret"])

    def release(self, p):
        if release := self.leases.get(p["lease"]):
            release()

    def redact(self, p):
        return {"text": self.redactor.mask(p["text"])}

    # Profiles

    def _touch(self, *names):
        if self.selected in names:
            self.epoch += 1

    def save(self, p):
        profile = {field: p[field] for field in FIELDS}
        name, old = p["name"], p.get("replaces")
        if on("refused-save-ends-edits"):
            self.unsaved.discard(old)
        if not all(p[field].strip() for field in ("name", "local_root", "server_root")):
            raise RefusalError
        if name in self.profiles and name != old:
            raise RefusalError
        policy.endpoint(p["url"])
        if p["enabled"] and not policy.good_path(p["token_file"]):
            raise RefusalError
        if self.profiles.pop(old, None) != profile:
            self._touch(name, old or name)
        self.unsaved -= {old, name}
        self.profiles[name] = profile
        return {"fingerprint": fingerprint(profile)}

    def edit(self, p):
        name = p["name"]
        if name not in self.profiles:
            raise RefusalError
        if p["unsaved"]:
            self.unsaved.add(name)
            self._touch(name)
        else:
            self.unsaved.discard(name)

    def delete(self, p):
        self.profiles.pop(p["name"], None)
        self.unsaved.discard(p["name"])
        if not on("delete-spares-check"):
            self._touch(p["name"])

    def _usable(self, name):
        profile = self.profiles.get(name)
        return profile if profile and profile["enabled"] else None

    async def apply(self, p):
        if not (profile := self._usable(p["name"])):
            raise RefusalError("profile-unavailable")
        await self._remote(profile)

    async def local(self, p):
        if self.shut_out:
            raise RefusalError("contract")
        await self._spawn(p["command"])

    async def reconnect(self, p):
        if not self.applied:
            return rejected("RemoteConnectionRequired")
        if p["generation"] != self.number:
            return rejected("StaleGeneration")
        if not (saved := self._usable(self.applied.get("name"))):
            return rejected("ProfileUnavailable")
        if saved["name"] in self.unsaved or fingerprint(saved) != fingerprint(self.applied):
            return rejected("ProfileChanged")
        return await self._remote(self.applied)

    async def restart(self, _p):
        if not self.command:
            return rejected("LocalProcessRequired")
        if self.shut_out and not on("restart-skips-contract"):
            raise RefusalError("contract")
        return await self._spawn(self.command)

    async def attach(self, p):
        if not self.applied:
            raise RefusalError
        root = os.path.realpath(self.applied["local_root"])
        path = os.path.realpath(Path(root, p["path"]))
        if os.path.commonpath([root, path]) != root:
            raise RefusalError
        relative = os.path.relpath(path, root)
        if on("dotted-name-is-outside") and relative.startswith(".."):
            raise RefusalError
        item = {"type": "mention", "path": str(Path(self.applied["server_root"], relative))}
        params = {"input": [item]}
        await self.request({"method": "turn/start", "params": params, "timeout_ms": 60_000})

    def greet(self, p):
        self.shut_out = p["version"] != CONTRACT
        if self.shut_out:
            raise RefusalError("contract")

    # Health

    def select(self, p):
        if self.selected != p["name"]:
            self.selected = p["name"]
            self.epoch += 1

    async def _probe(self, target, route, located):
        began, owned = self.clock.now_ms(), []
        try:
            async with limit(self.clock, 5_000):
                wire = await self.net.reach(target, await asyncio.shield(located), owned)
                headers = {"Host": target.authority, "Connection": "close"}
                kept = target.secure and on("health-path-kept-with-tls")
                prefix = target.path.rstrip("/") if kept else ""
                status, _ = await wire.ask(f"GET {prefix}/{route}", headers)
            state = {2: "healthy", 3: "redirected"}.get(status // 100, "unhealthy")
            outcome = {"state": state, "status": status}
        except TimeoutError:
            outcome = {"state": "timed-out"}
        except RefusalError as error:
            outcome = {"state": "unreachable", "reason": error.reason}
        finally:
            let_go(owned)
        now = self.clock.now_ms()
        return {**outcome, "duration_ms": now - began, "observed_at_ms": now}

    async def _probes(self, target):
        located = asyncio.create_task(self.net.locate(target))
        try:
            routes = ("healthz", "readyz")
            outcomes = await asyncio.gather(*(self._probe(target, r, located) for r in routes))
            return dict(zip(routes, outcomes, strict=True))
        finally:
            located.cancel()
            with suppress(RefusalError, asyncio.CancelledError):
                await located

    async def diagnose(self, p):
        name = p["name"]
        if on("second-check-refused") and self.check and not self.check.done():
            raise RefusalError
        self.select(p)
        if self.shut_out or name in self.unsaved or not (profile := self._usable(name)):
            raise RefusalError
        if self.check:
            self.check.cancel()
        self.epoch += 1
        target, epoch = policy.endpoint(profile["url"]), self.epoch
        check = self.check = asyncio.create_task(self._probes(target))
        await asyncio.wait([check])
        if check.cancelled() or epoch != self.epoch:
            raise RefusalError
        active = self.identity.get("name") == name
        if on("active-by-url") and self.applied:
            active = active or self.applied["url"] == profile["url"]
        return {
            **check.result(),
            "scope": "authority-root",
            "route_coverage": "not-applicable" if target.path == "/" else "unverified",
            "rpc": self.shown["state"] if active else "not-connected",
        }
