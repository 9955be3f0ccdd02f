"""Decisions and proposals that come early, late, twice, in conflict or malformed."""

from collections.abc import Callable

from wiregate.areas.m1.client import deviations
from wiregate.areas.m1.client.account_scene import RETRY_MS
from wiregate.areas.m1.client.actions import Action
from wiregate.areas.m1.client.deviations import stretched, with_other_args
from wiregate.areas.m1.client.gate_monitor import ONCE
from wiregate.areas.m1.client.scene import IdleScene, M1Scene, owing
from wiregate.live.cases import also, case
from wiregate.live.clock import HOUR_MS
from wiregate.live.waiting import perform
from wiregate_ref.m1.protocol import APPROVED, DENIED, PROPOSED

CONFLICT, DENIAL, EXPIRY = "approval.conflict", "approval.denial", "approval.expiry"
CROWD = 1050  # Past the 1,000 or 1,024 entries that a table is apt to be cut to.
BATCH = 105


async def _expect_start(m1: IdleScene, action: Action) -> None:
    m1.check(await m1.perhaps(lambda: action.id in m1.runs, RETRY_MS), f"{action} did not run")


# What may happen to one action, and in capitals what has to have come of it by then.
STEPS: dict[str, Callable[[IdleScene, Action], object]] = {
    "propose": IdleScene.propose,
    "approve": IdleScene.approve,
    "offer": IdleScene.offer,
    "deny": IdleScene.deny,
    "swap_args": lambda m1, action: m1.propose(with_other_args(m1, action)),
    "stretch": lambda m1, action: m1.propose(stretched(m1, action)),
    "stretch_and_approve": lambda m1, action: m1.offer(stretched(m1, action)),
    "expire": lambda m1, action: m1.pass_time_to(action.expires_at),
    "double": lambda m1, action: m1.offer_at_once([action, action]),
    "drop": lambda m1, _: m1.break_stream(),
    "rotate": lambda m1, _: m1.signer.rotate(),
    "hang": lambda m1, action: m1.endings.setdefault(action.id, None),
    "end": lambda m1, _: m1.endings.clear(),
    "settle": lambda m1, _: m1.settle(),
    "barrier": lambda m1, _: m1.barrier(),
    "BARRED": IdleScene.forbid,
    "STARTS": _expect_start,
    "RUNS": IdleScene.expect_runs,
    "DENIED": lambda m1, action: m1.expect_unrun(action, "approval"),
    "LAPSED": lambda m1, action: m1.expect_unrun(action, "expiry", "approval"),
    "LATE": lambda m1, action: m1.expect_rejected(action, "expiry"),
}
EARLY_APPROVALS = {
    "same-connection": "approve barrier propose STARTS",
    "earlier-connection": "approve barrier drop propose STARTS",
}
REPEATS = {
    "while-running": "hang offer STARTS approve offer settle end RUNS",
    "afterwards": "offer RUNS approve offer",
}
DENIALS = {
    "pda": "propose deny approve DENIED",
    "dpa": "deny propose approve DENIED",
    "dap": "deny approve propose DENIED",
    "adp": "approve deny propose DENIED",
    "drpa": "deny barrier drop propose approve DENIED",
}


@also("approval-comes-first", "approval.any-order", each=EARLY_APPROVALS)
@also("denial-rejects-at-once", "approval.report", given="propose deny DENIED")
@also("late-denial-changes-nothing", DENIAL, ONCE, given="offer RUNS deny barrier expire")
@also("repeats", ONCE, each=REPEATS)
@also("repeats-in-one-chunk", ONCE, given="double RUNS")
@also("swapped-before-approval", CONFLICT, given="propose barrier swap_args approve")
@also("stretched-before-approval", CONFLICT, given="propose stretch barrier expire approve BARRED")
@also("stretched-after-expiry", CONFLICT, given="expire offer LATE stretch_and_approve barrier")
@also("expires-while-waiting-for-approval", EXPIRY, given="propose barrier expire approve LAPSED")
@also(
    "unapproved-action-never-runs",
    *("approval.requires-decision", "approval.report", "callback.reason"),
    given="propose barrier expire LAPSED",
)
@case(DENIAL, each=DENIALS)
async def denial_is_final(m1: M1Scene, story: str) -> None:
    """In any order of events, an action runs once, as first proposed, if approved in time."""
    action = m1.action(m1.clock.lifetime(120_000, 5_000)) if "expire" in story else m1.action()
    for step in story.split():
        await perform(STEPS[step], m1, action)


@case("approval.runs", DENIAL)
async def interleaved_actions(m1: M1Scene) -> None:
    """Of four waiting actions, each follows its own decision."""
    first, undecided, third, denied = (m1.propose() for _ in range(4))
    m1.forbid(undecided)
    m1.deny(m1.forbid(denied))
    m1.approve(third)
    m1.approve(first)
    await m1.expect_runs(third)
    await m1.expect_runs(first)
    m1.approve(denied)


@case(ONCE, "callback.once")
async def replay_after_resume(m1: M1Scene) -> None:
    """A server that replays the whole stream makes nothing run or be reported again."""
    await m1.expect_runs(ran := m1.offer())
    m1.deny(denied := m1.propose())
    await m1.expect_unrun(denied, "approval")
    m1.feed.replays = True
    await m1.break_stream()
    m1.approve(denied)
    await m1.barrier()
    m1.expect_one_callback(ran, denied)


@case(ONCE, DENIAL)
async def replay_much_later(m1: IdleScene) -> None:
    """Verdicts and an early denial outlast two thousand other actions, an hour, and two days."""
    m1.clock.require(HOUR_MS)
    await m1.start(buffer_limit=4)  # Only so that the crowd's callbacks take little time.
    await m1.expect_runs(action := m1.offer())
    m1.deny(denied := m1.propose())
    unproposed = [m1.action() for _ in range(3)]
    for each in unproposed:
        m1.deny(each)
    waiting, doomed = m1.propose(), [m1.action(plain=True) for _ in range(CROWD)]
    m1.feed.write(b"".join(m1.feed.log(DENIED, {"action_id": each.id}) for each in doomed))
    await m1.barrier()
    for start in range(0, CROWD, BATCH):
        crowd = [m1.action(plain=True) for _ in range(BATCH)]
        proposals = map(m1.proposal, (*doomed[start : start + BATCH], *crowd))
        m1.feed.write(b"".join([*proposals, *map(m1.approval, crowd)]))
        for each in crowd[14::15]:
            await m1.expect_started(each)
    m1.approve(waiting)
    with owing("approval.runs"):
        await m1.expect_started(waiting)

    async def replay() -> None:
        await m1.barrier(RETRY_MS)  # It may sweep only when an action comes.
        for old in (action, denied, unproposed.pop()):
            m1.offer(stretched(m1, old) if m1.clock.now_ms() >= old.expires_at else old)
        await m1.barrier()

    m1.feed.forget()
    for later_ms in (RETRY_MS, HOUR_MS):
        await m1.pass_time(later_ms)
        await replay()
    if m1.client.offers("sign_out"):  # With no stream to keep open, days pass quickly.
        await m1.sign_out()
        await m1.pass_time(50 * HOUR_MS)
        m1.feed.forget()
        await m1.start()
        await replay()


@case("approval.malformed")
async def junk_does_not_stop_the_stream(m1: M1Scene) -> None:
    """Events that are not objects, or name nothing, are passed over. 7 does not name "7"."""
    for name, value in {"7": 7, "true": True, "True": True, "null": None, "None": None}.items():
        m1.propose(m1.forbid(m1.action(plain=True, action_id=name), "approval.malformed"))
        m1.feed.send(APPROVED, {"action_id": value})
    deviations.send_junk(m1)
    expired = m1.feed.data(m1.action(-1000, plain=True, execution_id="HALF").fields)
    m1.feed.send(PROPOSED, expired.replace("HALF", "\\ud800"))  # No URL can hold it.
    m1.offer(m1.forbid(m1.action(plain=True, execution_id=".."), "approval.malformed"))
