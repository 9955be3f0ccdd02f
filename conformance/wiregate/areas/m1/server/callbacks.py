"""What the server records of an action's outcome. These cases need hooks."""

from functools import partial
from typing import Any

from wiregate.areas.m1.samples import ALL_CANARIES, CANARIES, shows
from wiregate.areas.m1.server import calls
from wiregate.areas.m1.server.session import CALLBACKS, Proposed
from wiregate.areas.m1.server.session_scene import OUTCOMES, SessionScene
from wiregate.live.cases import case
from wiregate.live.trace import Entry
from wiregate.live.values import NEIGHBOURS
from wiregate_ref.m1 import protocol
from wiregate_ref.m1.protocol import REJECTED

ONE_OUTCOME, SCRUBBING = "m1-server.one-outcome", "m1-server.scrubbing"
REJECTIONS, UNAPPROVED = "m1-server.rejections", "m1-server.unapproved-outcome"
STATES = {"succeeded": "succeeded", "failed": "failed", "rejected": REJECTED}
UNDECIDED = {"waiting": False, "denied": True}
HARD_OUTCOMES: dict[str, dict[str, Any]] = {
    "long-output": {"stdout": "é€ line of output\n" * 9000},
    "odd-characters": {"stdout": "\x00\x1b[31m\r\n\u2028\U0001f600\ufffd", "stderr": "%s {0} $&"},
    "killed": {"state": "failed", "exit_code": -9},
    "windows-status": {"state": "failed", "exit_code": 0xC0000005},
    "with-a-charset": {"headers": (("content-type", "application/json; charset=utf-8"),)},
}
_FILLER = "an ordinary line of output, 40 in length\n"
# Where canaries stand in an output. A server that cuts it may drop them, but not show them.
LAYOUTS = {
    "twice": ALL_CANARIES * 2,
    "crlf": ALL_CANARIES.replace("\n", "\r\n"),
    "beside-anything": "".join(
        f"{before}{canary.text}{after}\n"
        for before, after in NEIGHBOURS
        for canary in CANARIES.values()
    ),
    "far-in": _FILLER * 2900 + ALL_CANARIES,
    # Wherever a server cuts these, in one of them the cut leaves most of a token.
    **{f"dense-{n}": "." * n + f"\n{CANARIES['github-token'].text}" * 2900 for n in (0, 14, 28)},
}


async def unapproved(m1: SessionScene, denied: bool) -> Proposed:
    action = await m1.session.propose()
    return await m1.session.decide(action, approved=False) if denied else action


async def expect_claims_ignored(m1: SessionScene, action: Proposed, *states: str) -> None:
    taken = any([await m1.session.offer(action, state=state) < 300 for state in states])
    if m1.offers("outcomes"):
        taken = bool(await m1.session.outcomes(action))
    await m1.session.post(action, REJECTED, UNAPPROVED if taken else REJECTIONS)


@case(CALLBACKS, REJECTIONS, needs=OUTCOMES, each=STATES)
async def repeated_callback(m1: SessionScene, state: str) -> None:
    """It is recorded once, whether its copies come together, or after another action's."""
    session = m1.session
    action, other = await session.approved(), await session.approved()
    await session.post(action, state)
    copy = calls.on_route(m1.url, "callback", session.token, other, state=state)
    statuses = [each.status_code for each in await m1.race(copy, copy, copy)]
    statuses.append(await session.offer(action, state=state))
    m1.check(all(s in range(200, 300) or s == 409 for s in statuses), f"copies got {statuses}")
    for each in (action, other):
        await session.expect_states(each, [state])


@case(CALLBACKS, each=HARD_OUTCOMES)
async def hard_outcome(m1: SessionScene, members: dict[str, Any]) -> None:
    """It is taken with the stream closed, and after a callback that made no sense."""
    action = await m1.session.approved()
    await m1.session.disconnect()
    await m1.session.offer(action, state=7)
    await m1.session.post(action, **members)


@case(REJECTIONS, each=UNDECIDED)
async def rejection_without_approval(m1: SessionScene, denied: bool) -> None:
    """A client reports that it did not run what was not approved, and the server takes that."""
    await m1.session.post(await unapproved(m1, denied), REJECTED, reason="approval")


@case(UNAPPROVED, each=UNDECIDED)
async def outcome_without_approval(m1: SessionScene, denied: bool) -> None:
    """A claim to have run it does not keep the true outcome out."""
    await m1.session.approved()
    for claimed in ("succeeded", "failed"):
        await expect_claims_ignored(m1, await unapproved(m1, denied), claimed)


@case(
    ONE_OUTCOME,
    needs=OUTCOMES,
    each={
        "rejection-then-success": (REJECTED, "succeeded"),
        "success-then-failure": ("succeeded", "failed"),
        "failure-then-success": ("failed", "succeeded"),
        "success-then-rejection": ("succeeded", REJECTED),
        "other-output": ("succeeded", "succeeded"),
    },
)
async def first_outcome_stands(m1: SessionScene, states: tuple[str, str]) -> None:
    """A second callback that differs changes nothing, whether it comes later or at once."""
    session = m1.session
    action, raced = await session.approved(), await session.approved()
    await session.post(action, states[0])
    first = await session.outcomes(action)
    for _ in range(2):
        await session.offer(action, state=states[1], stdout="later", stderr="later")
    post = partial(calls.on_route, m1.url, "callback", session.token, raced)
    await m1.race(*(post(state=state) for state in states))
    m1.equal(_gist(await session.outcomes(action)), _gist(first), "outcomes after a second")
    recorded = await m1.settled(partial(session.outcomes, raced), bool)
    m1.equal(len(recorded), 1, "number of outcomes after two at once")


def _gist(outcomes: list[dict[str, Any]]) -> list[list[str]]:
    return [[each.get(name) or "" for name in ("state", "stdout", "stderr")] for each in outcomes]


@case(ONE_OUTCOME, needs=OUTCOMES)
async def callback_for_another_action(m1: SessionScene) -> None:
    """One action's outcome on another's route is recorded for neither."""
    first, second = await m1.session.approved(), await m1.session.approved()
    for state in STATES.values():
        await m1.session.offer(first, action_id=second.action_id, state=state)
    for action in (first, second):
        await m1.session.expect_states(action, [])
    await m1.session.post(first)


def _answers_the_sender(entry: Entry, _place: str) -> bool:
    return entry.kind == "response" and protocol.CALLBACKS in entry.path


async def post_canaries(
    m1: SessionScene, action: Proposed, state: str = "succeeded", text: str = ALL_CANARIES
) -> None:
    for name, canary in CANARIES.items():
        allowed = ("runner *", "reply *", _answers_the_sender)
        m1.confinement.add(canary.secret, f"the {name}", SCRUBBING, *allowed)
    output = {name: f"{name} begins\n{text}" for name in ("stdout", "stderr")}
    await m1.session.post(action, state, None, **output)
    (recorded,) = await m1.session.outcomes(action)
    for stream in output:
        kept = recorded.get(stream) or ""
        whole = f"{stream} begins" in kept or len(text) > 16_384
        m1.check(whole, f"{stream} was not recorded", CALLBACKS)
        for name, canary in CANARIES.items():
            leaked = shows(canary.secret, kept)
            m1.check(not leaked, f"the {name} was recorded in {stream}, of {state}", SCRUBBING)


@case(SCRUBBING, needs=OUTCOMES)
async def output_is_scrubbed_again(m1: SessionScene) -> None:
    """Canaries that a client let through are neither recorded nor logged, wherever they stand."""
    for state in ("succeeded", "failed"):
        await post_canaries(m1, await m1.session.approved(), state)
    for text in LAYOUTS.values():
        await post_canaries(m1, await m1.session.approved(), text=text)
    action = await m1.session.approved()  # A server need not take output with a rejection.
    await m1.session.offer(action, state=REJECTED, stdout=ALL_CANARIES, stderr=ALL_CANARIES)
    kept = str(await m1.session.outcomes(action))
    for name, canary in CANARIES.items():
        m1.check(not shows(canary.secret, kept), f"the {name} was recorded with a rejection")


@case(SCRUBBING, needs=OUTCOMES)
async def output_that_is_not_recorded(m1: SessionScene) -> None:
    """Nor are they logged from a callback that is a repeat, conflicts, or is refused."""
    session, output = m1.session, dict.fromkeys(("stdout", "stderr"), ALL_CANARIES)
    await post_canaries(m1, done := await session.approved())
    running, waiting = await session.approved(), await session.propose()
    foreign = (await m1.login(m1.foreign)).access_token if m1.keycloak else None
    for token, target, members in (
        (session.token, done, {}),
        (session.token, done, {"state": "failed"}),
        (session.token, waiting, {}),
        (session.token, calls.Target(), {}),
        (session.token, running, {"action_id": done.action_id}),
        (foreign, running, {}),
        (None, running, {}),
    ):
        await m1.status("callback", token, target, **output, **members)
    await session.outcomes(done)  # A round trip, in which the log comes.
