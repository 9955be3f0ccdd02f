"""A client under test, facing scripted hosts that it finds in a real registry."""

import json
from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import Any
from uuid import uuid4

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.chat import Chat, details, outline
from wiregate.areas.ahp.monitors import ClientWire
from wiregate.areas.ahp.scripted_host import HostCall, ScriptedHost
from wiregate.engine.errors import CannotRun, Unsupported, Violation
from wiregate.engine.link import Reply
from wiregate.live.instance import Call as Op
from wiregate.live.instance import Instance
from wiregate.live.monitors import Monitor
from wiregate.live.scene import Scene, arranges
from wiregate.live.values import COUNTS
from wiregate.live.websocket import WebSocket
from wiregate_ref.ahp.protocol import BASELINES, Json, negotiate

LOST, NOTICED = "ahp.lost-host", "ahp.loss-noticed"


def ops(*methods: str) -> tuple[str, ...]:
    return tuple(f"ahp-client.{method}" for method in methods)


def outcomes(actions: list[Op]) -> Counter[str]:
    """What the client has reported of these `send` and `cancel` ops."""
    replies = (op.reply for op in actions if op.reply)
    return Counter(
        "accepted" if r.ok is not None else "uncertain" if r.reason == "uncertain" else "refused"
        for r in replies
    )


class AhpClientScene(Scene):
    """It starts with one published host, one chat on it, and a client that is not active yet."""

    needs = ops("open", "refresh", "catalogue")

    async def setup(self) -> None:
        self.user_data = self.folder
        self.storage = self.user_data / "User" / "globalStorage" / "client"
        self.private = f"P{uuid4().hex[:13]}"  # It is in every title.
        self.hosts: list[ScriptedHost] = []
        self._numbers, self._revisions = count(1), count(0)
        self.host = await self.add_host()
        self.chat = self.add_chat()
        await self.restart()

    async def add_host(
        self, local: bool = False, name: str = "", token_end: str = "", **changes: Any
    ) -> ScriptedHost:
        name = name or (f"host{len(self.hosts) + 1}" if self.hosts else "host")
        host = await ScriptedHost.start(self, name, local)
        host.token = self.secret(host.token + token_end)
        host.seq = self.pick(COUNTS)
        self.equip(host)
        host.publish(self.user_data, **changes)
        self.hosts.append(host)
        return host

    def equip(self, host: ScriptedHost) -> None:
        host.handlers["initialize"] = self.welcome

    def monitors(self) -> Sequence[Monitor]:
        return (ClientWire(),)

    def welcome(self, call: HostCall) -> None:
        offer = call.params["protocolVersions"]
        if isinstance(offer, list) and offer and not negotiate(offer):
            ours = " and ".join(f"^{version}" for version in BASELINES)
            why = f"the client offers {json.dumps(offer)[:100]}, and wiregate speaks {ours}"
            self.journal.abort(CannotRun(f"no AHP version in common: {why}"))
        call.client.host.serve(call)

    def add_chat(self, host: ScriptedHost | None = None) -> Chat:
        host = host or self.host
        return Chat(host, *host.add_session(f"{self.private} {next(self._numbers)}"))

    def add_sibling(self, **envelope: Any) -> Chat:
        """Another chat in the session of `chat`."""
        sibling = Chat(self.host, self.chat.session, f"{self.chat.uri}{next(self._numbers)}")
        self.host.states[sibling.uri] = samples.chat_summary(sibling.uri) | {"turns": []}
        sibling.emit(samples.chat_added(sibling.uri), **envelope)
        return sibling

    async def restart(self) -> None:
        """Quit the client, if there is one, and make another with no policy."""
        if self.clock.instances:
            await self.close(self.client)
        folders = {"user_data_dir": str(self.user_data), "global_storage": str(self.storage)}
        direct = {"id": self.host.id, "url": f"{self.host.peer.url('ws')}/?tkn={self.host.token}"}
        self.client: Instance = await self.open("ahp-client", direct=direct, **folders)
        self.policy: Json = {"selections": {}, "inspector": {}}
        self.active = False

    def declared(self, bound: str) -> int:
        if bound not in self.client.opened:
            raise Unsupported(f"the result of ahp-client.open must declare {bound}")
        return int(self.client.opened[bound])

    def start(self, method: str, **params: Any) -> Op:
        return self.client.start(method, **params)

    async def ask(self, method: str, **params: Any) -> Reply:
        await self.catch_up()
        return await self.start(method, **params).wait()

    async def must(self, method: str, **params: Any) -> Json:
        reply = await self.ask(method, **params)
        if reply.ok is None:
            raise Violation(f"{method} was refused ({reply.reason or 'no reason given'})")
        return reply.ok

    def sockets(self) -> list[WebSocket]:
        return [client.socket for host in self.hosts for client in host.clients]

    async def refresh(self) -> None:
        self.active = True
        await self.ask("refresh")

    async def activate(self) -> None:
        if not self.active:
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

    async def refresh_shows(self, *hosts: ScriptedHost, rule: str | None = None) -> None:
        await self.refresh()
        await self.expect_listed(*hosts, rule=rule)

    async def stall_listing(self, later_page: bool = False) -> tuple[Op, HostCall]:
        """Begin a refresh. Returns it, and the one `listSessions` that the host now holds."""
        self.host.held.drain()
        self.host.hold("listSessions", lambda call: "cursor" in call.params or not later_page)
        return self.start("refresh"), await self.host.take("listSessions", last=True)

    def select(self, chat: Chat) -> None:
        """Script the owner's choice of a chat and its session, and their readiness."""
        for uri, scope in ((chat.session, chat.parent), (chat.uri, chat.target)):
            old = self.policy["selections"].get(uri, {})
            if old != {"scope": scope, "revision": old.get("revision")}:  # Else it is left alone.
                self.policy["selections"][uri] = {"scope": scope, "revision": next(self._revisions)}
            self.policy.setdefault("inspector", {})[uri] = {"state": "native"}

    async def install_policy(self) -> None:
        await self.catch_up()
        if self.client.offers("policy"):
            await self.client.call("policy", **self.policy)

    def start_subscribe(self, request: Json) -> tuple[str, Op]:
        lease = f"lease{next(self._numbers)}"
        return lease, self.start("subscribe", lease=lease, request=request)

    @arranges
    async def prepare(self, chat: Chat) -> None:
        """All that a lease on `chat` needs."""
        await self.activate()
        self.select(chat)
        await self.install_policy()

    async def lease(self, chat: Chat | None = None) -> str:
        await self.prepare(chat or self.chat)
        return await self.granted((chat or self.chat).target)

    async def granted(self, request: Json) -> str:
        lease, subscribing = self.start_subscribe(request)
        reply = await subscribing.wait()
        self.check(reply.ok is not None, f"a selected, ready target was refused ({reply.reason})")
        return lease

    async def view(self, lease: str) -> Json | None:
        """The outline of a lease's chat, or None if the client refuses to show it."""
        reply = await self.ask("state", lease=lease)
        return None if reply.ok is None else outline(reply.ok["state"])

    async def expect_mirror(self, lease: str, chat: Chat, rule: str | None = None) -> None:
        """The lease shows the host's own state, down to each detail that it shows at all."""
        shown: Json = {}

        async def look() -> Json | None:
            nonlocal shown
            reply = await self.ask("state", lease=lease)
            shown = reply.ok["state"] if reply.ok else {}
            return None if reply.ok is None else outline(shown, answers=True)

        await self.expect(look, outline(chat.state, answers=True), "state", rule)
        theirs, ours = details(shown), details(chat.state)
        for name in (name for name in theirs if theirs[name] is not None):
            self.equal(theirs[name], ours[name], name, "ahp.actions-applied")

    def prompt(self) -> str:
        return f'{self.private} prompt {next(self._numbers)} "é\U0001f600"\n\\'

    async def works(self, use: str, lease: str) -> bool:
        text = {"text": self.prompt()} if use == "send" else {}
        return (await self.ask(use, lease=lease, **text)).ok is not None

    async def dispatch(
        self, method: str, lease: str, chat: Chat | None = None
    ) -> tuple[Op, HostCall]:
        """Begin `send` or `cancel`. Returns the op, and the action, which the host now holds."""
        chat = chat or self.chat
        await self.catch_up()
        chat.host.hold("dispatchAction")
        text = {"text": self.prompt()} if method == "send" else {}
        op = self.start(method, lease=lease, **text)
        await self.until(lambda: chat.host.held.untaken or op.reply, "a dispatchAction")
        refused = op.reply and op.reply.ok is None and not chat.host.held.untaken
        self.check(not refused, f"{method} was refused, and nothing was sent")
        call = await chat.host.take("dispatchAction")
        self.equal(call.channel, chat.uri, "channel of the action")
        if text:
            self.check(json.dumps(text["text"]) in json.dumps(call.action), "the text was not sent")
        return op, call

    async def give_a_moment(self) -> None:
        """`give_time`, for a small part of the shortest wait that the client has declared."""
        waits = (ms for name, ms in self.client.opened.items() if name.endswith("_timeout_ms"))
        await self.give_time(min([4000, *waits]) // 8)

    async def still_waiting(self, op: Op) -> bool:
        await self.give_a_moment()
        await self.must("catalogue")  # A reply that was due comes before this one.
        return op.reply is None

    async def expect_closed(self, socket: WebSocket, rule: str) -> None:
        await socket.wait_closed("the client to close the connection", rule)

    async def go_down(self, host: ScriptedHost, how: str = "drop") -> None:
        """The host hangs up and admits nobody, until `host.accepting` is set again."""
        host.accepting = False
        host.hang_up(how)
        catalogue = await self.settled(self.catalogue, lambda seen: host.id not in seen)
        if host.id in catalogue:
            self.warn(NOTICED, "a host that hung up is shown as in use")

    async def come_back(self, host: ScriptedHost) -> None:
        """As after a restart: it counts from nothing again."""
        host.accepting, host.seq = True, 0
        host.held.drain()
        await self.refresh()

    def subscribes(self) -> list[str]:
        """The channels, besides the root, for which any host was ever asked."""
        return [channel for host in self.hosts for channel in host.subscribes()]
