"""A scripted app server. It gets a client through start-up, and leaves the rest to the case."""

from collections.abc import Callable
from typing import Any

from wiregate.engine.link import JsonObject
from wiregate.live.exchange import Exchange
from wiregate.live.journal import Inbox
from wiregate.live.peer import Peer
from wiregate.live.rpc import Call, RpcEnd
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


class Sent(Call):
    """A request from the client."""

    def __init__(self, link: "Link", message: JsonObject) -> None:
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


class Link:
    """One WebSocket of the client's."""

    def __init__(self, handshake: Exchange) -> None:
        self.handshake = handshake
        self.socket = handshake.accept_websocket({"set-cookie": "affinity=1; Path=/"})
        self.rpc = RpcEnd(self.socket, versioned=False)
        self.ready = False  # The client has said that start-up is over.
        self._ended_by_server = False

    @property
    def hung_up(self) -> bool:
        return self.socket.closed and not self._ended_by_server

    def end(self, how: str = "drop", reason: str = "", code: int = 1001) -> None:
        """`how` is `close`, with a closing handshake, `drop` or `reset`."""
        self._ended_by_server = not self.hung_up
        if how == "close":
            self.socket.close(code, reason)
        else:
            getattr(self.socket.wire, how)()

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
        self.links: list[Link] = []
        self.sent: list[Sent] = []
        self.on_request: Callable[[Sent], None] = lambda _sent: None  # Once the client is ready.
        peer.route("*", "*", self._request)

    @property
    def link(self) -> Link:
        return self.links[-1]

    @property
    def open_links(self) -> list[Link]:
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

    def accept(self, handshake: Exchange) -> None:
        if not handshake.wire.closed:
            link = Link(handshake)
            link.rpc.on_call = lambda call: self._receive(link, call)
            self.links.append(link)

    def _request(self, request: Exchange) -> None:
        if not request.wire.writer.is_closing():
            self.callers.append(request.wire.writer.get_extra_info("peername"))
        if "upgrade" not in request.headers:
            return self.peer.unrouted.put(request)
        self.handshakes.append(request)
        return (self._held.put if "handshake" in self._hold else self.accept)(request)

    def _receive(self, link: Link, call: Call) -> None:
        if "id" not in call.message:
            return
        self.sent.append(sent := Sent(link, call.message))
        if link.ready:
            self.on_request(sent)
        elif _STAGES.get(sent.method) in self._hold:
            self._held.put(sent)
        elif sent.marker is None:
            sent.answer()
