"""HTTP over TLS to loopback, one connection a request, with deadlines on the injected clock."""

import asyncio
import contextlib
import ipaddress
import ssl
from urllib.parse import urljoin, urlsplit

import h11
from switches import on

from wiregate_kit import Refused

DEADLINE_MS = 45_000 if on("patient") else 20_000


class Failed(Refused):
    """A request that got nowhere. Its text never holds a secret."""


class Reply:
    def __init__(self, reader, writer, method):
        self._reader, self._writer = reader, writer
        self._parser = h11.Connection(h11.CLIENT)
        self._parser.send(h11.Request(method=method, target="/", headers=[("Host", "peer")]))
        self._parser.send(h11.EndOfMessage())
        self.status, self.headers, self.body = 0, {}, b""

    async def _next(self):
        while (event := self._parser.next_event()) is h11.NEED_DATA:
            self._parser.receive_data(await self._reader.read(1 << 16))
        return event

    async def head(self):
        while isinstance(event := await self._next(), h11.InformationalResponse):
            pass
        if not isinstance(event, h11.Response):
            raise Failed("no reply")
        self.status = event.status_code
        self.headers = {k.decode(): v.decode("latin-1") for k, v in event.headers}

    async def chunk(self):
        event = await self._next()
        return bytes(event.data) if isinstance(event, h11.Data) else None

    async def drain(self):
        while (chunk := await self.chunk()) is not None:
            self.body += chunk

    def close(self):
        self._writer.transport.abort()


class Wire:
    def __init__(self, clock, ca_pem):
        self.clock, self._ca = clock, ca_pem
        self._tls = self._context()

    def _context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self._ca)
        return context

    async def sleep(self, ms, wake=None):
        wake = wake or asyncio.Event()
        timer = self.clock.call_later(int(ms), wake.set)
        try:
            await wake.wait()
        finally:
            timer.cancel()
            wake.clear()

    @contextlib.asynccontextmanager
    async def within(self, ms=DEADLINE_MS):
        try:
            async with asyncio.timeout(None) as limit:
                timer = ms and self.clock.call_later(ms, lambda: limit.reschedule(0))
                try:
                    yield
                finally:
                    if timer:
                        timer.cancel()
        except (OSError, h11.ProtocolError, ValueError) as error:
            raise Failed(type(error).__name__) from None

    async def begin(self, method, url, headers, body=b"", *, until=None, any_name=False):
        """Send a request, unless the time is past `until`, and read the head of its reply."""
        parts = urlsplit(url)
        address = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname
        if parts.scheme != "https" or not ipaddress.ip_address(address).is_loopback:
            raise Failed("not https on loopback")
        tls = self._tls
        if any_name:
            tls = self._context()
            tls.check_hostname = False
        reader, writer = await asyncio.open_connection(
            address, parts.port or 443, ssl=tls, server_hostname=parts.hostname
        )
        reply = Reply(reader, writer, method)
        try:
            if until is not None and self.clock.now_ms() >= until:
                raise Failed("token ran out")
            fields = {"Host": parts.netloc, "Connection": "close", **headers}
            if method == "POST":
                fields["Content-Length"] = len(body)
            target = parts.path + ("?" + parts.query if parts.query else "")
            lines = [f"{method} {target} HTTP/1.1", *(f"{k}: {v}" for k, v in fields.items())]
            encoding = "latin-1" if on("resume-id-as-latin-1") else "utf-8"
            writer.write("\r\n".join([*lines, "", ""]).encode(encoding) + body)
            await reply.head()
        except BaseException:
            reply.close()
            raise
        return reply

    async def call(self, method, url, headers, body=b"", *, until=None, follow=()):
        async with self.within():
            reply = await self.begin(method, url, headers, body, until=until)
            with contextlib.closing(reply):
                await reply.drain()
        if reply.status in follow and "location" in reply.headers:
            return await self.call(method, urljoin(url, reply.headers["location"]), headers, body)
        return reply
