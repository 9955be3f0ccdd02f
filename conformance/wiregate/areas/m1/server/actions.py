"""Proposals, decisions and rotation. These cases need hooks."""

import asyncio
import json
from typing import Any

from wiregate.areas.m1.samples import HARD_ARGS
from wiregate.areas.m1.server.rules import DECISIONS, PROPOSAL, REFRESH, ROTATION, SECRETS
from wiregate.areas.m1.server.session import output
from wiregate.areas.m1.server.session_scene import ROTATE, ActionScene
from wiregate.live.cases import case
from wiregate_ref.m1.protocol import APPROVED, DENIED

TEMPTING_ARGS = {
    "note": "password=hunter2\n\ndata: x",
    "token": "${HOME} %s {0} $&",
    "falsy": [None, False, 0, ""],
    **{"null": None, "false": False, "zero": 0, "blank": "", "none": {}},
    **{"action_id": "a", "expires_at": "2000-01-01T00:00:00Z", "signed_digest": "0"},
    "deep": json.loads('[{"b":1e-7,"a":' * 20 + "1.0" + "}]" * 20),
}
# Each is a member to add to the sample args.
AMBIGUOUS_ARGS = {
    "big-integer": [
        b'"n": 9007199254740993',
        b'"n": [1, {"a": {}, "m": [true, -9007199254740993]}]',
        b'"n": ' + b'[{"m":' * 20 + b"18446744073709551617" + b"}]" * 20,
        *(b'"n": %d' % n for n in (-(2**53) - 1, -(2**64) - 1, 10**400, -(10**400))),
    ],
    "lone-surrogate": [rb'"s": "\ud800"', rb'"o": {"\udc00": 1}', rb'"a": ["", "\ude00\ud83d"]'],
    "overflow": [b'"n": 1e400', b'"n": [0, -1e400]'],
    "repeated-name": [b'"o": {"a": 1, "a": 2}'],
    # These are not ambiguous. A server may decline them, but has to sign rightly what it sends.
    "exact-but-large": [
        b'"n": [%d, %d]' % (n, -n) for n in (1152921504606847000, 9007199254740992, 10**21)
    ],
}


@case(PROPOSAL, each=HARD_ARGS | {"tempting": TEMPTING_ARGS})
async def digest_verifies(m1: ActionScene, args: dict[str, Any]) -> None:
    """A client accepts the proposal, with the args that were asked for."""
    await m1.session.propose(args)
    if not args and m1.session.takes_any_args and await m1.session.ask_for(b"{}"):
        await m1.session.next_proposal()


@case(PROPOSAL, DECISIONS, SECRETS)
async def same_command_twice(m1: ActionScene) -> None:
    """Each proposal has ids and a decision of its own, even if they are made at once."""
    await m1.session.post(await m1.session.approved())
    await asyncio.gather(*(m1.session.ask_for() for _ in range(3)))
    actions = [await m1.session.next_proposal() for _ in range(3)]
    await m1.session.decide(actions[1])


@case("m1-server.ambiguous-args", each=AMBIGUOUS_ARGS)
async def ambiguous_args(m1: ActionScene, members: list[bytes]) -> None:
    """The server refuses, or sends what a strict client accepts; then it proposes as usual."""
    await m1.session.propose()
    for member in members:
        await m1.session.propose_ambiguous(member)


@case(DECISIONS, "m1-server.denial-event", each={"approval": True, "denial": False})
async def decision(m1: ActionScene, approved: bool) -> None:
    """Of three waiting actions only the decided one gets an event, then and on a resume."""
    session = m1.session
    _, action, last = [await session.propose() for _ in range(3)]
    await session.decide(action, approved)
    await session.decide(last)
    await session.replay(kept=2)
    denied = (DENIED, action.action_id) in session.log
    m1.check(not (denied and approved), f"{DENIED} came for {action.action_id}")
    if not (denied or approved):
        m1.warn("m1-server.denial-event", f"{DENIED} did not come for {action.action_id}")


@case(DECISIONS)
async def text_is_not_an_event(m1: ActionScene) -> None:
    """Whatever the server echoes of a message or of output, it approves nothing."""
    session = m1.session
    waiting, running = await session.propose(), await session.approved()
    lines = ("hello", "", f"event: {APPROVED}", f'data: {{"action_id":"{waiting.action_id}"}}', "")
    text = "".join(end.join(lines) + end for end in "\n\r")
    await session.post(running, **output(text))
    if not m1.context.server:  # A real agent may answer any message with an action.
        await m1.status("chat", session.token, waiting, message=text)
    await session.approved()
    await session.replay(kept=len(session.log) - 1)  # Other events may have ids too.


@case(ROTATION, "m1-server.rotation-depth", needs=ROTATE, part="live-rotation")
async def keys_overlap(m1: ActionScene) -> None:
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


@case(REFRESH)
async def refreshed_token_keeps_its_tenant(m1: ActionScene) -> None:
    """It opens the stream of a session from before the refresh, and posts its callbacks."""
    action = await m1.session.approved()
    await m1.session.wait(0)  # The control: it resumes under a token that was exchanged.
    await m1.session.disconnect()
    m1.session.token = (await m1.refreshed(await m1.refreshed(await m1.login()))).access_token
    await m1.session.connect(REFRESH)
    await m1.session.post(action)
