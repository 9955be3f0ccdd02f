"""HTTPS to loopback, one connection for each request, with deadlines on the injected clock."""

import asyncio
import ssl
import sys
from contextlib import asynccontextmanager
from functools import lru_cache
from urllib.parse import urlsplit

import h11

DEADLINE_MS = 20_000


class FailedError(Exception):
    """A request gave nothing usable. The message holds no text from a peer."""


def log(text):
    print(text, file=sys.stderr, flush=True)


@lru_cache(8)
def trust(ca_pem):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=ca_pem)
    return context


class Reply:
    def __init__(self, reader):
        self.reader, self.parser = reader, h11.Connection(h11.CLIENT)
        self.parser.send(h11.Request(method="GET", target="/", headers=[("Host", "peer")]))
        self.parser.send(h11.EndOfMessage())
        self.status, self.media_type = 0, b""

    async def _next(self):
        while (event := self.parser.next_event()) is h11.NEED_DATA:
            self.parser.receive_data(await self.reader.read(1 << 16))
        return event

    async def head(self):
        while not isinstance(event := await self._next(), h11.Response):
            if not isinstance(event, h11.InformationalResponse):
                raise FailedError("no reply")
        self.status = event.status_code
        media_type = dict(event.headers).get(b"content-type", b"")
        self.media_type = media_type.partition(b";")[0].strip().lower()

    async def chunk(self):
        event = await self._next()
        return bytes(event.data) if isinstance(event, h11.Data) else None

    async def body(self):
        parts = []
        while (chunk := await self.chunk()) is not None:
            parts.append(chunk)
        return b"".join(parts)


class Net:
    def __init__(self, clock, ca_pem):
        self.clock, self.context = clock, trust(ca_pem)
        self.tasks = set()

    def spawn(self, work):
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task):
        self.tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log(f"task ended with {type(error).__name__}")

    async def sleep(self, ms):
        woken = asyncio.Event()
        timer = self.clock.call_later(ms, woken.set)
        try:
            await woken.wait()
        finally:
            timer.cancel()

    @asynccontextmanager
    async def within(self, ms=DEADLINE_MS):
        try:
            async with asyncio.timeout(None) as limit:
                timer = self.clock.call_later(ms, lambda: limit.reschedule(0))
                try:
                    yield
                finally:
                    timer.cancel()
        except TimeoutError:
            raise FailedError("timed out") from None

    @asynccontextmanager
    async def open(self, method, url, headers, body, still_wanted):
        """Send a request, unless `still_wanted` says no once the handshake is over."""
        parts, writer = urlsplit(url), None
        if parts.scheme != "https" or parts.hostname not in ("127.0.0.1", "::1", "localhost"):
            raise FailedError("not https on loopback")
        address = "::1" if parts.hostname == "::1" else "127.0.0.1"
        headers = {"Host": parts.netloc, "Connection": "close", **headers}
        if method == "POST":
            headers["Content-Length"] = len(body)
        lines = [f"{method} {parts.path} HTTP/1.1", *(f"{n}: {v}" for n, v in headers.items())]
        try:
            reader, writer = await asyncio.open_connection(
                address, parts.port or 443, ssl=self.context, server_hostname=parts.hostname
            )
            if not still_wanted():
                raise FailedError("no longer wanted")
            writer.write("\r\n".join([*lines, "", ""]).encode() + body)
            reply = Reply(reader)
            await reply.head()
            yield reply
        except (OSError, h11.ProtocolError) as error:
            raise FailedError(type(error).__name__) from None
        finally:
            if writer:
                writer.transport.abort()

    async def fetch(self, *request):
        async with self.within(), self.open(*request) as reply:
            return reply.status, await reply.body()
