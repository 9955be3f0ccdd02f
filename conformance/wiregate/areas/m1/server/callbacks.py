"""What the server records of an action's outcome. These cases need hooks."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import httpx

from wiregate.areas.m1.server import calls
from wiregate.areas.m1.server.proposals import Proposed
from wiregate.areas.m1.server.rules import CALLBACKS, DECISIONS, ONE_OUTCOME, REJECTIONS, UNAPPROVED
from wiregate.areas.m1.server.session import OUTPUTS, output
from wiregate.areas.m1.server.session_scene import OUTCOMES, ActionScene
from wiregate.live.cases import case
from wiregate.live.values import ABSENT
from wiregate_ref.m1.protocol import REJECTED

STATES = {"succeeded": "succeeded", "failed": "failed", "rejected": REJECTED}
CONFLICTS = {
    "rejection-then-success": (REJECTED, "succeeded"),
    "success-then-failure": ("succeeded", "failed"),
    "failure-then-rejection": ("failed", REJECTED),
}
NO_STATES: tuple[object, ...] = (7, [], "", "no-such-state", None, ABSENT)
OPTIONAL = ("action_id", "exit_code", *OUTPUTS, "reason")
HARD_OUTCOMES: dict[str, list[dict[str, Any]]] = {
    # Nearly 256 KiB, in which a cut by bytes goes through a character.
    "long-output": [
        {"stdout": "€" * 87_000},
        {"stderr": "." + "\U0001f600" * 65_000},
        output("a line that is kept\n" * 815),
    ],
    "odd-characters": [output("\x00\x1b[31m\r\n\u2028\ufffd\ufeff %s {0} $& \\ \\u0 '\" <b>")],
    "half-a-character": [{"stdout": "cut \ud83d", "stderr": "\ude00 cut"}],
    "exit-codes": [{"state": "failed", "exit_code": code} for code in (-9, 0xC0000005)],
    "reasons": [{"state": REJECTED, "reason": each} for each in ("digest", "expiry", "no keys")],
    "optional-members": [
        {"state": state} | dict.fromkeys(OPTIONAL, value)
        for value in (None, ABSENT)
        for state in STATES.values()
    ],
}


async def expect_claims_ignored(m1: ActionScene, action: Proposed, approve: bool = False) -> None:
    """Then the true outcome is recorded."""
    offer = partial(m1.session.offer, action, approved=True)
    taken = min([await offer(state=claimed) for claimed in ("succeeded", "failed")]) < 300
    await m1.session.expect_no_outcome(action, rule=UNAPPROVED)
    if approve:
        await m1.session.decide(action)
    rule = UNAPPROVED if taken and not m1.offers("outcomes") else None
    await m1.session.post(action, "succeeded" if approve else REJECTED, rule)


async def try_every_stage(m1: ActionScene, meanwhile: Callable[[], Awaitable[object]]) -> None:
    """Actions that are waiting, denied, approved and over get callbacks and further decisions."""
    session = m1.session
    done, running, unrun = [await session.approved() for _ in range(3)]
    waiting = [await session.propose() for _ in range(3)]
    denied = [await session.decide(await session.propose(), approved=False) for _ in range(3)]
    await session.post(done)
    await meanwhile()
    await session.offer_decision(running, approved=False)
    await session.post(running)
    for action, reason in ((unrun, "expiry"), (waiting[0], "digest"), (denied[0], "approval")):
        await session.post(action, REJECTED, reason=reason)
        await session.repeat(action, state=REJECTED, reason=reason)
    for _, claimed, late in (waiting, denied):
        await expect_claims_ignored(m1, claimed)
        if not await session.offer_decision(late, approved=True):
            await expect_claims_ignored(m1, late)
    await session.repeat(done)
    for action in (done, waiting[0]):
        await session.offer_decision(action, approved=True)
        await session.offer(action, state="failed")
    await m1.give_time()
    await session.expect_record_unchanged(done, unrun, waiting[0], denied[0])


@case(CALLBACKS, REJECTIONS, needs=OUTCOMES, each=STATES)
async def repeated_callback(m1: ActionScene, state: str) -> None:
    """It is recorded once, whether its copies come together, or after another action's."""
    session = m1.session
    action, other = await session.approved(), await session.approved()
    await session.post(action, state)
    del session.on_record[other]
    copy = calls.on_route(m1.url, "callback", session.token, other, state=state)
    statuses = [each.status_code for each in await m1.race(copy, copy, copy)]
    m1.check(min(statuses) < 300, f"no copy was acknowledged: they got {statuses}")
    m1.check(all(s in range(200, 300) or s == 409 for s in statuses), f"copies got {statuses}")
    await session.repeat(action, state=state)
    await session.expect_state(other, state)


@case(CALLBACKS, REJECTIONS, each=HARD_OUTCOMES)
async def hard_outcome(m1: ActionScene, outcomes: list[dict[str, Any]]) -> None:
    """Each is taken, with the stream closed."""
    if outcomes is HARD_OUTCOMES["optional-members"] and m1.stated.is_own_wire:
        outcomes = [{"state": REJECTED}]  # Which members are optional is the wire's own matter.
    actions = [await m1.session.approved() for _ in outcomes]
    await m1.session.disconnect()
    for action, members in zip(actions, outcomes, strict=True):
        await m1.session.post(action, **members)


@case(CALLBACKS)
async def callback_after_broken_ones(m1: ActionScene) -> None:
    """Neither one that makes no sense, nor one that stalls and is given up, keeps it out."""
    session = m1.session
    for given_up in (False, True):
        action = await session.approved()
        for state in NO_STATES if given_up else ():
            await session.offer(action, state=state)
        call = calls.on_route(m1.url, "callback", session.token, action, state="failed")
        line = await m1.dial.line(m1.url)
        line.wire.write(line.encode(httpx.Request(**call))[:-9])
        await m1.keys(session.token)  # A round trip, in which the server reads it.
        if given_up:
            line.wire.drop()
        await session.post(action, **output())


@case(REJECTIONS, UNAPPROVED, CALLBACKS, DECISIONS, ONE_OUTCOME)
async def outcome_at_every_stage(m1: ActionScene) -> None:
    """A rejection is always taken, a claim only once approved, and no decision undoes either."""
    await try_every_stage(m1, m1.settle)
    await expect_claims_ignored(m1, await m1.session.propose(), approve=True)


@case(ONE_OUTCOME, needs=OUTCOMES, each=CONFLICTS)
async def first_outcome_stands(m1: ActionScene, states: tuple[str, str]) -> None:
    """A second callback that differs changes nothing, whether it comes later or at once."""
    session = m1.session
    action = await session.approved()
    await session.post(action, states[0], **({} if states[0] == REJECTED else {"stdout": "first"}))
    statuses = {}
    for state in (*STATES.values(), states[1]):
        statuses[state] = await session.offer(action, state=state, **output("later"))
        await session.expect_record_unchanged(action)
    for pair in (states, states[::-1]):
        del session.on_record[raced := await session.approved()]
        post = partial(calls.on_route, m1.url, "callback", session.token, raced)
        replies = await m1.race(*(post(state=state) for state in pair))
        await m1.give_time()
        recorded = await m1.settled(partial(session.outcomes, raced), bool)
        m1.equal(len(recorded), 1, "number of outcomes after two at once")
        # A server that refuses a later one has no cause to tell the loser that it was recorded.
        told = [s for s, r in zip(pair, replies, strict=True) if r.status_code in (200, 201, 204)]
        misled = statuses[states[1]] >= 400 and set(told) - {recorded[0]["state"]}
        m1.check(not misled, f"{' and '.join(told)} got through, and only one is on record")


@case(ONE_OUTCOME, needs=OUTCOMES)
async def callback_for_another_action(m1: ActionScene) -> None:
    """One action's outcome on another's route is recorded for neither."""
    first, second = await m1.session.approved(), await m1.session.approved()
    for state in STATES.values():
        for named in (second.action_id, calls.like(first.action_id)):
            await m1.session.offer(first, action_id=named, state=state)
    await m1.session.expect_no_outcome(first, second)
    await m1.session.post(first)
