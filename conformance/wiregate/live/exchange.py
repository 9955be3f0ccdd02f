"""One HTTP request that a scripted peer has received, and the ways to answer it."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

import h11
import httpx
from wsproto import ConnectionType, events
from wsproto.handshake import H11Handshake
from wsproto.utilities import RemoteProtocolError

from wiregate.engine.errors import Violation
from wiregate.live import manners
from wiregate.live.faults import Fault
from wiregate.live.mapping.calls import BoundCall
from wiregate.live.mapping.event_stream import EventStream
from wiregate.live.mapping.message import Message
from wiregate.live.translated import details, is_event_stream, restate, translator_of
from wiregate.live.websocket import WebSocket
from wiregate.live.wire import Wire

Headers = Mapping[str, str]


class Exchange:
    """It is read and answered in the spec's form, whatever wire the binding gives the product."""

    def __init__(self, wire: Wire, http: h11.Connection, request: h11.Request, body: bytes) -> None:
        self.wire, self._http, self._request = wire, http, request
        fields = httpx.Headers(request.headers.raw_items(), encoding="latin-1").multi_items()
        real = Message(body, fields, request.method.decode(), request.target.decode("latin-1"))
        self.entry = wire.received(kind="request", **details(real))
        self._translator = translator_of(wire.journal)
        self._call: BoundCall | None = None
        self._events: EventStream | None = None
        ours = real
        if self._translator:
            self._call, ours = self._translator.calls.from_wire(real)
        if ours is not real:
            restate(self.entry, **details(ours))
        self.method, self.target, self.body = ours.method, ours.target, ours.body
        self.path, _, query = self.target.partition("?")
        self.query = dict(parse_qsl(query, keep_blank_values=True))
        self.headers = httpx.Headers(ours.headers, encoding="latin-1")
        self.at_ms = self.entry.at_ms
        self.reason = ""  # The phrase that follows the status of its response.
        self.socket: WebSocket | None = None
        self.answered = asyncio.Event()

    @property
    def bearer(self) -> str | None:
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        return token.strip() if scheme.lower() == "bearer" else None

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode(errors="replace"), keep_blank_values=True))

    @property
    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            raise Violation(f"the body of {self.method} {self.path} is not JSON") from None

    @property
    def text(self) -> str:
        """Everything that came, to be searched for what should not be in it."""
        headers = (f"{name}: {value}" for name, value in self.headers.multi_items())
        return "\n".join([self.target, *headers, self.body.decode(errors="replace")])

    def respond(self, status: int = 200, body: Any = b"", headers: Headers | None = None) -> None:
        """`body` is bytes, or a value to send as JSON."""
        fields, rude = {}, self.wire.journal.manners
        if not isinstance(body, bytes):
            body = manners.json_text(body, rude).encode()
            fields["content-type"] = "application/json" + "; charset=UTF-8" * bool(rude)
        chunked = manners.FRAGMENTS in rude and body
        fields |= {} if chunked else {"content-length": str(len(body))}
        fields |= {"connection": "close"} if manners.ONE_SHOT in rude else {}
        ours = Message(body, list({**fields, **(headers or {})}.items()), status=status)
        real = self._call.reply_to_wire(ours) if self._call else ours
        head, body = self._head(real, ours), real.body
        parts = [] if self.method == "HEAD" else manners.pieces(body) if chunked else [body]
        self._send(head, *map(h11.Data, parts), h11.EndOfMessage())
        self.answered.set()

    def answer_as_the_binding_says(self) -> bool:
        """For a route that the product's client needs and the spec does not have."""
        found = self._translator.calls.answer(self.method, self.target) if self._translator else []
        if found and not self._call:
            self.respond(200, found[0])
        return self.answered.is_set()

    def start_stream(self, headers: Headers | None = None, status: int = 200) -> None:
        """Begin a chunked body; go on with `write`, then `end` or `wire.drop`."""
        head = Message(b"", list((headers or {}).items()), status=status)
        if self._translator and self._call and is_event_stream(head):
            self._events = self._translator.events(to_wire=True)
            self.wire.before_close.append(self._write_what_is_held)
        self._send(self._head(head))

    def write(self, chunk: bytes) -> None:
        pieces = self._events.feed(chunk) if self._events else [chunk]
        entry = self.wire.sent(b"".join(pieces), "chunk", on=self.entry)
        if self._events:
            restate(entry, body=chunk)
        for piece in pieces:
            self._send(h11.Data(piece))

    def _write_what_is_held(self) -> None:
        for piece in self._events.rest() if self._events else ():
            restate(self.wire.sent(piece, "chunk", on=self.entry), body=b"")
            self._send(h11.Data(piece))

    def end(self) -> None:
        self._write_what_is_held()
        self._send(h11.EndOfMessage())
        self.answered.set()

    def fail(self, fault: Fault) -> None:
        """Answer with one of the faults that any request can meet."""
        match fault:
            case Fault.DROP:
                self.wire.drop()
            case Fault.RESET:
                self.wire.reset()
            case Fault.STALL:
                self.wire.sent("(stalls)")
            case Fault.TRUNCATE:
                promised = {"content-type": "application/json", "content-length": "64"}
                self._send(
                    self._head(Message(b'{"', list(promised.items()), status=200)), h11.Data(b'{"')
                )
                self.wire.drop()
            case Fault.OVERLOAD:
                self.respond(429, {"error": "too_many_requests"})
            case Fault.SERVER_ERROR:
                self.respond(503, {"error": "temporarily_unavailable"})

    def accept_websocket(self, headers: Headers | None = None, ping: bytes = b"") -> WebSocket:
        """A `ping` goes in one write with the 101, where a client's HTTP parser may lose it."""
        handshake = H11Handshake(ConnectionType.SERVER)
        try:
            handshake.initiate_upgrade_connection(list(self._request.headers), self._request.target)
        except RemoteProtocolError as error:
            raise Violation(f"not a WebSocket handshake: {error}") from None
        fields = list((headers or {}).items())
        self.wire.sent("", "response", status=101, headers=fields, on=self.entry)
        extra = [(name.encode(), value.encode()) for name, value in fields]
        head = handshake.send(events.AcceptConnection(extra_headers=extra))
        assert handshake.connection is not None
        self.wire.write(head + (handshake.connection.send(events.Ping(ping)) if ping else b""))
        handshake.connection.receive_data(self._http.trailing_data[0])
        frames = self._translator.frames if self._translator and self._call else None
        self.socket = WebSocket(self.wire, handshake.connection, self.entry, frames)
        self.answered.set()
        return self.socket

    def _head(self, real: Message, ours: Message | None = None) -> h11.Response:
        entry = self.wire.sent(kind="response", on=self.entry, **details(real))
        if ours and ours is not real:
            restate(entry, **details(ours))
        return h11.Response(status_code=real.status, headers=real.headers, reason=self.reason)

    def _send(self, *parts: h11.Event) -> None:
        if not self.wire.closed:
            self.wire.write(b"".join(self._http.send(part) or b"" for part in parts))
