"""Clients that come, go and write in any order."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count
from typing import TypeVar
from uuid import uuid4

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.host import reading
from wiregate.areas.ahp.host.caller import Caller
from wiregate.areas.ahp.host.rules import ECHO, SNAPSHOT
from wiregate.areas.ahp.host.scene import AudienceScene
from wiregate.live.scene import blaming
from wiregate.live.values import NAMES
from wiregate_ref.ahp.protocol import ROOT, Json

T = TypeVar("T")

CHANNELS = ("root", "session", "other", "chat")
MOST_RACING_ACTIONS = 12
ODD_TITLES = (f" e\u0301\t{'  '.join(NAMES)}\r\n{'long ' * 1000}", "", "Same", "Same", "same", " ")


class CrowdScene(AudienceScene):
    """Two members, whose ids differ only in letter case, beside the owner, who follows it all."""

    async def setup(self) -> None:
        await super().setup()
        self.channels = {"root": ROOT, "session": self.session, "other": self.other}
        if await self.has_history():
            self.channels["chat"] = await self.chat()
        name = f"Wiregate é:{uuid4()}{'-x' * 40}"
        self.members = [await self.connect(name), await self.connect(name.upper())]
        for member in self.members:
            await member.initialize(*[*self.channels.values()] * 2)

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

    async def act_everywhere(self) -> None:
        if chat := self.channels.get("chat"):
            await self.owner.request("fetchTurns", chat)  # A chat's action that starts no model.
        self.owner.dispatch(self.other, samples.titled(f"wiregate {self.ledger.tick()}"))
        await self.rename()

    async def walk(self, steps: list[tuple[int, str]]) -> None:
        for who, move in steps:
            self.journal.note(f"member {who + 1}: {move}")
            self.since = self.ledger.seq
            self.members[who] = await MOVES[move](self, self.members[who]) or self.members[who]
            await self.act_everywhere()
            await self.audit()
        for member in self.members:
            await member.barrier()


async def _follow(name: str, host: CrowdScene, member: Caller) -> None:
    if uri := host.channels.get(name):
        await host.amid_actions(member.subscribe(uri))


async def _leave(name: str, host: CrowdScene, member: Caller) -> None:
    if uri := host.channels.get(name):
        member.notify("unsubscribe", uri)
        await member.barrier()
        await member.request("fetchTurns", uri)  # Reading is not subscribing.


async def _dither(host: CrowdScene, member: Caller) -> None:
    """It waits for no answer. Its last word on each channel holds."""
    asked = [member.start("subscribe", uri) for uri in (host.session, host.other)]
    for uri in (host.session, host.session, host.other):
        member.notify("unsubscribe", uri)
    asked += [member.start("subscribe", host.session) for _ in range(2)]
    for request in asked:
        await member.rpc.response(request)
    await member.barrier()


async def _write(host: CrowdScene, member: Caller) -> None:
    """Also where it is not subscribed, which a host may refuse, and must not take for joining.

    It claims the owner's id, and the owner writes at the same time.
    """
    claims = {"clientId": host.owner.id, "origin": {"clientId": host.owner.id, "clientSeq": 0}}
    origins = {}
    for uri, more in ((host.other, claims), (host.session, reading.META)):
        origins[uri] = member.dispatch(uri, samples.titled(f"wiregate {uuid4().hex[:6]}"), **more)
        host.owner.dispatch(host.other, samples.titled("The owner's"))
    for uri in origins.keys() & member.account.channels:
        with blaming(ECHO):
            echo = await member.envelope(origins[uri])
        host.check("rejectionReason" not in echo, "a valid action was rejected", ECHO)
    await member.barrier()


async def _write_oddly(host: CrowdScene, member: Caller) -> None:
    member.numbers = count(next(member.numbers) + 2**40)
    await _write(host, member)
    for title in ODD_TITLES:
        await host.rename(title=title)
        await member.subscribe(host.session)


async def _blunder(host: CrowdScene, member: Caller) -> None:
    """Calls that fail, or name a channel that only looks like one it follows, change nothing."""
    for uri in (f"{host.session}0", host.session[:-1]):
        member.notify("unsubscribe", uri)
        await member.request("subscribe", uri)
    await member.request("x-wiregate/ask", host.session)
    await member.request("fetchTurns", host.channels.get("chat", host.session), cursor="wiregate")
    member.dispatch(host.no_channel(), samples.titled("Nowhere"))
    member.dispatch(host.session, {"type": "x-wiregate/unknown"})
    namesake = await host.connect(member.id)
    await namesake.request("initialize", protocolVersions=[reading.UNSUPPORTED])
    namesake.socket.close()
    await _write(host, member)


async def _greet_again(host: CrowdScene, member: Caller) -> Caller:
    """AHP does not say what a second handshake does. One that is refused does nothing."""
    offer: Json = {"clientId": f"wiregate-{uuid4()}", "initialSubscriptions": [host.other]}
    served = await member.is_served("initialize", **offer)
    if not served:
        await member.is_served("ping")
    if served or member.socket.closed:
        member = await _start_over(CHANNELS, "closes", host, member)
    await _write(host, member)
    return member


async def _see_a_crash(host: CrowdScene, _member: Caller) -> None:
    """One client sends half a character, and one is gone just as an action is due to it."""
    rude, dead = await host.watcher(), await host.watcher()
    await host.watcher()
    rude.dispatch(host.session, samples.titled("Half \ud83d"))
    with blaming("ahp-host.one-response"):
        await rude.is_served("listSessions")
        await host.watcher()  # A host may refuse it. If it applies it, it must have sent it too.
    rude.socket.messages.drain()  # It may be told that this is no JSON.
    dead.start("subscribe", host.other)
    for each in (rude, dead):
        each.socket.wire.reset()


async def _see_a_session_pass(host: CrowdScene, _member: Caller) -> None:
    await host.dispose(await host.create())


def _part(how: str, member: Caller) -> None:
    """A connection that lingers is reset only once its successor has negotiated."""
    if how == "closes":
        member.socket.close()
    elif how == "drops":
        member.socket.wire.drop()


async def _start_over(names: tuple[str, ...], how: str, host: CrowdScene, old: Caller) -> Caller:
    """The same `clientId` initializes afresh: it counts from 0, and has only what it lists."""
    _part(how, old)
    wanted = [host.channels[name] for name in names if name in host.channels]
    for gone in ([host.no_channel()], []):  # A host may refuse a list with such a one.
        member = await host.connect(old.id)
        listed = {"initialSubscriptions": gone + wanted} if wanted else {}
        offer = member.request("initialize", ROOT, **listed)
        if "error" not in (response := await host.amid_actions(offer)):
            break
    host.check("result" in response, "a client that had left could not initialize", SNAPSHOT)
    return await _succeed(host, old, member)


async def _come_back(kept: slice, how: str, host: CrowdScene, old: Caller) -> Caller:
    """It lost the echoes of its last actions, missed more, and lists some of its channels twice."""
    await _write(host, old)
    old.dispatch(host.session, {"type": "session/ready"})  # Only a host sends it.
    await old.barrier()
    wanted = [uri for uri in host.channels.values() if uri in old.account.channels][kept]
    _part(how, old)
    await host.act_everywhere()
    await _see_a_session_pass(host, old)
    member, _ = await host.amid_actions(host.come_back(old, host.since, wanted[::-1] + wanted))
    return await _succeed(host, old, member)


async def _succeed(host: CrowdScene, old: Caller, member: Caller) -> Caller:
    if not old.socket.closed:
        await host.act_everywhere()
        old.socket.wire.reset()
        await host.owner.barrier()
    return member


Move = Callable[[CrowdScene, Caller], Awaitable[Caller | None]]
ARRIVALS: dict[str, Move] = {
    "starts-over": partial(_start_over, CHANNELS, "lingers"),
    "starts-over-with-less": partial(_start_over, ("chat",), "closes"),
    "starts-over-with-nothing": partial(_start_over, (), "lingers"),
    "comes-back": partial(_come_back, slice(None), "drops"),
    "comes-back-with-less": partial(_come_back, slice(2, None), "lingers"),
    "comes-back-with-nothing": partial(_come_back, slice(0), "closes"),
}
MOVES: dict[str, Move] = {
    "writes": _write,
    "writes-oddly": _write_oddly,
    "blunders": _blunder,
    "dithers": _dither,
    "greets-again": _greet_again,
    "sees-a-crash": _see_a_crash,
    "sees-a-session-pass": _see_a_session_pass,
    **{f"follows-{name}": partial(_follow, name) for name in CHANNELS},
    **{f"leaves-{name}": partial(_leave, name) for name in CHANNELS},
    **ARRIVALS,
}
