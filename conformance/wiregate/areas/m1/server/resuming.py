"""Streams that close, die and lag. Every case with a session ends in a resume too."""

import asyncio
import json
from functools import partial

from wiregate.areas.m1.server.rules import RESUME
from wiregate.areas.m1.server.session import AgentSession
from wiregate.areas.m1.server.session_scene import ActionScene
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case
from wiregate_ref.m1.protocol import APPROVED, DENIED, PROPOSED

MISSED, WHILE_LAGGING = 300, 130  # Proposals.
LARGE, LARGE_BYTES = 40, 120_000  # Together, more than the buffers of a socket hold.
LAG_SECONDS = 1  # At most, since a server may hold up its agent until the client reads.
RECONNECTS = 33


@case(RESUME, each={"straight-away": 0, "after-ten-events": 5})
async def missed_events_are_sent(m1: ActionScene, earlier: int) -> None:
    """Decisions and a proposal from while the stream was closed come in order, each time."""
    session = m1.session
    for _ in range(earlier):
        await session.post(await session.approved(), "failed")
    for kept in (1, 1, 4, 9, 10) if earlier else ():  # As if the rest had been lost on the way.
        await session.replay(kept)
    denied = await session.decide(await session.propose(), approved=False)
    waiting = [await session.propose() for _ in range(2)]
    action = await session.propose()
    for other in waiting:
        action = await session.miss(action, partial(session.decide, other, approved=False))
    await session.catch_up(RESUME)
    live, *missed = [(DENIED, each.action_id) in session.log for each in (denied, *waiting)]
    m1.check(all(missed) or not live, f"{DENIED} is sent, but not on a resume")


@case(RESUME)
async def hundreds_of_missed_events(m1: ActionScene) -> None:
    """None is dropped, nor any that is sent while the client lags behind the replay."""
    session, notes = m1.session, list[str | None]()

    async def ask(count: int, size: int = 0) -> None:
        for _ in range(count):
            note = str(len(notes)).ljust(size, ".")
            args = json.dumps(m1.wire.sample_args | {"note": note}).encode()
            noted = session.takes_any_args and await session.ask_for(args)
            if not (noted or await session.ask_for()):
                raise NotCovered("the server declines to have hundreds of actions in one session")
            notes.append(note if noted else None)

    oldest = await session.approved()
    await session.disconnect()
    await ask(LARGE, LARGE_BYTES)
    await ask(MISSED - LARGE)
    unread = await session.open_stream(RESUME)
    asking = asyncio.ensure_future(ask(WHILE_LAGGING))
    m1.cleanup.callback(asking.cancel)
    await asyncio.wait([asking], timeout=LAG_SECONDS)
    session.listen(unread)
    await asking
    for number, note in enumerate(notes):
        await session.expect_event_or_end()
        args = (await session.next_event(PROPOSED, RESUME)).get("args")
        m1.check(not note or note in repr(args), f"proposal {number} is missing or out of order")
    await session.post(oldest)
    await session.wait(0)


@case(RESUME)
async def old_stream_closes_late(m1: ActionScene) -> None:
    """The new stream is served before the server sees the old one close, and after many more."""
    session = m1.session
    action = await session.propose()
    session.stop_reading()
    await session.connect(RESUME)
    await session.ask_to_decide(action, approved=True)
    await session.next_event(APPROVED, RESUME)
    await session.catch_up(RESUME)
    await session.disconnect()
    await m1.keys(session.token)  # A round trip, in which the server sees it.
    await session.catch_up(RESUME)
    for _ in range(RECONNECTS):
        await session.disconnect()
        await session.connect(RESUME)


@case("m1-server.backlog")
async def proposed_before_the_stream_opens(m1: ActionScene) -> None:
    """The waiting proposal comes first."""
    session = await AgentSession.open(m1)
    await session.ask_for()
    await session.connect()
    await session.next_proposal(rule="m1-server.backlog")
