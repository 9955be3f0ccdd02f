# ruff: noqa: C901
"""One connection's calls and watchdog, as callbacks on the instance's clock."""

import asyncio
import contextlib
import itertools
import json

import policy
from base import Fault, on
from wsproto import events
from wsproto.connection import Connection, ConnectionType
from wsproto.utilities import ProtocolError

ABSENT = object()


class Call:
    def __init__(self, link, method, params, timeout_ms, starting):
        self.link, self.clock = link, link.clock
        self.method, self.params = method, params
        self.timeout_ms, self.starting = timeout_ms, starting
        self.outcome = asyncio.get_running_loop().create_future()
        self.sends = 0
        self.id = self.pause = self.limit = None
        self.expire_in(timeout_ms)

    def expire_in(self, ms):
        if self.limit:
            self.limit.cancel()
        self.deadline = self.clock.now_ms() + ms
        self.limit = self.clock.call_later(ms, lambda: self.end(Fault("timeout")))

    def send(self):
        if self.pause:
            self.pause.cancel()
        self.pause = None
        if self.outcome.done():
            return
        params = self.params
        if self.sends and on("resend-drops-nulls") and isinstance(params, dict):
            params = {k: v for k, v in params.items() if v is not None}
        if self.sends and self.starting and on("account-cap-per-send"):
            self.expire_in(self.timeout_ms)
        self.sends += 1
        self.id = self.link.request(self.method, params)
        self.link.waiting[self.id] = self

    def answer(self, reply):
        link = self.link
        if not policy.well_formed(reply):
            if not on("malformed-reply-ignored"):
                self.end(Fault("malformed"))
            return
        del link.waiting[self.id]
        if "result" in reply:
            if on("success-resets-every-count"):
                for other in link.calls:
                    other.sends = min(other.sends, 1) if other.id in link.waiting else 0
            self.end({"result": reply["result"]})
            return
        may = policy.eligible(self.method, self.params) or self.method in link.extra
        if may and policy.overloaded(reply) and self.sends < 4:
            wait = policy.wait_ms(self.sends, link.jitter())
            if self.clock.now_ms() + wait < self.deadline:
                self.pause = self.clock.call_later(wait, self.send)
                return
        error = reply["error"]
        if on("empty-error-data-dropped") and not error.get("data"):
            error.pop("data", None)
        self.end({"error": error})

    def end(self, outcome):
        if not self.outcome.done():
            self.outcome.set_result(outcome)
        self.limit.cancel()
        if self.pause:
            self.pause.cancel()
        if self.link.waiting.pop(self.id, None):
            self.link.abandoned.add(self.id)
        self.link.calls.discard(self)


class Link:
    def __init__(self, instance, extra, log, ended):
        self.clock, self.jitter = instance.clock, instance.jitter
        self.extra, self.log, self.ended = extra, log, ended
        self.ids = itertools.count(1)
        self.calls, self.waiting, self.abandoned = set(), {}, set()
        self.over = False
        self.dog = None
        self.probes = 0
        self.probe_ids = set()
        self.close_code = None

    def post(self, message):
        if on("string-ids-and-jsonrpc"):
            message = {"jsonrpc": "2.0", **message}
        self.write(json.dumps(message))

    def request(self, method, params):
        key = next(self.ids)
        key = f"r{key}" if on("string-ids-and-jsonrpc") else key
        self.post({"id": key, "method": method} | ({} if params is ABSENT else {"params": params}))
        return key

    async def call(self, method, params, timeout_ms, starting=False):
        if self.over:
            raise Fault("closed")
        self.calls.add(call := Call(self, method, params, timeout_ms, starting))
        call.send()
        try:
            outcome = await call.outcome
        except asyncio.CancelledError:
            if call.pause and on("cancel-wakes-every-wait"):
                for other in [each for each in self.calls if each.pause]:
                    other.send()
            raise
        finally:
            call.end(None)
        if isinstance(outcome, Fault):
            raise outcome
        return outcome

    def receive(self, text):
        try:
            message = json.loads(text)
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            if on("junk-closes"):
                self.end("closed")
            return
        key = message.get("id")
        if "method" in message:
            if not isinstance(message["method"], str):
                return
            if "params" in message or not on("activity-needs-params"):
                self.activity()
            if key is not None and not on("quiet-client"):
                self.post({"id": key, "error": {"code": -32601, "message": "Method not found"}})
            return
        if type(key) not in (int, str):
            return
        if on("numeric-string-id-matches") and isinstance(key, str) and key.isdecimal():
            key = int(key)
        if on("null-result-beside-error") and "error" in message and not message.get("result"):
            message.pop("result", None)
        late = on("late-reply-is-no-activity") and key in self.abandoned
        if policy.well_formed(message) and not late:
            self.activity(answers_probe=key in self.probe_ids)
        if call := self.waiting.get(key):
            call.answer(message)

    def watch(self, ms=30_000):
        if self.dog:
            self.dog.cancel()
        late = 300 if on("watchdog-a-little-late") else 0
        self.dog = self.clock.call_later(ms + late, self.bark)

    def activity(self, answers_probe=False):
        if self.dog and not self.over:
            if answers_probe or self.probes < 2 or not on("second-probe-count-sticks"):
                self.probes = 0
            self.watch()

    def bark(self):
        if self.probes == 2:
            self.end("peer-unresponsive")
            return
        self.probes += 1
        self.probe_ids.add(self.request("account/read", {"refreshToken": False}))
        self.watch(10_000)

    def end(self, why):
        if self.over:
            return
        self.over = True
        if self.dog:
            self.dog.cancel()
        self.hang_up()
        for call in list(self.calls):
            call.end(Fault("closed"))
        self.ended(self, why)


class SocketLink(Link):
    def start(self, pipe):
        self.pipe, self.ws = pipe, Connection(ConnectionType.CLIENT)
        self.reader = asyncio.create_task(self.read())

    def frame(self, event):
        with contextlib.suppress(ProtocolError):
            self.pipe.write(self.ws.send(event))

    def write(self, text):
        self.frame(events.TextMessage(text))

    def hang_up(self):
        self.frame(events.CloseConnection(1000))
        self.pipe.close()

    async def read(self):
        parts = []
        try:
            while not self.over and (data := await self.pipe.read()):
                self.ws.receive_data(data)
                for event in self.ws.events():
                    if self.over:
                        return
                    if isinstance(event, events.Ping):
                        self.frame(event.response())
                    elif isinstance(event, events.CloseConnection):
                        self.close_code = event.code
                        self.log(f"closed by the server: {int(event.code)}")
                        if on("close-reason-cut-before-mask"):
                            self.log(f"reason: {(event.reason or '')[:64]}")
                        return
                    elif isinstance(event, events.TextMessage):
                        parts.append(event.data)
                        if event.message_finished:
                            text, parts = "".join(parts), []
                            self.receive(text)
        finally:
            self.end("closed")


class ProcessLink(Link):
    def start(self, process):
        self.process = process
        self.reader = asyncio.create_task(self.read())

    def write(self, text):
        self.process.stdin.write(text.encode() + b"\n")

    def hang_up(self):
        self.process.stdin.close()
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()

    async def read(self):
        try:
            while not self.over and (line := await self.process.stdout.readline()):
                self.receive(line)
        finally:
            self.end("closed")
