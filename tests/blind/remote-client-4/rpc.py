# ruff: noqa: C901
"""Calls and the watchdog, over a WebSocket or a child's standard streams."""

import asyncio
import base64
import hashlib
import json
import os
from contextlib import suppress

import policy
from base import RefusalError, on, pending, settle
from wsproto import events
from wsproto.connection import Connection, ConnectionType
from wsproto.utilities import LocalProtocolError

ACCOUNT = {"method": "account/read", "params": {"refreshToken": False}}
GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


def no_constant(name):
    raise ValueError(name)


class Session:
    def __init__(self, instance, log):
        self.instance, self.clock, self.log = instance, instance.clock, log
        self.waiting, self.sleepers, self.given_up = {}, set(), set()
        self.count = self.probes = 0
        self.probe_ids = set()
        self.timer = self.on_end = None
        self.ended = False
        self.transmit = None

    def post(self, message):
        if not self.ended:
            self.transmit(json.dumps(message))

    def send(self, call):
        self.count += 1
        key = f"c-{self.count}" if on("string-ids") else self.count
        self.post({"id": key, **call})
        return key

    async def exchange(self, call):
        if self.ended:
            raise RefusalError("closed")
        key = self.send(call)
        self.waiting[key] = pending()
        try:
            reply = await self.waiting[key]
        except asyncio.CancelledError:
            self.given_up.add(key)
            raise
        finally:
            del self.waiting[key]
        if reply is None:
            raise RefusalError("closed")
        if not policy.well_formed(reply):
            raise RefusalError("malformed")
        return reply

    async def pause(self, ms):
        if self.ended:
            return
        if on("one-backoff-slot"):
            self.sleepers.clear()
        self.sleepers.add(woken := pending())
        timer = self.clock.call_later(ms, lambda: settle(woken))
        try:
            await woken
        finally:
            timer.cancel()
            self.sleepers.discard(woken)

    async def call(self, call, deadline):
        again = policy.eligible(call)
        if on("initialize-retried") and call["method"] == "initialize":
            again = True
        for sends in range(1, 5):
            reply = await self.exchange(call)
            if sends == 4 or not again or not policy.overloaded(reply):
                break
            wait = policy.backoff(sends, self.instance.jitter())
            if self.clock.now_ms() + wait >= deadline:
                break
            await self.pause(wait)
        if "error" not in reply:
            return {"result": reply["result"]}
        error = reply["error"]
        if on("falsy-data-dropped") and not error.get("data"):
            error.pop("data", None)
        return {"error": error}

    def receive(self, text):
        try:
            message = json.loads(text, parse_constant=no_constant)
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            if on("closes-on-junk"):
                self.end("closed")
            return
        key = message.get("id")
        has_id = type(key) in (int, str)
        if "method" in message:
            if not isinstance(message["method"], str) or ("id" in message and not has_id):
                return
            if on("cut-before-masking"):
                self.log(f"received {text[:120]}")
            if has_id and on("answers-server-requests"):
                self.post({"id": key, "error": {"code": -32601, "message": "Not supported"}})
            self.activity()
        elif has_id:
            if on("late-reply-no-activity") and key in self.given_up:
                return
            if on("null-result-is-absent") and "error" in message and not message.get("result"):
                message.pop("result", None)
            if policy.well_formed(message):
                self.activity(answer=key in self.probe_ids)
            elif on("ignores-malformed"):
                return
            settle(self.waiting.get(key), message)

    def activity(self, answer=False):
        if self.timer and not self.ended:
            if answer or not on("probe-count-survives-traffic"):
                self.probes = 0
            self.watch()

    def watch(self, ms=30_000):
        if self.timer:
            self.timer.cancel()
        self.timer = self.clock.call_later(ms, self.silence)

    def silence(self):
        if self.probes == 2:
            self.end("peer-unresponsive")
        else:
            self.probes += 1
            self.probe_ids.add(self.send(ACCOUNT))
            self.watch(10_000)

    def end(self, why=None):
        if self.ended:
            return
        self.ended = True
        if self.timer:
            self.timer.cancel()
        for future in [*self.waiting.values(), *self.sleepers]:
            settle(future)
        if why and self.on_end:
            self.on_end(why)


class WebSocket:
    def __init__(self, wire, session):
        self.wire, self.session = wire, session
        self.frames = Connection(ConnectionType.CLIENT)
        self.parts = []

    async def upgrade(self, target, token):
        key = base64.b64encode(os.urandom(16))
        headers = {
            "Host": target.authority,
            "Upgrade": "websocket",
            "Connection": "Upgrade",
            "Sec-WebSocket-Key": key.decode(),
            "Sec-WebSocket-Version": "13",
            "Authorization": f"Bearer {token}",
        }
        status, fields = await self.wire.ask(f"GET {target.path}", headers)
        if status in (401, 403):
            raise RefusalError("auth")
        accept = base64.b64encode(hashlib.sha1(key + GUID).digest()).decode()
        if (
            status != 101
            or fields.get("sec-websocket-accept") != accept
            or fields.get("upgrade", "").lower() != "websocket"
            or fields.get("sec-websocket-extensions")
        ):
            raise RefusalError("upgrade")

    def start(self):
        self.session.transmit = lambda text: self.emit(events.TextMessage(text))
        self.wire.listener = self.feed
        self.wire.notify()

    def emit(self, event):
        with suppress(LocalProtocolError):
            self.wire.write(self.frames.send(event))

    def close(self):
        self.emit(events.CloseConnection(1000))

    def feed(self, data, ended):
        if self.session.ended:
            return
        self.frames.receive_data(data)
        for event in self.frames.events():
            if isinstance(event, events.Ping):
                self.emit(event.response())
                if on("ping-resets-fragments"):
                    self.parts.clear()
            elif isinstance(event, events.CloseConnection):
                ended = True
                break
            elif isinstance(event, events.TextMessage):
                self.parts.append(event.data)
                if event.message_finished:
                    text, self.parts = "".join(self.parts), []
                    self.session.receive(text)
        if ended:
            self.session.end("closed")


class Child(asyncio.SubprocessProtocol):
    def __init__(self, session):
        self.session, self.rest = session, b""
        self.transport = None
        self.exited = pending()

    def connection_made(self, transport):
        self.transport = transport
        stdin = transport.get_pipe_transport(0)
        self.session.transmit = lambda text: stdin.write(text.encode() + b"\n")

    def pipe_data_received(self, _fd, data):
        *lines, self.rest = (self.rest + data).split(b"\n")
        for line in filter(bytes.strip, lines):
            self.session.receive(line.decode(errors="replace"))

    def pipe_connection_lost(self, fd, _error):
        if fd == 1:
            self.session.end("closed")

    def process_exited(self):
        settle(self.exited)
        with suppress(OSError, ValueError, AttributeError):
            pipe = self.transport.get_pipe_transport(1).get_extra_info("pipe")
            while data := os.read(pipe.fileno(), 65536):
                self.pipe_data_received(1, data)
        self.session.end("closed")

    def close(self):
        if self.transport:
            self.transport.close()
