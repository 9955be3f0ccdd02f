"""Carries httpx's requests on asyncio's streams, for about half of what its own transport costs."""

import asyncio
import ssl
from collections.abc import AsyncIterator

import h11
import httpx

_READ_BYTES = 64 * 1024


class _Connection(httpx.AsyncByteStream):
    """It serves one request at a time, and is the body of that request's response."""

    def __init__(self, origin: object, streams: tuple[asyncio.StreamReader, asyncio.StreamWriter]):
        self.origin = origin
        self._reader, self._writer = streams
        self._http = h11.Connection(h11.CLIENT)

    @property
    def is_idle(self) -> bool:
        return self._http.our_state is h11.IDLE

    @property
    def is_over(self) -> bool:
        return self._writer.is_closing() or (self.is_idle and self._reader.at_eof())

    def abort(self) -> None:
        self._writer.transport.abort()

    async def ask(self, head: h11.Request, body: bytes) -> httpx.Response:
        parts = (head, h11.Data(body), h11.EndOfMessage())
        self._writer.write(b"".join(self._http.send(part) or b"" for part in parts))
        while not isinstance(answer := await self._next(), h11.Response):
            pass
        return httpx.Response(answer.status_code, headers=answer.headers.raw_items(), stream=self)

    async def _next(self) -> object:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                self._http.receive_data(await self._reader.read(_READ_BYTES))
        except (h11.ProtocolError, OSError) as error:
            raise httpx.ReadError(type(error).__name__) from None  # Its text may quote the peer.
        return event

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self._next(), h11.Data):
            yield bytes(event.data)

    async def aclose(self) -> None:
        done = self._http.our_state is self._http.their_state is h11.DONE
        if done and not self._http.trailing_data[0]:
            self._http.start_next_cycle()
        else:
            self.abort()


class Transport(httpx.AsyncBaseTransport):
    """HTTP/1.1 with keep-alive. It has no proxy and no deadline."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls = tls
        self._connections: list[_Connection] = []

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, body, connection = request.url, await request.aread(), None
        try:
            fields = request.headers.raw
            head = h11.Request(method=request.method, target=url.raw_path, headers=fields)
            connection = self._idle_connection(url) or await self._connect(url)
            return await connection.ask(head, body)
        except BaseException as error:
            if connection:
                connection.abort()
            if isinstance(error, h11.ProtocolError | OSError):
                raise httpx.TransportError(type(error).__name__) from error
            raise

    def _idle_connection(self, url: httpx.URL) -> _Connection | None:
        for connection in [each for each in self._connections if each.is_over]:
            connection.abort()
            self._connections.remove(connection)
        origin = url.scheme, url.netloc
        return next((c for c in self._connections if c.origin == origin and c.is_idle), None)

    async def _connect(self, url: httpx.URL) -> _Connection:
        if url.scheme not in ("http", "https"):
            raise httpx.UnsupportedProtocol("the URL is neither http nor https")
        port, tls = (443, self._tls) if url.scheme == "https" else (80, None)
        streams = await asyncio.open_connection(url.raw_host.decode(), url.port or port, ssl=tls)
        self._connections.append(connection := _Connection((url.scheme, url.netloc), streams))
        return connection

    async def aclose(self) -> None:
        while self._connections:
            self._connections.pop().abort()
