# ruff: noqa: C901
"""Generations, their start-up and the status; and health checks."""

import asyncio
import hashlib
import json
from dataclasses import astuple, dataclass

import policy
from base import FailedError, Limit, on, outcome
from channels import Child, Socket
from net import Router, System
from session import ACCOUNT, Session

HELLO = {"clientInfo": {"name": "remote-client-2", "version": "1.0.0"}}


@dataclass(frozen=True)
class Profile:
    name: str
    url: str
    token_file: str
    local_root: str
    server_root: str
    enabled: bool = True

    @property
    def fingerprint(self):
        fields = astuple(self)
        text = "".join(map(str, fields)) if on("fingerprint-unseparated") else fields
        return hashlib.sha256(json.dumps(text).encode()).hexdigest()[:24]


@dataclass
class Generation:
    task: asyncio.Task | None = None
    channel: Socket | Child | None = None
    session: Session | None = None
    token: str | None = None
    lease: object = None


class Worker:
    def __init__(self, instance, environment, on_publish):
        self.instance, self.clock, self.on_publish = instance, instance.clock, on_publish
        self.redactor, self.lines = policy.Redactor(), []
        self.system = System(instance.emit)
        self.router = Router(self.system, environment, instance.ca_pem, self.log)
        self.status = {"state": "disconnected", "generation": 0}
        self.number, self.live, self.pid, self.children = 0, None, None, []
        self.target = None  # A Profile, or a local server's command.

    def log(self, text):
        self.lines.append(self.redactor.mask(text))

    def publish(self, state, **more):
        status = {"state": state, "generation": self.number, **more}
        if isinstance(self.target, Profile):
            status |= {"kind": "remote", "fingerprint": self.target.fingerprint}
            status |= {"name": self.target.name} if self.target.name else {}
        elif self.target:
            status |= {"kind": "local", "name": "local"}
        status |= {"pid": self.pid} if self.pid else {}
        before, self.status = self.status, status
        self.log(f"generation {self.number}: {state} {more.get('failure', '')}")
        self.instance.emit("status", **status)
        self.on_publish(before, status)

    def _dispose(self, generation):
        if generation.session:
            generation.session.end()
        elif generation.channel:
            generation.channel.close()
        self.redactor.release(generation.lease)
        if on("close-forgets-secret"):
            self.redactor.forget(generation.token)
        generation.channel = generation.token = None

    def retire(self):
        generation, self.live, self.pid = self.live, None, None
        if generation:
            generation.task.cancel()
            self._dispose(generation)

    def disconnect(self):
        self.retire()
        if self.status["state"] != "disconnected":
            self.publish("disconnected")

    def _lost(self, generation, reason):
        self._dispose(generation)
        if self.live is generation:
            self.live = None
            if not on("pid-outlives-process"):
                self.pid = None
            self.publish("disconnected" if reason == "cancelled" else "degraded", failure=reason)

    def ready_session(self):
        if self.status["state"] != "ready":
            raise FailedError("closed")
        return self.live.session

    def admit(self):
        if on("busy-refuses-connect") and self.status["state"] == "connecting":
            raise FailedError

    def start(self, target):
        """Begin a generation. Gives its task, and what to await for its outcome."""
        self.admit()
        if on("bad-url-keeps-socket") and isinstance(target, Profile):
            try:
                policy.endpoint(target.url)
            except FailedError:
                self.target, self.number = target, self.number + 1
                self.publish("degraded", failure="endpoint")
                raise FailedError("endpoint") from None
        self.retire()
        self.target, self.number = target, self.number + 1
        self.live = generation = Generation()
        self.publish("connecting")
        deadline = self.clock.now_ms() + 45_000
        generation.task = asyncio.create_task(self._start_up(generation, target, deadline))

        async def finish():
            try:
                await outcome(generation.task)
            except FailedError as failure:
                self._lost(generation, failure.reason)
                raise

        return generation.task, finish()

    async def _start_up(self, generation, target, deadline):
        def left(cap=45_000):
            return min(cap, deadline - self.clock.now_ms())

        def ended(reason):
            if self.live is generation and self.status["state"] == "ready":
                self._lost(generation, reason)

        while self.children:
            await self.children[0].wait()
            self.children.pop(0)
        if remote := isinstance(target, Profile):
            await self._open_socket(generation, target, left)
        else:
            generation.channel = await Child.start(target)
            self.children.append(generation.channel.process)
            self.pid = generation.channel.process.pid
        session = generation.session = Session(generation.channel, self.instance, self.log, ended)
        with Limit(self.clock, left(15_000)):
            try:
                reply = await session.call("initialize", HELLO, deadline)
            except FailedError:
                reply = {}
        if "result" not in reply:
            raise FailedError("initialize")
        if not on("no-initialized"):
            session.post({"method": "initialized"})
        account, timed_out = "unavailable", False
        try:
            with Limit(self.clock, left(15_000)):
                result = (await session.call(*ACCOUNT, float("inf"))).get("result")
            if isinstance(result, dict):
                account = "signed-out" if result.get("account") is None else "signed-in"
        except FailedError as failure:
            timed_out = failure.reason == "timeout"
            if timed_out and left() <= 0:
                raise
        if session.ended:
            raise FailedError("account-read")
        if remote and not (timed_out and on("unwatched-after-account-timeout")):
            session.watch()
        self.publish("ready", account=account)

    async def _open_socket(self, generation, profile, left):
        try:
            target = policy.endpoint(profile.url)
        except FailedError:
            raise FailedError("endpoint") from None
        if not (profile.local_root.strip() and profile.server_root.strip()):
            raise FailedError("roots")
        with Limit(self.clock, left()):
            plan = await self.router.plan(target)
        with Limit(self.clock, left(5_000)):
            generation.token = await self.system.read_token(profile.token_file)
        generation.lease = self.redactor.lease(generation.token)
        with Limit(self.clock, left(15_000)) as limit:
            again = (lambda: limit.restart(left(15_000))) if on("cap-per-address") else None
            generation.channel = Socket(await self.router.open(target, plan, again))
            await generation.channel.upgrade(target, generation.token)

    async def health(self, url):
        target, began = policy.endpoint(url), self.clock.now_ms()

        def report(state, **more):
            now = self.clock.now_ms()
            return {"state": state, "duration_ms": now - began, "observed_at_ms": now, **more}

        def failed(error):
            reason = getattr(error, "reason", None) if isinstance(error, FailedError) else "network"
            return report("timed-out" if reason == "timeout" else "unreachable", reason=reason)

        async def probe(path):
            pipe = None
            try:
                with Limit(self.clock, began + 5_000 - self.clock.now_ms()):
                    pipe = await self.router.open(target, (proxy, addresses))
                    headers = {"Host": target.authority, "Connection": "close"}
                    status, _ = await pipe.ask(f"GET {path}", headers)
            except (FailedError, OSError) as error:
                return failed(error)
            finally:
                if pipe:
                    pipe.close()
            state = {2: "healthy", 3: "redirected"}.get(status // 100, "unhealthy")
            return report(state, status=status)

        try:
            with Limit(self.clock, 5_000):
                proxy, addresses = await self.router.plan(target, on("health-rereads-proxy"))
        except FailedError as error:
            healthz = readyz = failed(error)
        else:
            addresses = addresses[:1] if on("health-first-address") else addresses
            healthz, readyz = await asyncio.gather(probe("/healthz"), probe("/readyz"))
        coverage = "not-applicable" if target.path == "/" else "unverified"
        return {
            "healthz": healthz,
            "readyz": readyz,
            "scope": "authority-root",
            "route_coverage": coverage,
        }
