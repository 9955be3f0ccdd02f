"""Proposals, decisions, resuming and rotation. These cases need hooks."""

import asyncio
from typing import Any

from wiregate.areas.m1.samples import HARD_ARGS
from wiregate.areas.m1.server.listener import DECISIONS, PROPOSAL
from wiregate.areas.m1.server.monitors import SECRETS
from wiregate.areas.m1.server.session import RESUME, ROTATION, Session
from wiregate.areas.m1.server.session_scene import ROTATE, SessionScene
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case
from wiregate_ref.m1.protocol import APPROVED, PROPOSED

# Each is a member to add to the sample args.
AMBIGUOUS_ARGS = {
    "big-integer": b'"n": 9007199254740993',
    "big-integer-in-an-array": b'"n": [{"m": [-9007199254740993]}]',
    "lone-surrogate": rb'"s": "\ud800"',
    "lone-surrogate-in-a-name": rb'"o": {"\udc00": 1}',
    "overflow": b'"n": 1e400',
}
MANY_MISSED = 130  # Actions, of two events each.


@case(PROPOSAL, each=HARD_ARGS | {"like-a-secret": {"note": "password=hunter2\n\ndata: x"}})
async def digest_verifies(m1: SessionScene, args: dict[str, Any]) -> None:
    """A client accepts the proposal, with the args that were asked for."""
    await m1.session.propose(args)


@case(PROPOSAL, DECISIONS, SECRETS)
async def same_command_twice(m1: SessionScene) -> None:
    """Each proposal has ids and a decision of its own, even if they are made at once."""
    await m1.session.post(await m1.session.approved())
    await asyncio.gather(*(m1.session.ask_for() for _ in range(3)))
    actions = [await m1.session.next_proposal() for _ in range(3)]
    await m1.session.decide(actions[1])
    await m1.session.propose()


@case("m1-server.ambiguous-args", each=AMBIGUOUS_ARGS)
async def ambiguous_args(m1: SessionScene, member: bytes) -> None:
    """The server refuses, or sends what a strict client accepts; then it proposes as usual."""
    await m1.session.propose_ambiguous(member)
    await m1.session.propose()


@case(DECISIONS, "m1-server.denial-event", each={"approval": True, "denial": False})
async def decision(m1: SessionScene, approved: bool) -> None:
    """Of three waiting actions only the decided one gets an event, then and on a resume."""
    session = m1.session
    _, action, last = [await session.propose() for _ in range(3)]
    await session.decide(action, approved)
    await session.decide(last)
    await session.disconnect()
    session.last_event_id = session.events.all[-3 - approved].id
    await session.connect(RESUME)
    await session.propose()
    if (action.action_id in session.denied) == approved:
        rule = DECISIONS if approved else "m1-server.denial-event"
        m1.warn(
            rule, f"ACTION_DENIED {'came' if approved else 'did not come'} for {action.action_id}"
        )


@case(RESUME, each={"straight-away": 0, "after-ten-events": 5})
async def missed_events_are_sent(m1: SessionScene, earlier: int) -> None:
    """A decision and a proposal from while the stream was closed come in order, each time."""
    session = m1.session
    for _ in range(earlier):
        await session.approved()
    action = await session.propose()
    for _ in range(2):
        await session.disconnect()
        await session.ask_to_decide(action, approved=True)
        await session.ask_for()
        await session.connect(RESUME)
        await session.next_approval(action, RESUME)
        action = await session.next_proposal(rule=RESUME)


@case(RESUME)
async def events_lost_on_the_way(m1: SessionScene) -> None:
    """Events that the server wrote to a dead connection come again, across ids 9 and 10."""
    session = m1.session
    for _ in range(6):
        await session.approved()
    had = session.events.all[-12:]
    for kept in (1, 8, 10):  # Never backwards, since an id acknowledges what came before it.
        await session.disconnect()
        session.rewind(had[kept], had[kept + 1 :])
        await session.connect(RESUME)
        for lost in had[kept + 1 :]:
            fields = await session.next_event(lost.kind, RESUME)
            m1.equal(fields.get("action_id"), lost.fields.get("action_id"), "action, on a resume")
            if lost.kind == PROPOSED:
                await session.verify(fields)


@case(RESUME)
async def missed_denials_are_sent(m1: SessionScene) -> None:
    """A server that sends denials also sends one that was lost, and one from between streams."""
    session = m1.session
    lost, missed = [await session.propose() for _ in range(2)]
    had = session.last_event_id
    await session.decide(lost, approved=False)
    await session.propose()
    if lost.action_id not in session.denied:
        raise NotCovered("the server sends no ACTION_DENIED")
    await session.disconnect()
    await session.decide(missed, approved=False)
    session.lose_denial(lost.action_id)
    session.last_event_id = had
    await session.connect(RESUME)
    await session.propose()
    for action in (lost, missed):
        m1.check(action.action_id in session.denied, f"no ACTION_DENIED for {action.action_id}")


@case(RESUME)
async def hundreds_of_missed_events(m1: SessionScene) -> None:
    """None is dropped, and one that is sent during the replay follows it."""
    session = m1.session

    async def ask() -> None:
        if not await session.ask_for():
            raise NotCovered("the server declines to have hundreds of actions in one session")

    for _ in range(MANY_MISSED):
        await ask()
    actions = [await session.next_proposal(fetch_keys=False) for _ in range(MANY_MISSED)]
    await session.disconnect()
    for action in actions:
        await session.ask_to_decide(action, approved=True)
        await ask()
    await asyncio.gather(session.connect(RESUME), ask())
    for action in actions:
        await session.next_approval(action, RESUME)
        await session.next_event(PROPOSED, RESUME)
    await session.decide(await session.next_proposal(rule=RESUME))
    await session.post(actions[0])


@case(RESUME)
async def old_stream_closes_late(m1: SessionScene) -> None:
    """The new stream is served before the server sees the old one close, and after."""
    session = m1.session
    action = await session.propose()
    session.stop_reading()
    await session.connect(RESUME)
    await session.ask_to_decide(action, approved=True)
    await session.next_event(APPROVED, RESUME)
    await session.disconnect()
    await m1.keys(session.token)  # A round trip, in which the server sees it.
    await session.ask_for()
    await session.next_proposal(rule=RESUME)


@case("m1-server.backlog")
async def proposed_before_the_stream_opens(m1: SessionScene) -> None:
    """The waiting proposal comes first."""
    session = await Session.open(m1)
    await session.ask_for()
    await session.connect()
    await session.next_proposal(rule="m1-server.backlog")


@case(ROTATION, "m1-server.rotation-depth", needs=ROTATE, part="live-rotation")
async def keys_overlap(m1: SessionScene) -> None:
    """Through three rotations, a queued action's key stays, and each new proposal verifies."""
    session = m1.session
    await session.approved()
    for _ in range(3):
        keys = await session.check_keys()
        await asyncio.gather(session.ask_for(), session.rotate())
        await session.next_proposal()
        await session.propose()
        if await session.check_keys() == keys:
            m1.warn("m1-server.retirement", "rotating listed no new key")


@case("exchange.refresh")
async def refreshed_token_keeps_its_tenant(m1: SessionScene) -> None:
    """It opens the stream of a session from before the refresh, and posts its callbacks."""
    action = await m1.session.approved()
    await m1.session.disconnect()
    m1.session.token = (await m1.refreshed(await m1.refreshed(await m1.login()))).access_token
    await m1.session.connect("exchange.refresh")
    await m1.session.post(action)
