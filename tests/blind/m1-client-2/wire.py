"""HTTPS with one connection per request, deadlines on the injected clock, and SSE framing."""

import asyncio
import codecs
import re
import ssl
from contextlib import asynccontextmanager
from functools import lru_cache
from urllib.parse import urlsplit

import h11

DEADLINE_MS = 30_000
LINE_END = re.compile("\r\n|\r|\n")


class Failed(Exception):
    """A call that did not work. Its text never holds a secret."""


@lru_cache
def trust(ca_pem):
    return ssl.create_default_context(cadata=ca_pem)


class Reply:
    def __init__(self):
        self.reader = self.writer = None
        self.http = h11.Connection(h11.CLIENT)
        self.http.send(h11.Request(method="GET", target="/", headers=[("Host", "peer")]))
        self.status, self.headers, self.body = 0, {}, b""

    async def _event(self):
        try:
            while (event := self.http.next_event()) is h11.NEED_DATA:
                self.http.receive_data(await self.reader.read(1 << 16))
        except (OSError, h11.ProtocolError) as error:
            raise Failed(type(error).__name__) from None
        return event

    async def head(self):
        while isinstance(event := await self._event(), h11.InformationalResponse):
            pass
        if not isinstance(event, h11.Response):
            raise Failed("no reply")
        self.status = event.status_code
        self.headers = {name.decode(): text.decode("latin-1") for name, text in event.headers}

    async def chunk(self):
        event = await self._event()
        return bytes(event.data) if isinstance(event, h11.Data) else None

    async def read(self):
        while (chunk := await self.chunk()) is not None:
            self.body += chunk
            if len(self.body) > 16 << 20:
                raise Failed("reply too large")

    def close(self):
        if self.writer:
            self.writer.transport.abort()


class Wire:
    def __init__(self, clock, ca_pem):
        self.clock, self.ca_pem = clock, ca_pem

    async def sleep(self, ms):
        done = asyncio.Event()
        timer = self.clock.call_later(ms, done.set)
        try:
            await done.wait()
        finally:
            timer.cancel()

    @asynccontextmanager
    async def within(self, ms):
        try:
            async with asyncio.timeout(None) as limit:
                timer = self.clock.call_later(ms, lambda: limit.reschedule(0))
                try:
                    yield
                finally:
                    timer.cancel()
        except TimeoutError:
            raise Failed("timed out") from None

    async def dial(self, method, url, headers, body=b""):
        """Send a request and read the reply's head. The caller closes the reply."""
        parts = urlsplit(url)
        if parts.scheme != "https" or parts.hostname not in ("127.0.0.1", "::1", "localhost"):
            raise Failed("only https on loopback is dialed")
        headers = {"Host": parts.netloc, "Connection": "close", **headers}
        if method == "POST":
            headers["Content-Length"] = len(body)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        lines = [f"{method} {target} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items())]
        reply = Reply()
        try:
            reply.reader, reply.writer = await asyncio.open_connection(
                parts.hostname, parts.port or 443, ssl=trust(self.ca_pem)
            )
            reply.writer.write("\r\n".join([*lines, "", ""]).encode() + body)
            await reply.head()
        except OSError as error:
            reply.close()
            raise Failed(type(error).__name__) from None
        except BaseException:
            reply.close()
            raise
        return reply

    async def request(self, method, url, headers, body=b""):
        async with self.within(DEADLINE_MS):
            reply = await self.dial(method, url, headers, body)
            try:
                await reply.read()
            finally:
                reply.close()
        return reply


class EventParser:
    def __init__(self, last_id="", at_start=True):
        self.last_id = self.next_id = last_id
        self.at_start, self.after_cr = at_start, False
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.partial, self.data, self.type = [], [], ""
        self.blocks = 0

    def feed(self, chunk):
        text = self.decoder.decode(chunk)
        if not text:
            return []
        if self.at_start:
            text, self.at_start = text.removeprefix("\ufeff"), False
        if self.after_cr:
            text = text.removeprefix("\n")
        self.after_cr = text.endswith("\r")
        *lines, rest = LINE_END.split(text)
        events = []
        for end in lines:
            line, self.partial = "".join([*self.partial, end]), []
            name, _, value = line.partition(":")
            value = value.removeprefix(" ")
            if not line:
                self.last_id = self.next_id
                self.blocks += 1
                if self.data:
                    events.append((self.type or "message", "\n".join(self.data)))
                self.data, self.type = [], ""
            elif name == "data":
                self.data.append(value)
            elif name == "event":
                self.type = value
            elif name == "id" and "\0" not in value:
                self.next_id = value
        self.partial.append(rest)
        return events
