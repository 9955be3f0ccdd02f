"""A scripted app server. It gets a client through start-up, and leaves the rest to the case."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from wsproto.events import CloseConnection

from wiregate.engine.link import JsonObject
from wiregate.engine.schemas import schema_problem
from wiregate.live.exchange import Exchange
from wiregate.live.journal import Inbox
from wiregate.live.monitors import require
from wiregate.live.peer import Peer
from wiregate.live.rpc import RpcCall, RpcEnd
from wiregate.live.websocket import WebSocket
from wiregate_ref.retry import OVERLOADED

OVERLOAD = {"code": OVERLOADED, "message": "Server overloaded; retry later."}
SIGNED_OUT = {"account": None, "requiresOpenaiAuth": True}
PAGE: JsonObject = {"data": [], "nextCursor": None}
NOTIFICATION = {"method": "remoteControl/status/changed", "params": {"status": "disabled"}}

_STAGES = {"initialize": "initialize", "account/read": "account"}
_RESULTS: dict[str, JsonObject] = {
    "initialize": {
        "userAgent": "wiregate/0.159.1",
        "codexHome": "/srv/codex",
        "platformFamily": "unix",
        "platformOs": "linux",
    },
    "account/read": {"account": {"type": "apiKey"}, "requiresOpenaiAuth": True},
}


class Sent(RpcCall):
    """A request from the client."""

    def __init__(self, link: "ClientLink", message: JsonObject) -> None:
        super().__init__(link.rpc, message)
        self.link, self.while_ready = link, link.ready

    @property
    def marker(self) -> object:
        return self.params.get("cursor") if isinstance(self.params, dict) else None

    @property
    def is_probe(self) -> bool:
        return self.while_ready and self.method == "account/read" and self.marker is None

    def answer(self) -> None:
        self.reply(_RESULTS.get(self.method, PAGE))

    def fail(self, code: int = -32600, message: str = "Invalid request", data: Any = None) -> None:
        super().fail(code, message, data)

    def overload(self, **more: Any) -> None:
        self.respond({"error": OVERLOAD | more})


def refuse(request: Exchange, status: int, headers: dict[str, str] | None = None) -> None:
    """The connection may not be used again, and it is left to the client to close it."""
    last = {"content-length": "0", "connection": "close"}
    request.start_stream(last | (headers or {}), status)


class ClientLink:
    """One WebSocket of the client's."""

    def __init__(self, handshake: Exchange, socket: WebSocket) -> None:
        self.handshake, self.socket = handshake, socket
        self.rpc = RpcEnd(self.socket, versioned=False)
        self.ready = False  # The client has said that start-up is over.
        self._ended_by_server = False

    @property
    def hung_up(self) -> bool:
        return self.socket.closed and not self._ended_by_server

    @property
    def last_spoke_ms(self) -> int:
        """When the server last sent a JSON-RPC message, and not mere noise."""
        return next(
            entry.at_ms
            for entry in reversed(self.socket.wire.journal.trace)
            if entry.on is self.socket.upgrade and not entry.by_subject
            if "id" in entry.members or isinstance(entry.members.get("method"), str)
        )

    def end(self, how: str = "drop", reason: str = "", code: int = 1001) -> None:
        """`how` is `close`, `drop`, `reset` or `linger`: a Close frame, with TCP left open."""
        self._ended_by_server = not self.hung_up
        if how == "close":
            self.socket.close(code, reason)
        elif how == "linger":
            self.socket.wire.sent(f"{code} {reason}", "message", name="close")
            self.socket.send_frame(CloseConnection(code, reason))
        else:
            getattr(self.socket.wire, how)()

    def judge_start_up(self, url: str) -> None:
        """Once the client is ready on it, whichever way it came in."""
        handshake, calls = self.handshake, [call for call in self.rpc.calls if "id" in call.message]
        asked, wanted = f"{handshake.headers.get('host')}{handshake.target}", urlsplit(url)
        kept = asked == f"{wanted.netloc}{wanted.path or '/'}"
        if url and "[::ffff" not in url and wanted.netloc == wanted.netloc.lower():
            require(kept, f"it asked for {asked}, and not {url}", "remote-route.authority-kept")
        once = len(handshake.headers.get_list("authorization")) == 1
        require(once, "the handshake has two Authorization headers", "remote-token.header-only")
        methods, rule = [call.method for call in calls[:2]], "remote-startup.sequence"
        require(methods == [*_STAGES], f"it was ready after these requests: {methods}", rule)
        problem = schema_problem("remote/initialize-params", calls[0].params)
        require(not problem, f"initialize has the wrong params: {problem}", rule)

    def notify(self) -> None:
        self.socket.send(NOTIFICATION)

    def request(self, request_id: Any = "from-server") -> None:
        method = "item/commandExecution/requestApproval"
        self.socket.send({"id": request_id, "method": method, "params": {"threadId": "thread"}})

    def stray_reply(self) -> None:
        self.socket.send({"id": 987_654_321, "result": {"stray": True}})


class ScriptedServer:
    """A stage named in `hold` (handshake, initialize, account) waits in `held` for the case."""

    def __init__(self, peer: Peer, hold: set[str], held: Inbox[Any]) -> None:
        self.peer, self._hold, self._held = peer, hold, held
        self.handshakes: list[Exchange] = []
        self.callers: list[object] = []  # The address that each request came from.
        self.links: list[ClientLink] = []
        self.headers = {"set-cookie": "affinity=1; Path=/"}  # Of each 101.
        self.sent: list[Sent] = []
        self.on_request: Callable[[Sent], None] = lambda _sent: None  # Once the client is ready.
        peer.route("*", "*", self._request)

    @property
    def link(self) -> ClientLink:
        return self.links[-1]

    @property
    def open_links(self) -> list[ClientLink]:
        return [link for link in self.links if not link.socket.closed]

    @property
    def probes(self) -> list[Sent]:
        return [sent for sent in self.sent if sent.is_probe]

    def forget(self) -> None:
        """Leave what is over out of every count."""
        self.links = self.open_links
        self.handshakes = [link.handshake for link in self.links]
        for past in (self.sent, self.peer.requests, self.peer.unrouted.all):
            past.clear()

    def url(self, host: str | None = None, path: str = "") -> str:
        return self.peer.url("ws", host) + path

    def accept(self, handshake: Exchange, ping: bytes = b"") -> None:
        if not handshake.wire.closed:
            link = ClientLink(handshake, handshake.accept_websocket(self.headers, ping))
            link.rpc.on_call = lambda call: self._receive(link, call)
            self.links.append(link)

    def _request(self, request: Exchange) -> None:
        if not request.wire.transport.is_closing():
            self.callers.append(request.wire.transport.get_extra_info("peername"))
        if "upgrade" not in request.headers:
            return self.peer.unrouted.put(request)
        self.handshakes.append(request)
        return (self._held.put if "handshake" in self._hold else self.accept)(request)

    def _receive(self, link: ClientLink, call: RpcCall) -> None:
        if "id" not in call.message:
            return
        self.sent.append(sent := Sent(link, call.message))
        if link.ready:
            self.on_request(sent)
        elif _STAGES.get(sent.method) in self._hold:
            self._held.put(sent)
        elif sent.marker is None:
            sent.answer()
