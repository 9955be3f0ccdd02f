"""The host's side of JSON-RPC: frames in, messages out through each peer. No I/O."""

from collections.abc import Callable
from typing import Any, TypeVar
from uuid import uuid4

from wiregate_ref.ahp.host.sessions import PROVIDER, Peer, Sessions
from wiregate_ref.ahp.protocol import BASELINES, Code, Json, negotiate
from wiregate_ref.clock import Clock
from wiregate_ref.wire import rpc
from wiregate_ref.wire.rpc import RpcError

T = TypeVar("T")

PAGE_SIZE = 100
KEPT_CLIENTS = 1000
BEFORE_HANDSHAKE = ("initialize", "reconnect", "ping")


def _param(params: Json, name: str, kind: type[T], default: T | None = None) -> T:
    value = params.get(name, default)
    if not isinstance(value, kind) or isinstance(value, bool):
        raise RpcError(Code.INVALID_PARAMS, f"{name} is missing or of the wrong type")
    return value


def _strings(params: Json, name: str, default: list[str] | None = None) -> list[str]:
    values = _param(params, name, list, default)
    if not all(isinstance(value, str) for value in values):
        raise RpcError(Code.INVALID_PARAMS, f"{name} must hold strings")
    return values


class Host:
    """It starts with three empty sessions, so that a client has something to list."""

    def __init__(self, clock: Clock) -> None:
        self.sessions = Sessions(clock)
        self._clients: dict[str, None] = {}  # Those that may reconnect, oldest first.
        self._requests: dict[str, Callable[[Peer, Json], Any]] = {
            "initialize": self._initialize,
            "reconnect": self._reconnect,
            "ping": lambda _peer, _params: None,
            "subscribe": self._subscribe,
            "listSessions": self._list,
            "createSession": self._create,
            "disposeSession": self._dispose,
            "fetchTurns": self._fetch_turns,
        }
        self._notifications = {"unsubscribe": self._unsubscribe, "dispatchAction": self._dispatch}
        for number in (1, 2, 3):
            self.sessions.create(f"ahp-session:/{uuid4()}", f"Example {number}")

    def receive(self, peer: Peer, frame: str | bytes) -> None:
        try:
            call = rpc.parse(frame)
        except RpcError as error:
            return peer.send(rpc.to_json(error.reply(None)))
        if isinstance(call, rpc.Reply):
            return None
        if reply := rpc.respond(call, lambda _method, _params: self._call(peer, call)):
            peer.send(rpc.to_json(reply))
            if reply.members.get("error", {}).get("code") == Code.UNSUPPORTED_VERSION:
                peer.close()
        return None

    def _call(self, peer: Peer, call: rpc.Request | rpc.Notification) -> Any:
        method, asks = call.method, isinstance(call, rpc.Request)
        handler = (self._requests if asks else self._notifications).get(method)
        if handler is None:
            raise RpcError(Code.METHOD_NOT_FOUND, "Method not found")
        if peer.client_id is None and method not in BEFORE_HANDSHAKE:
            raise RpcError(Code.INVALID_REQUEST, "Send initialize first")
        if peer.client_id is not None and method in ("initialize", "reconnect"):
            raise RpcError(Code.INVALID_REQUEST, "This connection is already initialized")
        return handler(peer, call.params if isinstance(call.params, dict) else {})

    def _join(self, peer: Peer, client_id: str, channels: list[str]) -> list[str]:
        """Returns the channels that exist."""
        peer.client_id = client_id
        existing = [uri for uri in dict.fromkeys(channels) if uri in self.sessions.states]
        peer.subscribed.update(existing)
        return existing

    def _initialize(self, peer: Peer, params: Json) -> Json:
        offered, client_id = _strings(params, "protocolVersions"), _param(params, "clientId", str)
        if (version := negotiate(offered)) is None:
            data = {"supportedVersions": [*BASELINES]}
            raise RpcError(Code.UNSUPPORTED_VERSION, "No offered version is supported", data)
        channels = self._join(peer, client_id, _strings(params, "initialSubscriptions", []))
        self._clients[client_id] = None
        if len(self._clients) > KEPT_CLIENTS:
            del self._clients[next(iter(self._clients))]
        snapshots = [self.sessions.snapshot(channel) for channel in channels]
        return {"protocolVersion": version, "serverSeq": self.sessions.seq, "snapshots": snapshots}

    def _reconnect(self, peer: Peer, params: Json) -> Json:
        client_id, seen = _param(params, "clientId", str), _param(params, "lastSeenServerSeq", int)
        wanted = _strings(params, "subscriptions")
        if client_id not in self._clients:
            raise RpcError(Code.NOT_FOUND, "Unknown client")
        kept = self._join(peer, client_id, wanted)
        reused = any(self.sessions.may_be_reused(uri, seen) for uri in kept)
        if reused or seen < self.sessions.seq - len(self.sessions.recent):
            return {"type": "snapshot", "snapshots": [self.sessions.snapshot(uri) for uri in kept]}
        missed = [envelope for envelope in self.sessions.recent if envelope["serverSeq"] > seen]
        return {
            "type": "replay",
            "actions": [envelope for envelope in missed if envelope["channel"] in kept],
            "missing": [channel for channel in wanted if channel not in kept],
        }

    def _channel(self, params: Json) -> str:
        channel = _param(params, "channel", str)
        if channel not in self.sessions.states:
            raise RpcError(Code.SESSION_NOT_FOUND, "No such channel")
        return channel

    def _subscribe(self, peer: Peer, params: Json) -> Json:
        channel = self._channel(params)
        peer.subscribed.add(channel)
        return {"snapshot": self.sessions.snapshot(channel)}

    def _unsubscribe(self, peer: Peer, params: Json) -> None:
        peer.subscribed.discard(_param(params, "channel", str))

    def _list(self, _peer: Peer, params: Json) -> Json:
        """A cursor is the URI of the next session, so a new session does not shift a page."""
        uris = list(reversed(self.sessions.summaries))
        if "cursor" in params and params["cursor"] not in uris:
            raise RpcError(Code.INVALID_PARAMS, "Unknown cursor")
        start = uris.index(params["cursor"]) if "cursor" in params else 0
        end = start + max(1, min(_param(params, "limit", int, PAGE_SIZE), PAGE_SIZE))
        more = {"nextCursor": uris[end]} if end < len(uris) else {}
        return {"items": [self.sessions.summaries[uri] for uri in uris[start:end]], **more}

    def _create(self, _peer: Peer, params: Json) -> None:
        uri = _param(params, "channel", str)
        if uri in self.sessions.states:
            raise RpcError(Code.SESSION_EXISTS, "That session exists")
        if params.get("provider", PROVIDER) != PROVIDER:
            raise RpcError(Code.PROVIDER_NOT_FOUND, "No such provider")
        self.sessions.create(uri)

    def _dispose(self, _peer: Peer, params: Json) -> None:
        if self._channel(params) not in self.sessions.summaries:
            raise RpcError(Code.SESSION_NOT_FOUND, "That is not a session")
        self.sessions.dispose(params["channel"])

    def _fetch_turns(self, _peer: Peer, params: Json) -> Json:
        channel = self._channel(params)
        if "cursor" in params or "turns" not in self.sessions.states[channel]:
            raise RpcError(Code.INVALID_PARAMS, "A snapshot here holds every turn")
        self.sessions.publish(channel, {"type": "chat/turnsLoaded", "turns": []})
        return {}

    def _dispatch(self, peer: Peer, params: Json) -> None:
        origin = {"clientId": peer.client_id, "clientSeq": _param(params, "clientSeq", int)}
        action = _param(params, "action", dict)
        _param(action, "type", str)
        self.sessions.dispatch(_param(params, "channel", str), action, origin)
