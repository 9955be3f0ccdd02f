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
from wiregate.live.websocket import WebSocket
from wiregate.live.wire import Wire

Headers = Mapping[str, str]


class Exchange:
    def __init__(self, wire: Wire, http: h11.Connection, request: h11.Request, body: bytes) -> None:
        self.wire, self._http, self._request, self.body = wire, http, request, body
        self.method = request.method.decode()
        self.target = request.target.decode("latin-1")
        self.path, _, query = self.target.partition("?")
        self.query = dict(parse_qsl(query, keep_blank_values=True))
        self.headers = httpx.Headers(request.headers.raw_items(), encoding="latin-1")
        self.entry = wire.received(
            body,
            "request",
            name=self.method,
            target=self.target,
            headers=self.headers.multi_items(),
        )
        self.at_ms = self.entry.at_ms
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
        head = self._head(status, {**fields, **(headers or {})}, body)
        parts = [] if self.method == "HEAD" else manners.pieces(body) if chunked else [body]
        self._send(head, *map(h11.Data, parts), h11.EndOfMessage())
        self.answered.set()

    def start_stream(self, headers: Headers | None = None, status: int = 200) -> None:
        """Begin a chunked body; go on with `write`, then `end` or `wire.drop`."""
        self._send(self._head(status, headers or {}))

    def write(self, chunk: bytes) -> None:
        self.wire.sent(chunk, "chunk", on=self.entry)
        self._send(h11.Data(chunk))

    def end(self) -> None:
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
                self._send(self._head(200, promised, b'{"'), h11.Data(b'{"'))
                self.wire.drop()
            case Fault.OVERLOAD:
                self.respond(429, {"error": "too_many_requests"})
            case Fault.SERVER_ERROR:
                self.respond(503, {"error": "temporarily_unavailable"})
            case _:
                raise ValueError(f"what {fault} means depends on the protocol")

    def accept_websocket(self) -> WebSocket:
        handshake = H11Handshake(ConnectionType.SERVER)
        try:
            handshake.initiate_upgrade_connection(list(self._request.headers), self._request.target)
        except RemoteProtocolError as error:
            raise Violation(f"not a WebSocket handshake: {error}") from None
        self.wire.sent("", "response", status=101, on=self.entry)
        self.wire.write(handshake.send(events.AcceptConnection()))
        assert handshake.connection is not None
        handshake.connection.receive_data(self._http.trailing_data[0])
        self.socket = WebSocket(self.wire, handshake.connection, self.entry)
        self.answered.set()
        return self.socket

    def _head(self, status: int, headers: Headers, body: bytes = b"") -> h11.Response:
        fields = list(headers.items())
        self.wire.sent(body, "response", status=status, headers=fields, on=self.entry)
        return h11.Response(status_code=status, headers=fields)

    def _send(self, *parts: h11.Event) -> None:
        if not self.wire.closed:
            self.wire.write(b"".join(self._http.send(part) or b"" for part in parts))
