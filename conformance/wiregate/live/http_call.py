"""One HTTP connection of the runner's to a server, over which it can also stop short."""

import json
from collections.abc import AsyncIterable, AsyncIterator, Callable
from dataclasses import replace

import h11
import httpx

from wiregate.engine.errors import Violation
from wiregate.live import manners
from wiregate.live.mapping.calls import BoundCall
from wiregate.live.mapping.message import FORM, JSON, Message
from wiregate.live.trace import Entry
from wiregate.live.translated import details, is_event_stream, message_of, restate, translator_of
from wiregate.live.wire import MAX_MESSAGE_BYTES, Wire

MAX_SPRAWLED_BYTES = 4096  # The size of a longer body may be what its case is about.


def _sprawled(request: Message) -> Message:
    sprawled = replace(request, headers=[(name.upper(), value) for name, value in request.headers])
    if (kind := request.header("content-type")) in (JSON, FORM):
        sprawled.set_header("CONTENT-TYPE", f"{kind}; charset=UTF-8")
    size = len(request.body)
    if kind == JSON and size <= MAX_SPRAWLED_BYTES and request.header("content-length"):
        # Only where writing it anew loses nothing, such as a name that is there twice.
        plain = manners.json_text(value := request.json, frozenset())
        if request.body in (plain.encode(), json.dumps(value).encode()):
            sprawled.body = manners.json_text(value, frozenset([manners.SPRAWLS])).encode()
            sprawled.set_header("CONTENT-LENGTH", str(len(sprawled.body)))
    return sprawled


def _chunked(request: Message) -> Message:
    chunked = replace(request)
    chunked.set_header("content-length", None)
    chunked.set_header("transfer-encoding", "chunked")
    return chunked


class HttpConnection:
    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self._http = h11.Connection(h11.CLIENT, max_incomplete_event_size=1024 * 1024)
        self._asked: Entry
        self._translator = translator_of(wire.journal)
        self._call: BoundCall | None = None

    @property
    def reusable(self) -> bool:
        return not (self.wire.closed or self.wire.ended or self.wire.transport.is_closing())

    def encode(self, request: httpx.Request, chunked: bool = False) -> bytes:
        """The request's bytes, for the caller to write to `wire`."""
        target, body, headers = request.url.raw_path, request.read(), request.headers.copy()
        if manners.ONE_SHOT in self.wire.journal.manners:
            headers["connection"] = "close"
        real = ours = Message(body, headers.multi_items(), request.method, target.decode())
        if self._translator:
            self._call, real = self._translator.calls.to_wire(ours)
        if manners.SPRAWLS in self.wire.journal.manners:
            real = _sprawled(real)
        if chunked and real.body:
            real = _chunked(real)
        self._asked = self.wire.sent(kind="request", **details(real))
        if real is not ours:
            restate(self._asked, **details(ours))
            headers = httpx.Headers(real.headers, encoding=headers.encoding)
        head = h11.Request(method=real.method, target=real.target, headers=headers.raw)
        pieces = manners.pieces(real.body) if chunked else [real.body]
        parts = (head, *map(h11.Data, pieces), h11.EndOfMessage())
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
        real = Message(b"", headers.multi_items(), status=head.status_code)
        entry = self.wire.received(kind="response", on=self._asked, **details(real))
        call, body = self._call, _Body(self, self._chunks(entry, free))
        if call and not is_event_stream(real):
            return await _in_spec_form(call, entry, body, request)
        return httpx.Response(head.status_code, headers=headers, stream=body, request=request)

    async def _chunks(self, entry: Entry, free: Callable[[], object]) -> AsyncIterator[bytes]:
        endless, body = entry.header("content-type").startswith("text/event-stream"), bytearray()
        events = self._translator.events(to_wire=False) if self._translator and self._call else None
        while isinstance(event := await self._next(), h11.Data):
            data = bytes(event.data)
            if not endless:
                body += data
            elif (chunk := self.wire.received(data, "chunk", on=self._asked)) and events:
                restate(chunk, body=(data := b"".join(events.feed(data))))
            yield data
        entry.body = bytes(body)
        if (self._http.our_state, self._http.their_state) == (h11.DONE, h11.DONE):
            self._http.start_next_cycle()
            free()
        else:
            self.wire.close()


async def whole_body(chunks: AsyncIterable[bytes]) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > MAX_MESSAGE_BYTES:
            raise Violation("a response body is larger than 32 MiB")
    return bytes(body)


async def _in_spec_form(
    call: BoundCall, entry: Entry, body: "_Body", request: httpx.Request
) -> httpx.Response:
    """Even its status may depend on its body, so that is read first."""
    await whole_body(body)
    ours = call.reply_from_wire(message_of(entry))
    restate(entry, **details(ours))
    headers, stream = httpx.Headers(ours.headers, encoding="latin-1"), httpx.ByteStream(ours.body)
    return httpx.Response(ours.status, headers=headers, stream=stream, request=request)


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
