"""A client under test, facing scripted hosts that it finds in a real registry."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar
from uuid import uuid4

from wiregate.areas.ahp.scripted_host import Call, ScriptedHost
from wiregate.engine.errors import Unsupported, Violation
from wiregate.engine.link import Reply
from wiregate.live.instance import Call as Op
from wiregate.live.instance import Instance
from wiregate.live.scene import Scene
from wiregate.live.websocket import WebSocket
from wiregate_ref.ahp.connection import MALFORMED
from wiregate_ref.ahp.protocol import ROOT, Json

T = TypeVar("T")


def ops(*methods: str) -> tuple[str, ...]:
    return tuple(f"ahp-client.{method}" for method in methods)


@dataclass(frozen=True)
class Chat:
    host: ScriptedHost
    session: str
    uri: str

    @property
    def state(self) -> Json:
        """The host's own."""
        return self.host.states[self.uri]

    @property
    def target(self) -> Json:
        return {"host": self.host.id, "session": self.session, "chat": self.uri}

    def emit(self, action: Json, **envelope: Any) -> None:
        self.host.emit(self.uri, action, **envelope)


def outline(state: Json) -> Json:
    """The part of a chat's state on which every correct reducer agrees."""
    try:
        active = state.get("activeTurn") or {"id": None, "responseParts": []}
        parts = [part for part in active["responseParts"] if part["kind"] == "markdown"]
        return {
            "turns": [turn["id"] for turn in state["turns"]],
            "active": active["id"],
            "text": "".join(part["content"] for part in parts),
        }
    except MALFORMED:
        raise Violation("the state that the client exposes is not a chat's") from None


class ClientScene(Scene):
    """It starts with one published host, one chat on it, and a client that is not active yet."""

    needs = ops("open", "refresh", "catalogue")

    async def setup(self) -> None:
        self.user_data = self.folder
        self.storage = self.user_data / "User" / "globalStorage" / "client"
        self.private = f"private-{uuid4().hex}"  # It is in every title.
        self.hosts: list[ScriptedHost] = []
        self.clients: list[Instance] = []
        self.started: list[tuple[str, Op]] = []
        self.ever_selected = {ROOT}
        self._numbers = count(1)
        self.host = await self.add_host()
        self.chat = self.add_chat()
        await self.restart()

    async def add_host(self, local: bool = False, **changes: Any) -> ScriptedHost:
        name = f"host{len(self.hosts) + 1}" if self.hosts else "host"
        host = await ScriptedHost.start(self, name, local)
        host.publish(self.user_data, **changes)
        self.hosts.append(host)
        return host

    def add_chat(self, host: ScriptedHost | None = None) -> Chat:
        host = host or self.host
        return Chat(host, *host.add_session(f"{self.private} {next(self._numbers)}"))

    async def restart(self) -> None:
        """Quit the client, if there is one, and make another with no policy."""
        if self.clients:
            await self.close(self.client)
        self.client: Instance = await self.open(
            "ahp-client",
            user_data_dir=str(self.user_data),
            global_storage=str(self.storage),
            direct={
                "id": self.host.id,
                "url": f"{self.host.peer.url('ws')}/?tkn={self.host.token}",
            },
        )
        self.clients.append(self.client)
        self.policy: Json = {"selections": {}, "inspector": {}}
        self._active = False

    def declared(self, bound: str) -> int:
        if bound not in self.client.opened:
            raise Unsupported(f"the result of ahp-client.open must declare {bound}")
        return int(self.client.opened[bound])

    def start(self, method: str, **params: Any) -> Op:
        self.started.append((method, self.client.start(method, **params)))
        return self.started[-1][1]

    async def ask(self, method: str, **params: Any) -> Reply:
        return await self.start(method, **params).wait()

    async def must(self, method: str, **params: Any) -> Json:
        reply = await self.ask(method, **params)
        if reply.ok is None:
            raise Violation(f"{method} was refused ({reply.reason or 'no reason given'})")
        return reply.ok

    def sockets(self) -> list[WebSocket]:
        return [client.socket for host in self.hosts for client in host.clients]

    async def expect(
        self, look: Callable[[], Awaitable[T]], expected: T, what: str, rule: str | None = None
    ) -> None:
        self.equal(await self.settled(look, lambda seen: seen == expected), expected, what, rule)

    async def refresh(self) -> None:
        self._active = True
        await self.ask("refresh")

    async def activate(self) -> None:
        if not self._active:
            await self.refresh()

    async def catalogue(self) -> dict[str, dict[str, str]]:
        """By host, the title of each session."""
        hosts = (await self.must("catalogue"))["hosts"]
        for host in hosts:
            uris = [session["resource"] for session in host["sessions"]]
            self.check(len(set(uris)) == len(uris), "the catalogue lists a session twice")
        return {h["id"]: {s["resource"]: s["title"] for s in h["sessions"]} for h in hosts}

    def listing(self, *hosts: ScriptedHost) -> dict[str, dict[str, str]]:
        """The catalogue of a client that is up to date with these hosts."""
        return {h.id: {uri: s["title"] for uri, s in h.sessions.items()} for h in hosts}

    async def expect_listed(self, *hosts: ScriptedHost, rule: str | None = None) -> None:
        await self.expect(self.catalogue, self.listing(*hosts), "catalogue", rule)

    def select(self, chat: Chat) -> None:
        """Script the owner's choice of a chat and its session, and their readiness."""
        parent = {"host": chat.host.id, "session": chat.session}
        for uri, scope in ((chat.session, parent), (chat.uri, chat.target)):
            selections = self.policy["selections"]
            selections.setdefault(uri, {"scope": scope, "revision": next(self._numbers)})
            self.policy.setdefault("inspector", {})[uri] = {"state": "native"}
            self.ever_selected.add(uri)

    async def install_policy(self) -> None:
        if self.client.offers("policy"):
            await self.client.call("policy", **self.policy)

    def start_subscribe(self, request: Json) -> tuple[str, Op]:
        lease = f"lease{next(self._numbers)}"
        return lease, self.start("subscribe", lease=lease, request=request)

    async def prepare(self, chat: Chat) -> None:
        """All that a lease on `chat` needs."""
        await self.activate()
        self.select(chat)
        await self.install_policy()

    async def lease(self, chat: Chat | None = None) -> str:
        await self.prepare(chat or self.chat)
        lease, subscribing = self.start_subscribe((chat or self.chat).target)
        reply = await subscribing.wait()
        self.check(reply.ok is not None, f"a selected, ready chat was refused ({reply.reason})")
        return lease

    async def view(self, lease: str) -> Json | None:
        """The outline of a lease's chat, or None if the client refuses to show it."""
        reply = await self.ask("state", lease=lease)
        return None if reply.ok is None else outline(reply.ok["state"])

    async def expect_view(
        self, lease: str, turns: list[str], active: str | None = None, text: str = ""
    ) -> None:
        expected: Json | None = {"turns": turns, "active": active, "text": text}
        await self.expect(lambda: self.view(lease), expected, "state")

    async def dispatch(self, method: str, lease: str) -> tuple[Op, Call]:
        """Begin `send` or `cancel`. Returns the op, and the action, which the host now holds."""
        self.host.hold("dispatchAction")
        text = {"text": f"Prompt {next(self._numbers)}"} if method == "send" else {}
        op = self.start(method, lease=lease, **text)
        await self.until(lambda: self.host.held.untaken or op.reply, "a dispatchAction")
        refused = op.reply and op.reply.ok is None and not self.host.held.untaken
        self.check(not refused, f"{method} was refused, and nothing was sent")
        call = await self.host.take("dispatchAction")
        self.equal(call.channel, self.chat.uri, "channel of the action")
        if text:
            self.check(json.dumps(text["text"]) in json.dumps(call.action), "the text was not sent")
        return op, call

    async def still_waiting(self, op: Op) -> bool:
        await self.settle()
        await self.must("catalogue")  # A reply that was due comes before this one.
        return op.reply is None

    async def expect_closed(self, socket: WebSocket, rule: str) -> None:
        await socket.wait_closed("the client to close the connection", rule)

    async def go_down(self, host: ScriptedHost, reset: bool = False) -> None:
        """The host hangs up and admits nobody, until `host.accepting` is set again."""
        host.accepting = False
        for wire in host.peer.connections:
            if not wire.closed:
                wire.reset() if reset else wire.drop()
        catalogue = await self.settled(self.catalogue, lambda seen: host.id not in seen)
        self.check(host.id not in catalogue, "a host that hung up is in use", "ahp.lost-host")

    def subscribes(self) -> list[str]:
        """The channels, besides the root, for which any host was ever asked."""
        asked: list[Any] = []
        for call in (call for host in self.hosts for call in host.calls()):
            more = call.params.get("initialSubscriptions") or call.params.get("subscriptions")
            asked += [call.channel] if call.method == "subscribe" else []
            asked += more if isinstance(more, list) else []
        return [str(channel) for channel in asked if channel != ROOT]
