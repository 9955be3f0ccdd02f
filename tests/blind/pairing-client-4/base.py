"""The switch, the timers and the transports of a model-written pairing client."""

import asyncio
import contextlib
import functools
import ipaddress
import json
import ssl
import sys
from urllib.parse import urlsplit

import h11

SWITCH = sys.argv[-1]
OUTAGE = (OSError, h11.ProtocolError)


def on(name):
    return name == SWITCH


class Failed(Exception):
    def __init__(self, reason):
        super().__init__(reason)
        self.reason = reason


class Scope:
    """The tasks of one client, and its waits on the clock that it was given."""

    def __init__(self, clock):
        self.clock, self.tasks = clock, set()

    def spawn(self, work):
        task = asyncio.ensure_future(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    async def sleep(self, seconds):
        woken = asyncio.Event()
        timer = self.clock.call_later(int(seconds * 1000), woken.set)
        try:
            await woken.wait()
        finally:
            timer.cancel()

    async def within(self, seconds, work):
        async with asyncio.timeout(None) as limit:
            timer = self.clock.call_later(seconds * 1000, lambda: limit.reschedule(0))
            try:
                return await work
            finally:
                timer.cancel()

    async def close(self):
        tasks = list(self.tasks)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


@functools.lru_cache(maxsize=8)
def trust(ca_pem):
    return ssl.create_default_context(cadata=ca_pem)


def local(host):
    """The address to dial. Under every switch, it is on loopback."""
    if host == "localhost":
        return "127.0.0.1"
    with contextlib.suppress(ValueError):
        if ipaddress.ip_address(host).is_loopback:
            return host
    raise OSError("not a loopback host")


def route(url, ca_pem):
    parts = urlsplit(url)
    secure = parts.scheme in ("https", "wss")
    where = {"host": local(parts.hostname), "port": parts.port or (443 if secure else 80)}
    return where | ({"ssl": trust(ca_pem), "server_hostname": parts.hostname} if secure else {})


def json_object(data):
    try:
        value = json.loads(data)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


async def fetch(url, ca_pem, headers, body=None):
    parts = urlsplit(url)
    reader, writer = await asyncio.open_connection(**route(url, ca_pem))
    try:
        wire = h11.Connection(h11.CLIENT)
        fields = {"Host": parts.netloc, "Accept": "application/json", **headers}
        if body is not None:
            fields["Content-Length"] = str(len(body))
        method = "GET" if body is None else "POST"
        head = h11.Request(method=method, target=parts.path or "/", headers=list(fields.items()))
        writer.write(wire.send(head) + (wire.send(h11.Data(data=body)) if body else b""))
        reply, content = None, b""
        while not isinstance(event := wire.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                wire.receive_data(await reader.read(65536))
            elif isinstance(event, h11.Response):
                reply = event
            elif isinstance(event, h11.Data):
                content += event.data
            elif isinstance(event, h11.ConnectionClosed):
                raise OSError("closed")
        return reply.status_code, dict(reply.headers), json_object(content)
    finally:
        writer.transport.abort()


class UpgradeRefused(OSError):
    def __init__(self, status):
        super().__init__("upgrade refused")
        self.status = status


class Socket:
    """A WebSocket whose sends do not wait, so that frames leave in the order of the calls."""

    @classmethod
    async def open(cls, url, ca_pem=None, headers=None, path=None):
        from websockets.client import ClientProtocol
        from websockets.uri import parse_uri

        self = cls()
        self.wire = ClientProtocol(parse_uri(url), max_size=32 << 20)
        self.reader, self.writer = await (
            asyncio.open_unix_connection(path)
            if path
            else asyncio.open_connection(**route(url, ca_pem))
        )
        try:
            request = self.wire.connect()
            request.headers.update(headers or {})
            self.wire.send_request(request)
            self.events = []
            while not self.events:
                if not await self.pump() and not self.events:
                    raise OSError("no upgrade")
            reply = self.events.pop(0)
            if self.wire.handshake_exc:
                raise UpgradeRefused(reply.status_code)
        except BaseException:
            self.close()
            raise
        return self

    def flush(self):
        for data in self.wire.data_to_send():
            if data and not self.writer.is_closing():
                self.writer.write(data)

    async def pump(self):
        self.flush()
        if data := await self.reader.read(1 << 18):
            self.wire.receive_data(data)
        else:
            self.wire.receive_eof()
        self.events += self.wire.events_received()
        self.flush()
        return bool(data) and not self.wire.parser_exc and not self.wire.handshake_exc

    async def messages(self):
        pieces, alive = [], True
        with contextlib.suppress(OSError):
            while alive or self.events:
                if not self.events:
                    alive = await self.pump()
                    continue
                frame = self.events.pop(0)
                if frame.opcode == 8:
                    return
                if frame.opcode < 8:
                    pieces.append(frame.data)
                    if frame.fin:
                        yield json_object(b"".join(pieces))
                        pieces = []

    def send(self, message):
        if self.wire.state.name == "OPEN":
            self.wire.send_text(json.dumps(message).encode())
            self.flush()

    def close(self):
        self.writer.transport.abort()
