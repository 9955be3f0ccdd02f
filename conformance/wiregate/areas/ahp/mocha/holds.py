"""Each point at which the client waits, in a scene with busy neighbours."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from copy import deepcopy
from functools import partial

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.client_scene import ops
from wiregate.areas.ahp.mocha.dispatch import TurnScene
from wiregate.areas.ahp.mocha.revocation import REVOKED
from wiregate.areas.ahp.scripted_host import HostCall
from wiregate.live.exchange import Exchange
from wiregate.live.holds import Hold
from wiregate.live.instance import Call as Op
from wiregate.live.scene import arranging

BOTH = "ahp-mocha.both-checks-first"
CHECKS, SNAPSHOTS = ("session-check", "chat-check"), ("session-snapshot", "chat-snapshot")
ECHOES, PAGES = ("turn-echo", "cancel-echo"), ("first-page", "last-page")


class BusyScene(TurnScene):
    """Beside `chat`, turns are running in leased chats on the same host and on a second one.

    The second host also lists `chat`, under the same URIs, and nobody has selected it there.
    """

    needs = (*TurnScene.needs, *ops("history"))
    method: str  # Of the op that is held.
    op: Op

    async def setup(self) -> None:
        await super().setup()
        self.twin = await self.add_host()
        self.twin.states |= deepcopy(self.host.states)
        self.twin.sessions[self.chat.session] = samples.summary(self.chat.session, self.private)
        self.spare = self.add_chat()
        neighbours = [self.add_chat(), self.add_chat(self.twin)]
        for chat in (self.chat, self.spare, *neighbours):
            chat.run_turn(self.transcript)
            chat.state["turnsNextCursor"] = "older"
        self.neighbours = {await self.lease(chat): chat for chat in neighbours}
        self.whole = ""  # A lease on the session of `chat`, if it has one.
        self.upgrades_when_closed = 0
        self.begin()

    def begin(self) -> None:
        self.held: HostCall | None = None  # What the host owes it, until that is answered.
        self.own_lease = ""
        self.spoiled: set[str] = set()  # Why the call may not succeed, such as "void".
        self.others: list[tuple[str, Op]] = []  # Further leases on `chat`.
        self.passing: list[tuple[str, Op]] = []  # Leases that are closed as soon as they can be.
        self.doomed: list[Op] = []  # Requests for leases that must be refused.
        self.rejected: list[Op] = []  # Actions of the neighbours.
        self.reading: list[Op] = []  # Their calls for history.
        self.subscribes_when_void = 0

    def subscribes_to_chat(self) -> int:
        return sum(uri in (self.chat.session, self.chat.uri) for uri in self.subscribes())

    def answer(self, answer: Callable[[HostCall], object]) -> None:
        held, self.held = self.held, None
        if held:
            answer(held)


@asynccontextmanager
async def _inspecting(on_chat: bool, ahp: BusyScene) -> AsyncIterator[None]:
    uri = ahp.chat.uri if on_chat else ahp.chat.session
    with arranging():
        await ahp.prepare(ahp.chat)
        before = ahp.subscribes()
        ahp.own_lease, op = await ahp.stall_check(uri)
    ahp.method, ahp.op = "subscribe", op
    ahp.check(await ahp.still_waiting(op), "subscribe ended during a check", BOTH)
    ahp.equal(ahp.subscribes(), before, "subscriptions during a check", BOTH)
    yield
    ahp.policy["inspector"][uri] = {"state": "native"}
    await ahp.ask("policy", **ahp.policy)  # A client that was closed may refuse.


@asynccontextmanager
async def _hydrating(on_chat: bool, ahp: BusyScene) -> AsyncIterator[None]:
    """The host has taken the snapshot, and what happens next overtakes it."""
    uri = ahp.chat.uri if on_chat else ahp.chat.session
    with arranging():
        await ahp.prepare(ahp.chat)
        ahp.own_lease, op, ahp.held = await ahp.stall_snapshot(uri)
    ahp.method, ahp.op = "subscribe", op
    ahp.held.client.subscribed.add(uri)
    ahp.chat.emit(samples.delta("t1", "covered"))
    snapshot = deepcopy(ahp.host.snapshot(uri))
    yield
    early = any(op.reply and op.reply.ok is not None for _, op in ahp.others)
    ahp.check(not early, "a lease was granted with no snapshot", "ahp-mocha.ordered-hydration")
    ahp.answer(lambda call: call.reply({"snapshot": snapshot}))
    ahp.chat.emit(samples.delta("t1", "next"))
    ahp.host.let_go("subscribe")  # A host answers in order.


@asynccontextmanager
async def _fetching(ahp: BusyScene) -> AsyncIterator[None]:
    with arranging():
        ahp.own_lease = await ahp.lease()
        ahp.host.hold("fetchTurns")
        ahp.method, ahp.op = "history", ahp.start("history", lease=ahp.own_lease)
        ahp.held = await ahp.host.take("fetchTurns", last=True)
    yield
    void = "void" in ahp.spoiled
    if ahp.held:
        ahp.chat.emit(samples.turns_loaded("t0", cursor="last" if void else None))
    ahp.answer(lambda call: call.reply({}))
    await ahp.give_a_moment()
    asked_on = any(call.params.get("cursor") == "last" for call in ahp.host.calls("fetchTurns"))
    ahp.check(not asked_on, "a void lease asked for another page", REVOKED)


@asynccontextmanager
async def _awaiting_echo(method: str, ahp: BusyScene) -> AsyncIterator[None]:
    if method == "send":
        del ahp.chat.state["activeTurn"]
    with arranging():
        ahp.own_lease = await ahp.lease()
        op, ahp.held = await ahp.dispatch(method, ahp.own_lease)
    ahp.method, ahp.op = method, op
    yield
    if not ahp.spoiled:
        ahp.check(op.reply is None, f"{method} ended before its echo", "ahp.echo-accepts")
    ahp.answer(ahp.host.echo)


@asynccontextmanager
async def _listing(page_number: int, ahp: BusyScene) -> AsyncIterator[None]:
    """Of two pages, this one was made before what happens next, and comes after it."""
    *first, last = (dict(summary) for summary in ahp.host.sessions.values())
    pages = [{"items": first, "nextCursor": "rest"}, {"items": [last]}]
    ahp.host.hold("listSessions")
    with arranging():
        ahp.method, ahp.op = "refresh", ahp.start("refresh")
        for page in pages[:page_number]:
            (await ahp.host.take("listSessions")).reply(page)
        ahp.held = await ahp.host.take("listSessions", last=True)
    ahp.held.client.cursors["rest"] = [last["resource"]]
    yield
    ahp.answer(lambda call: call.reply(pages[page_number]))


@asynccontextmanager
async def _upgrading(ahp: BusyScene) -> AsyncIterator[None]:
    late, held = await ahp.add_host(), list[Exchange]()
    late.peer.route("*", "*", held.append)
    with arranging():
        ahp.method, ahp.op = "refresh", ahp.start("refresh")
        await ahp.until(lambda: held, "an upgrade")
    late.peer.route("*", "*", late.upgrade)
    yield
    for exchange in held:
        if not exchange.wire.closed:
            late.upgrade(exchange)


@asynccontextmanager
async def _greeting(ahp: BusyScene) -> AsyncIterator[None]:
    late = await ahp.add_host()
    late.hold("initialize")
    with arranging():
        ahp.method, ahp.op = "refresh", ahp.start("refresh")
        held = await late.take("initialize", last=True)
    yield
    late.serve(held)


@asynccontextmanager
async def _beside_a_sibling(hold: Hold, ahp: BusyScene) -> AsyncIterator[None]:
    """That hold, while other leases have the chat's session."""
    with arranging():
        sibling = ahp.add_sibling()
        sibling.run_turn()
        ahp.neighbours[await ahp.lease(sibling)] = sibling
        ahp.whole = await ahp.granted(sibling.parent)
    async with hold(ahp):
        yield


SUBSCRIBING: dict[str, Hold] = {
    "session-check": partial(_inspecting, False),
    "chat-check": partial(_inspecting, True),
    "session-snapshot": partial(_hydrating, False),
    "chat-snapshot": partial(_hydrating, True),
}
HOLDS: dict[str, Hold] = SUBSCRIBING | {
    **{f"sibling-{name}": partial(_beside_a_sibling, SUBSCRIBING[name]) for name in CHECKS},
    "sibling-snapshot": partial(_beside_a_sibling, SUBSCRIBING["chat-snapshot"]),
    "history-page": _fetching,
    "turn-echo": partial(_awaiting_echo, "send"),
    "cancel-echo": partial(_awaiting_echo, "cancel"),
    "first-page": partial(_listing, 0),
    "last-page": partial(_listing, 1),
    "upgrade": _upgrading,
    "handshake": _greeting,
}
