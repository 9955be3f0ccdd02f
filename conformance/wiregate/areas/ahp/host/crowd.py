"""Clients that come, go and write in any order, against a model of what each one follows."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import TypeVar
from uuid import uuid4

from hypothesis import strategies as st

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.host import reading
from wiregate.areas.ahp.host.audience import ONLY, SNAPSHOT, AudienceScene
from wiregate.areas.ahp.host.caller import Caller
from wiregate.areas.ahp.host.turns import ECHO, ORDER, REPLAY, announced
from wiregate.engine.errors import CannotRun
from wiregate.live.cases import case
from wiregate.live.sampled import sampled
from wiregate.live.scene import blaming
from wiregate_ref.ahp.protocol import ROOT, Json

T = TypeVar("T")

ANNOUNCES = "ahp-host.announces"
RULES = (ONLY, ECHO, ORDER, REPLAY, SNAPSHOT, ANNOUNCES, "ahp-host.reconnect")
MOST_RACING_ACTIONS = 12


@dataclass
class Member:
    caller: Caller
    follows: dict[str, float] = field(default_factory=dict)  # Each is owed after that serverSeq.
    replayed: list[Json] = field(default_factory=list)
    judged: int = 0  # How many of the caller's envelopes.
    rule: str = ECHO  # What a missing action breaks.


def _counted(envelopes: list[Json], channel: str, since: float = -1) -> list[Json]:
    """Without rejections, which may go to their sender alone, and what a host may merge."""
    return [
        each
        for each in envelopes
        if each["channel"] == channel and each["serverSeq"] > since
        if "rejectionReason" not in each
        if "origin" in each or each["action"]["type"] == "chat/turnsLoaded"
    ]


class CrowdScene(AudienceScene):
    """Two members, whose ids differ only in letter case, beside the owner, who follows it all."""

    async def setup(self) -> None:
        await super().setup()
        self.channels = {"root": ROOT, "session": self.session, "other": self.other}
        if await self.has_history():
            self.channels["chat"] = await self.chat()
        self.members = [Member(self.viewer), Member(await self.connect(self.viewer.id.upper()))]
        self._snapshots: list[Json] = []
        for member in self.members:
            result = await member.caller.initialize(initialSubscriptions=[*self.channels.values()])
            member.follows = {each["resource"]: each["fromSeq"] for each in result["snapshots"]}

    async def amid_actions(self, request: Awaitable[T]) -> T:
        """The owner keeps writing until the answer comes, so that any gap before it loses one."""
        asking = asyncio.ensure_future(request)
        try:
            await asyncio.sleep(0)  # The request goes first.
            for _ in range(MOST_RACING_ACTIONS):
                if not asking.done():
                    await self.rename()
            return await asking
        finally:
            asking.cancel()

    def take(self, member: Member, snapshots: list[Json], wanted: list[str], rule: str) -> None:
        self.equal(sorted(each["resource"] for each in snapshots), sorted(wanted), "list", rule)
        for snapshot in snapshots:
            self.check(snapshot["fromSeq"] >= self.since, "fromSeq is not current", rule)
            member.follows[snapshot["resource"]] = snapshot["fromSeq"]
        self._snapshots += snapshots

    async def walk(self, steps: list[tuple[int, str]]) -> None:
        for who, move in steps:
            self.journal.note(f"member {who + 1}: {move}")
            await MOVES[move](self, self.members[who])
            await self._each_has_its_due()

    async def _each_has_its_due(self) -> None:
        if chat := self.channels.get("chat"):
            await self.owner.request("fetchTurns", chat)  # A chat's action that starts no model.
        await self.rename(self.other)
        self.since = (await self.rename())["serverSeq"]
        for member in self.members:
            await self._has_its_due(member)
        while self._snapshots:
            self.expect_current(self._snapshots.pop(), ORDER)

    async def _has_its_due(self, member: Member) -> None:
        def got(channel: str) -> list[Json]:
            news = [*member.replayed, *member.caller.envelopes()[member.judged :]]
            return _counted(news, channel, member.follows.get(channel, -1))

        def owed(channel: str) -> list[Json]:
            return _counted(self.owner.envelopes(), channel, member.follows[channel])

        def has_the_last(channel: str) -> bool:
            return got(channel)[-1:] == owed(channel)[-1:]

        followed = [uri for uri in member.follows if uri != ROOT]
        for uri in followed:
            await self.until(partial(has_the_last, uri), "an action", rule=member.rule)
        await member.caller.request("ping")
        for uri in followed:
            self.equal(got(uri), owed(uri), "actions for a subscriber", member.rule)
            member.follows[uri] = max([member.follows[uri], *(e["serverSeq"] for e in got(uri))])
        for uri in set(self.channels.values()) - set(member.follows):
            self.check(not got(uri), "an action reached one who is not subscribed", ONLY)
        member.replayed, member.judged = [], len(member.caller.envelopes())


async def _follow(name: str, host: CrowdScene, member: Member) -> None:
    if uri := host.channels.get(name):
        with blaming(SNAPSHOT):
            asked = member.caller.result("subscribe", uri, "subscribe-result")
            host.take(member, [(await host.amid_actions(asked))["snapshot"]], [uri], SNAPSHOT)
        member.rule = ORDER


async def _leave(name: str, host: CrowdScene, member: Member) -> None:
    if uri := host.channels.get(name):
        member.caller.notify("unsubscribe", uri)
        await member.caller.barrier()
        member.follows.pop(uri, None)
        member.judged, member.rule = len(member.caller.envelopes()), SNAPSHOT


async def _write(host: CrowdScene, member: Member) -> None:
    """Also where it is not subscribed, which a host may refuse, and must not take for joining."""
    member.rule = ECHO
    for uri in (host.other, host.session):
        origin = member.caller.dispatch(uri, samples.titled(f"wiregate {uuid4().hex[:6]}"))
        if uri in member.follows:
            with blaming(ECHO):
                echo = await member.caller.envelope(origin)
            host.check("rejectionReason" not in echo, "a valid action was rejected", ECHO)
    await member.caller.barrier()


async def _blunder(host: CrowdScene, member: Member) -> None:
    """Calls that fail, or name a channel that only looks like one it follows, change nothing."""
    for uri in (f"{host.session}0", host.session[:-1]):
        member.caller.notify("unsubscribe", uri)
        await member.caller.request("subscribe", uri)
    await member.caller.request("x-wiregate/ask", host.session)


async def _pass_by(host: CrowdScene, member: Member) -> None:
    """A third session comes and goes. Each root subscriber hears what the owner does."""
    await host.owner.result("disposeSession", uri := await host.create())
    await host.owner.barrier()
    for method in ("root/sessionAdded", "root/sessionRemoved"):
        for each in host.members:
            if ROOT in each.follows and announced(host.owner, method, uri):
                told = partial(announced, each.caller, method, uri)
                await host.until(told, method, rule=ANNOUNCES)


async def _start_over(names: tuple[str, ...], host: CrowdScene, member: Member) -> None:
    """The same `clientId` initializes afresh: it counts from 0, and has only what it lists."""
    member.caller.socket.close()
    wanted = [host.channels[name] for name in names if name in host.channels]
    for gone in ([f"ahp-session:/{uuid4()}"], []):  # A host may refuse a list with such a one.
        member.caller = await host.connect(member.caller.id)
        offer = member.caller.offer([await host.version()], initialSubscriptions=gone + wanted)
        if "error" not in (response := await host.amid_actions(offer)):
            break
    host.check("result" in response, "a client that had left could not initialize", SNAPSHOT)
    member.caller.expect_shape("initialize-result", response["result"])
    member.caller.numbers, member.follows, member.judged, member.rule = count(0), {}, 0, SNAPSHOT
    host.take(member, response["result"]["snapshots"], wanted, SNAPSHOT)


async def _come_back(kept: slice, host: CrowdScene, member: Member) -> None:
    """It lost the echoes of its last actions, and lists some of its channels."""
    await _write(host, member)
    member.caller.socket.wire.drop()
    wanted = [uri for uri in host.channels.values() if uri in member.follows][kept]
    if chat := host.channels.get("chat"):
        await host.owner.request("fetchTurns", chat)
    with blaming("ahp-host.reconnect"):
        back = reading.come_back(host, member.caller, host.since, wanted)
        member.caller, result = await host.amid_actions(back)
    member.follows = dict.fromkeys(wanted, float(host.since))
    member.judged, member.rule = 0, REPLAY
    if result["type"] == "replay":
        host.equal(result["missing"], [], "missing channels", "ahp-host.reconnect")
        member.replayed = result["actions"]
    else:
        host.take(member, result["snapshots"], wanted, REPLAY)


Move = Callable[[CrowdScene, Member], Awaitable[None]]
NAMES = ("root", "session", "other", "chat")
ARRIVALS: dict[str, Move] = {
    "starts-over": partial(_start_over, NAMES),
    "starts-over-with-less": partial(_start_over, ("chat",)),
    "comes-back": partial(_come_back, slice(None)),
    "comes-back-with-less": partial(_come_back, slice(2, None)),
    "comes-back-with-nothing": partial(_come_back, slice(0)),
}
MOVES: dict[str, Move] = {
    "writes": _write,
    "blunders": _blunder,
    "sees-a-session-pass": _pass_by,
    **{f"follows-{name}": partial(_follow, name) for name in NAMES},
    **{f"leaves-{name}": partial(_leave, name) for name in NAMES},
    **ARRIVALS,
}
TOUR = (
    *("writes", "sees-a-session-pass", "follows-session", "blunders", "leaves-session", "writes"),
    *("follows-session", "leaves-chat", "leaves-root", "comes-back"),
)


@case(*RULES, each={name: name for name in ARRIVALS})
async def member_that(host: CrowdScene, arrival: str) -> None:
    """However a client came, each later move changes what it gets, and no more than that."""
    await host.walk([(0, move) for move in ("writes", arrival, *TOUR)])


@sampled(
    *RULES,
    values=lambda large: st.lists(
        st.tuples(st.integers(0, 1), st.sampled_from(list(MOVES))),
        min_size=1,
        max_size=40 if large else 12,
    ),
    examples=4,
)
async def crowd(host: CrowdScene, steps: list[tuple[int, str]]) -> None:
    """Two clients subscribe, write, leave, start over and come back, in any order."""
    if not all(who in (0, 1) and move in MOVES for who, move in steps):
        raise CannotRun("the saved input is not a list of members and their moves")
    await host.walk(steps)
