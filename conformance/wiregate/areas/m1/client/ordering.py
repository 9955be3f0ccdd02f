"""Decisions and proposals that come early, late, twice, in conflict or malformed."""

from wiregate.areas.m1.client import deviations
from wiregate.areas.m1.client.account_scene import HOUR_MS, RETRY_MS
from wiregate.areas.m1.client.approval import expect_no_approval_from, short_lived
from wiregate.areas.m1.client.deviations import FalseApproval, stretched, with_other_args
from wiregate.areas.m1.client.scene import Ending, IdleScene, M1Scene, owing
from wiregate.live.cases import case
from wiregate_ref.m1.protocol import APPROVED, DENIED, PROPOSED

CROWD = 1050  # Past the 1,000 or 1,024 entries that a table is apt to be cut to.
BATCH = 105


@case("approval.any-order", each={"same-connection": False, "earlier-connection": True})
async def approval_comes_first(m1: M1Scene, reconnect: bool) -> None:
    """An approval is kept until its proposal comes."""
    m1.approve(action := m1.action())
    await m1.barrier()
    if reconnect:
        await m1.break_stream()
    m1.propose(action)
    await m1.barrier()
    m1.check(await m1.perhaps(lambda: action.id in m1.runs, RETRY_MS), f"{action} did not run")


@case("approval.runs", "approval.denial")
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


@case("approval.denial", each={n: n for n in ("pda", "dpa", "dap", "adp", "drpa")})
async def denial_is_final(m1: M1Scene, order: str) -> None:
    """Proposal (p), denial (d), approval (a), reconnect (r): a denial in time wins."""
    action = m1.forbid(m1.action())
    for step in order:
        if step in "pda":
            {"p": m1.propose, "d": m1.deny, "a": m1.approve}[step](action)
            continue
        await m1.barrier()
        await m1.break_stream()
    await m1.expect_unrun(action, "approval")


@case("approval.report")
async def denial_rejects_at_once(m1: M1Scene) -> None:
    """A denied action is reported without waiting for its expiry."""
    m1.deny(action := m1.propose())
    await m1.expect_unrun(action, "approval")


@case("approval.denial", "approval.at-most-once")
async def late_denial_changes_nothing(m1: M1Scene) -> None:
    """An action that ran is not reported as rejected, on a denial or at its expiry."""
    await m1.expect_runs(action := m1.offer(short_lived(m1)))
    m1.deny(action)
    await m1.barrier()
    await m1.pass_time_to(action.expires_at)


@case("approval.at-most-once")
async def repeats_in_one_chunk(m1: M1Scene) -> None:
    """Doubled events that come while the keys are still being fetched give one run."""
    action = m1.action()
    m1.feed.write(b"".join(make(action) for make in (m1.proposal, m1.approval) * 2))
    await m1.expect_runs(action)


@case("approval.at-most-once", each={"while-running": True, "afterwards": False})
async def repeats(m1: M1Scene, running: bool) -> None:
    """A second approval, and the whole action again, do not start it again."""
    action = m1.action()
    m1.endings[action.id] = None if running else Ending("")
    m1.offer(action)
    await (m1.expect_started(action) if running else m1.expect_runs(action))
    m1.approve(action)
    m1.offer(action)
    await m1.stored()
    m1.endings.clear()
    await m1.expect_runs(action)


@case("approval.at-most-once", "callback.once")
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


@case("approval.at-most-once", "approval.denial")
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


@case("approval.conflict")
async def swapped_before_approval(m1: M1Scene) -> None:
    """Validly signed other args under a waiting id do not take its approval."""
    action = m1.propose()
    await m1.barrier()
    m1.offer(with_other_args(m1, action))


@case("approval.conflict")
async def stretched_before_approval(m1: M1Scene) -> None:
    """A repeat with a later expiry does not keep a waiting action alive."""
    action = m1.propose(m1.forbid(short_lived(m1)))
    m1.propose(stretched(m1, action))
    await m1.barrier()
    await m1.pass_time_to(action.expires_at)
    m1.approve(action)


@case("approval.conflict")
async def stretched_after_expiry(m1: M1Scene) -> None:
    """Nor does it revive one that has been rejected."""
    await m1.expect_rejected(action := m1.offer(m1.action(-1000)), "expiry")
    m1.offer(m1.forbid(stretched(m1, action), "approval.conflict"))


@case("approval.malformed", each=deviations.MALFORMED_APPROVALS)
async def malformed_approval(m1: M1Scene, send: FalseApproval) -> None:
    """It approves nothing, and a proper approval still works afterwards."""
    await expect_no_approval_from(m1, send, "approval.malformed")


@case("approval.malformed")
async def id_of_another_type(m1: M1Scene) -> None:
    """The number 7 does not name the action "7", nor do true and null name theirs."""
    for name, value in {"7": 7, "true": True, "True": True, "null": None, "None": None}.items():
        m1.propose(m1.forbid(m1.action(plain=True, action_id=name), "approval.malformed"))
        m1.feed.send(APPROVED, {"action_id": value})
    await m1.barrier()


@case("approval.malformed")
async def junk_does_not_stop_the_stream(m1: M1Scene) -> None:
    """Proposals that are not objects, or name nothing, are passed over."""
    deviations.send_junk(m1)
    expired = m1.feed.data(m1.action(-1000, execution_id="HALF").fields)
    m1.feed.send(PROPOSED, expired.replace("HALF", "\\ud800"))  # No URL can hold it.
    m1.offer(m1.forbid(m1.action(execution_id=".."), "approval.malformed"))
    await m1.barrier()
