"""An agent host for any scene. It behaves well until a case tells it otherwise.

host = await ScriptedHost.start(scene)
host.publish(scene.folder)                  # A registry entry under that user-data folder.
session, chat = host.add_session("Title")   # Then edit host.states[chat] as you like.
host.hold("dispatchAction")                 # Such calls now wait for the case:
call = await host.take("dispatchAction")
host.echo(call, rejection="No")             # Or host.serve(call), call.reply(), call.fail().
host.emit(chat, samples.delta("t1", "text"))
host.calls("subscribe")                     # Everything that came, held or not.
"""

import os
import sys
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qs
from uuid import uuid4

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.monitors import subscribed_by
from wiregate.areas.ahp.registry.records import entries_in, write
from wiregate.engine.machine import socket_folder
from wiregate.live import rpc
from wiregate.live.exchange import Exchange
from wiregate.live.journal import Inbox
from wiregate.live.scene import Scene
from wiregate.live.values import CURSORS
from wiregate.live.websocket import WebSocket
from wiregate_ref.ahp.connection import MALFORMED
from wiregate_ref.ahp.protocol import BASELINES, ROOT, VERSION, Code, Json, negotiate
from wiregate_ref.ahp.reducer import reduce
from wiregate_ref.ahp.registry import PIPE_PREFIX, Endpoint, Entry


class HostCall(rpc.RpcCall):
    end: "ClientEnd"

    @property
    def client(self) -> "ClientEnd":
        return self.end

    @property
    def params(self) -> Json:
        params = self.message.get("params")
        return params if isinstance(params, dict) else {}

    @property
    def channel(self) -> str:
        return str(self.params.get("channel"))

    @property
    def action(self) -> Json:
        action = self.params.get("action")
        return action if isinstance(action, dict) else {}

    @property
    def origin(self) -> Json:
        """That of its echo."""
        return {"clientId": self.client.id, "clientSeq": self.params.get("clientSeq")}


class ClientEnd(rpc.RpcEnd):
    """One connection from the client under test."""

    call_type = HostCall
    calls: list[Any]

    def __init__(self, host: "ScriptedHost", socket: WebSocket) -> None:
        super().__init__(socket, host.receive)
        self.host = host
        self.id: Any = None
        self.subscribed: set[str] = set()
        self.cursors: dict[str, list[str]] = {}  # The sessions that are still to be listed.

    def send(self, members: Json) -> None:
        super().send(self.host.garnish(members))


LOSSES = ("drop", "reset", "truncate", "close", "goodbye")


class ScriptedHost:
    def __init__(self, scene: Scene, name: str, caller: str) -> None:
        self._scene = scene
        self.peer = scene.new_peer(name, caller=caller)
        self.peer.route("*", "*", self.upgrade)
        self.id = f"{name}-{uuid4().hex[:8]}"  # Its `instanceId`.
        self.token = scene.secret()
        self.endpoint = Endpoint()
        self.accepting = True  # If not, an upgrade gets 503.
        self.clients: list[ClientEnd] = []
        self.handlers: dict[
            str, Callable[[HostCall], object]
        ] = {}  # In place of `serve`, by method.
        self.held: Inbox[HostCall] = Inbox(scene.journal)
        self.sessions: dict[str, Json] = {}  # The summaries that `listSessions` gives.
        agent = {"provider": samples.PROVIDER, "displayName": "Copilot", "description": ""}
        self.states: dict[str, Json] = {ROOT: {"agents": [agent | {"models": []}]}}
        self.resources: dict[str, str] = {}  # What `resourceRead` gives, by URI.
        self.older: dict[str, Json] = {}  # The action that `fetchTurns` gives, by cursor.
        self.page_size = 1000
        self.seq = 3
        self.garnish: Callable[[Json], Json] = lambda message: message  # Edits all that is sent.
        self.most_channels = 0  # That one connection has held at once, besides the root.
        self._drafts: dict[str, str] = {}  # A draft's chat, to its session.

    @classmethod
    async def start(
        cls, scene: Scene, name: str = "host", local: bool = False, caller: str = "client"
    ) -> Self:
        """On loopback TCP; with `local`, on a Unix socket or, on Windows, a named pipe."""
        host = cls(scene, name, caller)
        if local:
            folder = PIPE_PREFIX
            if sys.platform != "win32":
                folder = f"{scene.cleanup.enter_context(socket_folder())}/"
            host.endpoint = Endpoint(f"{folder}{host.id}.sock")
            await host.peer.listen_local(str(host.endpoint.path))
        else:
            await host.peer.listen()
            host.endpoint = Endpoint(None, host.peer.host, host.peer.port)
        return host

    def publish(self, user_data_dir: Path, **changes: Any) -> Path:
        """Write its registry entry, with `changes` to the JSON members, and return the file."""
        entry = Entry("editor", os.getpid(), self.id, self.endpoint, self.token, VERSION)
        return write(entries_in(user_data_dir), entry.to_json() | changes)

    def add_session(self, title: str = "A session", **members: Any) -> tuple[str, str]:
        """List a ready session with one empty chat, unannounced. Returns both URIs."""
        session = f"ahp-session:/{uuid4()}"
        self.sessions[session] = samples.summary(session, title, **members)
        return session, self._add_states(session, title, "ready")

    def announce(self, session: str) -> None:
        self.notify("root/sessionAdded", summary=self.sessions[session])

    def rename(self, session: str, title: str | None = None) -> None:
        summary = self.sessions[session]
        summary["title"] = summary["title"] + "'" if title is None else title
        for changes in ({"title": summary["title"]}, {"status": 33}):
            self.notify("root/sessionSummaryChanged", session=session, changes=changes)

    def unlist(self, session: str) -> None:
        self.sessions.pop(session, None)
        self.notify("root/sessionRemoved", session=session)

    @property
    def open_clients(self) -> list[ClientEnd]:
        return [client for client in self.clients if not client.socket.closed]

    def hang_up(self, how: str) -> None:
        """On every connection, in one of the `LOSSES`."""
        for socket in (client.socket for client in self.open_clients):
            if how == "truncate":  # The start of a 256-byte text frame.
                socket.wire.write(b'\x81\x7e\x01\x00{"jsonrpc"')
            elif how in ("close", "goodbye"):
                socket.close(*(1011, f"Failed for {self.token}") if how == "close" else (1000, ""))
        for wire in self.peer.connections:
            if not wire.closed:
                wire.reset() if how == "reset" else wire.drop()

    def calls(self, method: str | None = None) -> list[HostCall]:
        every = (call for client in self.clients for call in client.calls)
        return [call for call in every if method in (None, call.method)]

    def subscribes(self) -> list[str]:
        """The channels, besides the root, for which it was ever asked."""
        return [channel for call in self.calls() for channel in subscribed_by(call.message)]

    def hold(self, method: str, only: Callable[[HostCall], object] = lambda _call: True) -> None:
        self.handlers[method] = lambda call: (self.held.put if only(call) else self.serve)(call)

    async def take(self, method: str, last: bool = False) -> HostCall:
        """With `last`, later calls are served as usual."""
        call = await self.held.take(f"the client to send {method}", lambda c: c.method == method)
        if last:
            del self.handlers[method]
        return call

    def let_go(self, method: str) -> None:
        """All that is held is served, in order, and so are later calls."""
        del self.handlers[method]
        for call in self.held.drain():
            self.serve(call)

    def notify(self, method: str, channel: str = ROOT, **params: Any) -> None:
        """To the channel's subscribers."""
        for client in self.open_clients:
            if channel in client.subscribed:
                client.notify(method, {"channel": channel, **params})

    async def ask(self, request_id: Any, method: str, **params: Any) -> Json:
        """Send a request on the newest connection, and return the client's response."""
        return await self.clients[-1].ask(method, {"channel": ROOT, **params}, request_id)

    def emit(self, channel: str, action: Json, **envelope: Any) -> None:
        """Apply an action and send it. `envelope` may set `origin` or `rejectionReason`."""
        self.seq += 1
        if "rejectionReason" not in envelope and channel in self.states:
            reduce(self.states[channel], deepcopy(action))
        self.notify("action", channel, **{"action": action, "serverSeq": self.seq} | envelope)

    def echo(self, call: HostCall, rejection: str | None = None) -> None:
        verdict = {} if rejection is None else {"rejectionReason": rejection}
        self.emit(call.channel, call.action, origin=call.origin, **verdict)
        starts = call.action.get("type") == "chat/turnStarted" and rejection is None
        if starts and (session := self._drafts.pop(call.channel, None)):
            self.sessions[session] = samples.summary(session, "")
            self.announce(session)
            self.emit(session, {"type": "session/ready"})

    def snapshot(self, channel: str) -> Json:
        return {"resource": channel, "state": self.states[channel], "fromSeq": self.seq}

    def welcome(self, call: HostCall) -> Json:
        """The result of a successful `initialize`."""
        wanted = [
            uri for uri in call.params.get("initialSubscriptions") or () if uri in self.states
        ]
        call.client.subscribed.update(wanted)
        snapshots = [self.snapshot(uri) for uri in wanted]
        version = negotiate(call.params["protocolVersions"])
        return {"protocolVersion": version, "serverSeq": self.seq, "snapshots": snapshots}

    def serve(self, call: HostCall) -> None:
        """Answer as a good host would."""
        match call.method:
            case "initialize" if not negotiate(call.params["protocolVersions"]):
                call.fail(Code.UNSUPPORTED_VERSION, "No", {"supportedVersions": [*BASELINES]})
            case "initialize":
                call.reply(self.welcome(call))
            case "ping":
                call.reply(None)
            case "subscribe" if call.channel in self.states:
                call.client.subscribed.add(call.channel)
                self.most_channels = max(self.most_channels, len(call.client.subscribed - {ROOT}))
                call.reply({"snapshot": self.snapshot(call.channel)})
            case "unsubscribe":
                call.client.subscribed.discard(call.channel)
            case "listSessions":
                self._list(call)
            case "dispatchAction":
                self.echo(call)
            case "createSession":
                self._drafts[self._add_states(call.channel, "", "creating")] = call.channel
                call.reply(None)
            case "fetchTurns":
                page = self.older[call.params["cursor"]] if self.older else samples.turns_loaded()
                self.emit(call.channel, page)
                call.reply({})
            case "resourceRead" if call.params.get("uri") in self.resources:
                call.reply({"data": self.resources[call.params["uri"]], "encoding": "utf-8"})
            case _:
                missing = {"subscribe": Code.SESSION_NOT_FOUND}
                missing |= dict.fromkeys(("reconnect", "resourceRead"), Code.NOT_FOUND)
                call.fail(missing.get(call.method, Code.METHOD_NOT_FOUND))

    def _add_states(self, session: str, title: str, lifecycle: str) -> str:
        chat = f"ahp-chat://default/C{uuid4().hex[:8]}"  # As in VS Code: opaque, in mixed case.
        self.states[session] = samples.session_state(title, [chat], lifecycle)
        self.states[chat] = samples.chat_summary(chat) | {"turns": []}
        return chat

    def _list(self, call: HostCall) -> None:
        """A cursor is good on its own connection only, and is one that tempts a rewrite."""
        cursors, cursor = call.client.cursors, call.params.get("cursor")
        if cursor is not None and cursor not in cursors:
            return call.fail(Code.INVALID_PARAMS, "Unknown cursor")
        left = [
            uri
            for uri in (self.sessions if cursor is None else cursors[cursor])
            if uri in self.sessions
        ]
        page: Json = {"items": [self.sessions[uri] for uri in left[: self.page_size]]}
        if rest := left[self.page_size :]:
            page["nextCursor"] = self._scene.pick(CURSORS)
            cursors[page["nextCursor"]] = rest
        return call.reply(page)

    def upgrade(self, exchange: Exchange) -> None:
        if parse_qs(exchange.target.partition("?")[2]).get("tkn") != [self.token]:
            return exchange.respond(403, b"Forbidden")
        if not self.accepting:
            return exchange.respond(503, b"Unavailable")
        return self.clients.append(ClientEnd(self, exchange.accept_websocket()))

    def receive(self, call: Any) -> None:
        if call.method == "initialize":
            call.client.id = call.params.get("clientId")
        try:
            self.handlers.get(call.method, self.serve)(call)
        except MALFORMED:
            call.fail(Code.INVALID_PARAMS, "Invalid params")
