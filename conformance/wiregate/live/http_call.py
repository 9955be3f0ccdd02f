"""One HTTP connection of the runner's to a server, over which it can also stop short."""

from collections.abc import AsyncIterator, Callable

import h11
import httpx

from wiregate.live import manners
from wiregate.live.trace import Entry
from wiregate.live.wire import Wire


class HttpConnection:
    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self._http = h11.Connection(h11.CLIENT, max_incomplete_event_size=1024 * 1024)
        self._asked: Entry

    @property
    def reusable(self) -> bool:
        return not (self.wire.closed or self.wire.reader.at_eof() or self.wire.writer.is_closing())

    def encode(self, request: httpx.Request) -> bytes:
        """The request's bytes, for the caller to write to `wire`."""
        target, body, headers = request.url.raw_path, request.read(), request.headers.copy()
        if manners.ONE_SHOT in self.wire.journal.manners:
            headers["connection"] = "close"
        details = {"target": target.decode(), "headers": headers.multi_items()}
        self._asked = self.wire.sent(body, "request", name=request.method, **details)
        head = h11.Request(method=request.method, target=target, headers=headers.raw)
        parts = (head, h11.Data(body), h11.EndOfMessage())
        return b"".join(self._http.send(part) or b"" for part in parts)

    async def _next(self) -> h11.Event | type[h11.PAUSED]:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                self._http.receive_data(await self.wire.read())
        except h11.RemoteProtocolError as error:
            why = "it closed the connection" if self.wire.closed else f"it is not HTTP: {error}"
            raise ConnectionError(why) from None
        return event  # type: ignore[return-value]

    async def response(self, request: httpx.Request, free: Callable[[], object]) -> httpx.Response:
        """Its body is still to be read. `free` is called once the connection can serve another."""
        head = await self._next()
        while isinstance(head, h11.InformationalResponse) and head.status_code != 101:
            head = await self._next()
        if not isinstance(head, h11.Response | h11.InformationalResponse):
            raise ConnectionError("it closed the connection")
        headers = httpx.Headers(head.headers.raw_items(), encoding="latin-1")
        details = {"status": head.status_code, "headers": headers.multi_items()}
        entry = self.wire.received(b"", "response", on=self._asked, **details)
        body = _Body(self, self._chunks(entry, free))
        return httpx.Response(head.status_code, headers=headers, stream=body, request=request)

    async def _chunks(self, entry: Entry, free: Callable[[], object]) -> AsyncIterator[bytes]:
        endless, body = entry.header("content-type").startswith("text/event-stream"), bytearray()
        while isinstance(event := await self._next(), h11.Data):
            if endless:
                self.wire.received(bytes(event.data), "chunk", on=self._asked)
            else:
                body += event.data
            yield bytes(event.data)
        entry.body = bytes(body)
        if (self._http.our_state, self._http.their_state) == (h11.DONE, h11.DONE):
            self._http.start_next_cycle()
            free()
        else:
            self.wire.close()


class _Body(httpx.AsyncByteStream):
    def __init__(self, connection: HttpConnection, chunks: AsyncIterator[bytes]) -> None:
        self._wire, self._chunks, self._ended = connection.wire, chunks, False

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._chunks:
            yield chunk
        self._ended = True

    async def aclose(self) -> None:
        if not self._ended:
            self._wire.abort()
