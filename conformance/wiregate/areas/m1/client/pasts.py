"""A second session, and written cases once more on a client that has been through something."""

from wiregate.areas.m1.client import approval, buffer, callbacks, ordering, redaction
from wiregate.areas.m1.client.account_scene import RETRY_MS
from wiregate.areas.m1.client.agents import Route
from wiregate.areas.m1.client.routes import expect_recovery, make_necessary
from wiregate.areas.m1.client.scene import IdleScene, M1Scene, owing
from wiregate.live import manners
from wiregate.live.answers import OUTAGES
from wiregate.live.cases import case
from wiregate.live.variations import Varied

SWITCH = "event-stream.switch"


async def switch_session(m1: IdleScene, session_id: str = "session-2") -> None:
    await m1.barrier()
    await m1.connect(session_id)
    with owing(SWITCH):
        cursor = (await m1.stream()).headers.get("last-event-id")
    m1.check(not cursor, f"a new session's stream began after another's event {cursor}", SWITCH)


@case(SWITCH)
async def sessions_with_hard_ids(m1: M1Scene) -> None:
    """Each session's stream is dialed on its own route, from its own start."""
    for session_id in ("SESSION-1", "a/b?c#d e%2F", "0"):
        earlier = m1.feed
        await switch_session(m1, session_id)
    await m1.barrier()
    earlier.write(b"id: 1\ndata: {}\n\n")  # A stream that was left open must not move the cursor.
    with owing(SWITCH):
        await m1.settle()
        await m1.break_stream()


async def log_in_again(m1: IdleScene) -> None:
    await m1.barrier()
    if m1.client.offers("sign_out"):
        await m1.sign_out()
    await m1.start()


async def reconnect(m1: IdleScene) -> None:
    await m1.barrier()
    await m1.break_stream()


async def restart(m1: IdleScene) -> None:
    await m1.barrier()
    await m1.pass_time(RETRY_MS, 10)
    await m1.restart()


async def rotate(m1: IdleScene) -> None:
    await m1.barrier()
    await m1.cool_down()
    m1.signer.retire()
    await m1.barrier()
    await m1.cool_down()


async def heal(m1: IdleScene) -> None:
    for route in (Route.BOOTSTRAP, Route.CALLBACK):
        m1.agents.once[route].append(OUTAGES["5xx"])
        await make_necessary(m1, route)
        await expect_recovery(m1, route, m1.offer())
    await m1.cool_down()


used = Varied(
    "used-client",
    "Written cases again, after a reconnect, a restart, a login, a rotation or an outage.",
    [
        *(approval.tampered, approval.expired_on_arrival, approval.approval_for),
        *(ordering.denial_is_final, *ordering.denial_is_final.siblings),
        *(ordering.replay_after_resume, callbacks.outcome_is_posted, buffer.resent_after),
        *(buffer.outage_is_flushed_in_order, redaction.failed_command_is_redacted_too),
    ],
    {
        "reconnect": reconnect,
        "restart": restart,
        "new-login": log_in_again,
        "rotation": rotate,
        "healed-outage": heal,
        "other-session": switch_session,
    },
    manners=(manners.TRICKLES, manners.FRAGMENTS, manners.ONE_SHOT, manners.SPRAWLS),
    examples=6,
)
