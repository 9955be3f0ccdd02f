"""Proposals, decisions, rotation, tenants and callbacks. These cases need hooks."""

from typing import Any

from wiregate.areas.m1.samples import ALL_CANARIES, CANARIES, HARD_ARGS, shows
from wiregate.areas.m1.server.exchange import refreshed
from wiregate.areas.m1.server.scene import ServerScene
from wiregate.areas.m1.server.session_scene import Proposed, SessionScene, open_session
from wiregate.live.cases import case
from wiregate_ref.m1.protocol import REJECTED

ROTATE, OUTCOMES = ("m1-server.rotate",), ("m1-server.outcomes",)
ISOLATION = "m1-server.tenant-isolation"
AMBIGUOUS_ARGS = {
    "big-integer": b'{"n": 9007199254740993}',
    "lone-surrogate": rb'{"s": "\ud800"}',
    "overflow": b'{"n": 1e400}',
}


@case("m1-server.proposal", each=HARD_ARGS)
async def digest_verifies(m1: SessionScene, args: dict[str, Any]) -> None:
    """A client accepts the proposal, with the args that were asked for."""
    await m1.session.propose(args)


@case("m1-server.proposal")
async def same_command_twice(m1: SessionScene) -> None:
    """Each proposal has ids of its own, or a client would take the second for a replay."""
    await m1.session.propose({"command": "ls"})
    await m1.session.propose({"command": "ls"})


@case("m1-server.ambiguous-args", each=AMBIGUOUS_ARGS)
async def ambiguous_args(m1: SessionScene, args: bytes) -> None:
    """The server refuses, or sends what a strict client accepts; then it proposes as usual."""
    if await m1.session.ask_for(args):
        await m1.session.next_proposal()
    await m1.session.propose()


@case("m1-server.decisions", each={"approval": True, "denial": False})
async def decision(m1: SessionScene, approved: bool) -> None:
    """Of two waiting actions only the decided one gets an event, and only then."""
    first, _ = await m1.session.propose(), await m1.session.propose()
    await m1.session.decide(first, approved)
    await m1.session.propose()


@case("m1-server.resume", each={"straight-away": 0, "after-ten-events": 5})
async def missed_events_are_sent(m1: SessionScene, earlier: int) -> None:
    """A decision and a proposal from while the stream was closed come in order."""
    session = m1.session
    for _ in range(earlier):
        await session.approved()
    action = await session.propose()
    await session.disconnect()
    await session.ask_to_decide(action, approved=True)
    await session.ask_for()
    await session.connect("m1-server.resume")
    await session.next_decision(action, True, "m1-server.resume")
    await session.next_proposal()


async def expect_still_listed(
    m1: ServerScene, token: str, action: Proposed, before: dict[str, bytes]
) -> None:
    kept = (await m1.keys(token)).get(action.kid) == before.get(action.kid)
    m1.check(kept, "the key of a queued action is gone, or has changed", "m1-server.rotation")


@case("m1-server.rotation", needs=ROTATE)
async def keys_overlap(m1: SessionScene) -> None:
    """Through two rotations, a queued action's key stays, and each new proposal verifies."""
    session = m1.session
    action, keys = await session.propose(), await m1.keys(session.token)
    for _ in range(2):
        await session.rotate()
        await session.propose()
        await expect_still_listed(m1, session.token, action, keys)
    m1.check(await m1.keys(session.token) != keys, "rotating listed no new key")


async def expect_stream_hidden(m1: SessionScene, token: str) -> None:
    response = await m1.get_stream(token, m1.session.id)
    await response.aclose()
    status = response.status_code
    m1.check(response.is_client_error, f"another tenant got {status} from the stream", ISOLATION)


async def expect_callback_refused(m1: SessionScene, token: str, action: Proposed) -> None:
    status = await m1.post_callback(token, action, state="failed")
    m1.check(400 <= status < 500, f"another tenant's callback got {status}", ISOLATION)


async def intruder(m1: SessionScene, refresh: bool) -> str:
    """The same subject name, so that only the tenant tells the two apart."""
    subject = m1.realm.claims()["sub"]
    tokens = m1.granted(await m1.exchange(m1.mint("tenant-b", sub=subject)), "tenant-b's token")
    return (await refreshed(m1, tokens, "exchange.refresh") if refresh else tokens).access_token


@case(ISOLATION, each={"exchanged": False, "refreshed": True})
async def another_tenants_stream(m1: SessionScene, refresh: bool) -> None:
    """A good token of another tenant does not open the stream."""
    await m1.session.propose()
    await expect_stream_hidden(m1, await intruder(m1, refresh))


@case(ISOLATION, needs=OUTCOMES)
async def another_tenants_callback(m1: SessionScene) -> None:
    """Nor does it post an outcome, before the owner does or after."""
    action, token = await m1.session.approved(), await intruder(m1, refresh=False)
    await expect_callback_refused(m1, token, action)
    await m1.session.post(action, state="failed")
    await expect_callback_refused(m1, token, action)
    await m1.session.expect_states(action, ["failed"])


@case("exchange.refresh")
async def refreshed_token_keeps_its_tenant(m1: SessionScene) -> None:
    """It opens the stream of a session from before the refresh."""
    await m1.session.disconnect()
    m1.session.token = (await refreshed(m1, await m1.login())).access_token
    await m1.session.connect("exchange.refresh")


@case(ISOLATION, each={"another-tenant": "tenant-b", "same-tenant": None})
async def streams_are_separate(m1: SessionScene, tenant: str | None) -> None:
    """One session's proposal and approval do not show on another's stream, live or on a resume."""
    other = await open_session(m1, tenant)
    await m1.session.approved()
    await other.propose()
    await other.disconnect()
    await m1.session.approved()
    await other.connect("m1-server.resume")
    await other.propose()


@case(
    "m1-server.callbacks",
    needs=OUTCOMES,
    each={"succeeded": "succeeded", "failed": "failed", "rejected": REJECTED},
)
async def repeated_callback(m1: SessionScene, state: str) -> None:
    """It is acknowledged both times, and recorded once."""
    action = await m1.session.approved()
    for _ in range(2):
        await m1.session.post(action, state=state)
        await m1.session.expect_states(action, [state])


@case(
    "m1-server.one-outcome",
    needs=OUTCOMES,
    each={
        "rejection-then-success": (REJECTED, "succeeded"),
        "success-then-failure": ("succeeded", "failed"),
    },
)
async def first_outcome_stands(m1: SessionScene, states: tuple[str, str]) -> None:
    """A second callback with another state changes nothing, whatever its status."""
    action = await m1.session.approved()
    await m1.session.post(action, state=states[0])
    await m1.post_callback(m1.session.token, action, state=states[1])
    await m1.session.expect_states(action, [states[0]])


@case("m1-server.one-outcome", needs=OUTCOMES)
async def callback_for_another_action(m1: SessionScene) -> None:
    """One action's outcome on another's route is recorded for neither."""
    first, second = await m1.session.approved(), await m1.session.approved()
    await m1.post_callback(m1.session.token, first, action_id=second.action_id)
    for action in (first, second):
        await m1.session.expect_states(action, [])
    await m1.session.post(first)
    await m1.session.expect_states(first, ["succeeded"], "m1-server.callbacks")


async def post_canaries(m1: SessionScene, action: Proposed) -> None:
    output = {name: f"{name} begins\n{ALL_CANARIES}" for name in ("stdout", "stderr")}
    await m1.session.post(action, **output)
    recorded = await m1.session.outcomes(action)
    m1.check(recorded, "the callback was not recorded", "m1-server.callbacks")
    for stream in output:
        text = recorded[0].get(stream, "")
        m1.check(f"{stream} begins" in text, f"{stream} was not recorded", "m1-server.callbacks")
        for name, canary in CANARIES.items():
            leaked = shows(canary.secret, text)
            m1.check(not leaked, f"the {name} was recorded in {stream}", "m1-server.scrubbing")


@case("m1-server.scrubbing", needs=OUTCOMES)
async def output_is_scrubbed_again(m1: SessionScene) -> None:
    """Canaries that a client let through are not recorded."""
    await post_canaries(m1, await m1.session.approved())
