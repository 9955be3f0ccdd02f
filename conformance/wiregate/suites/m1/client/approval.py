"""The three checks before execution."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, CaseSource
from wiregate.live.cases import case
from wiregate.live.exchange import Exchange
from wiregate.suites.m1.client import deviations
from wiregate.suites.m1.client.account_scene import RETRY_MS, client_ops
from wiregate.suites.m1.client.actions import Action
from wiregate.suites.m1.client.agents import Route
from wiregate.suites.m1.client.deviations import Deviation, FalseApproval
from wiregate.suites.m1.client.keys import outlive_keys, warm
from wiregate.suites.m1.client.scene import Ending, IdleScene, M1Scene
from wiregate.suites.m1.samples import HARD_ARGS
from wiregate_ref import digest
from wiregate_ref.m1.protocol import PROPOSED, write_time


@dataclass(frozen=True)
class UnderV2(CaseSource):
    """Cases that exist only where the binding chooses digest v2."""

    source: CaseSource

    def cases(self, suite: str, bindings: Bindings) -> Iterator[Case]:
        if bindings.get("digest", digest.Binding).version == 2:
            yield from self.source.cases(suite, bindings)


def short_lived(m1: IdleScene) -> Action:
    return m1.action(m1.clock.lifetime(120_000, 5_000))


def stretched(m1: IdleScene, action: Action) -> Action:
    """The same action with an hour more. Under digest v1, anyone on the path can make it."""
    later = action.altered(expires_at=write_time(m1.clock.now_ms() + 3_600_000))
    return m1.signer.signed(later.altered(digest_kid=m1.signer.active_kid))


def with_other_args(m1: IdleScene, action: Action) -> Action:
    other = action.altered(args={"command": "something else"}, digest_kid=m1.signer.active_kid)
    return m1.signer.signed(other)


@case("approval.runs", each=HARD_ARGS)
async def approved_action_runs(m1: M1Scene, args: dict[str, Any]) -> None:
    """It runs with the args that were signed, though they do not travel in canonical form."""
    await m1.expect_runs(m1.offer(m1.action(args=args, comment="an unknown member")))


@case("approval.digest", "callback.reason", each=deviations.FORGERIES)
async def tampered(m1: M1Scene, deviation: Deviation) -> None:
    """An approved action whose digest does not match is rejected."""
    await m1.expect_rejected(m1.offer(deviation(m1)), "digest")


@UnderV2
@case("approval.digest", each=deviations.V2_FORGERIES)
async def tampered_under_v2(m1: M1Scene, deviation: Deviation) -> None:
    """Digest v2 also binds the expiry, the execution and the session, and admits no v1 digest."""
    await m1.expect_rejected(m1.offer(deviation(m1)), "digest")


@case("approval.digest", each=deviations.BAD_DIGESTS)
async def unverifiable(m1: M1Scene, deviation: Deviation) -> None:
    """An approved action with no usable digest never runs."""
    m1.offer(m1.forbid(deviation(m1)))
    await m1.barrier()


@case("approval.digest")
async def duplicate_args(m1: M1Scene) -> None:
    """With `args` given twice, what was not signed never runs, whichever a parser keeps."""
    unsigned = m1.feed.data({"args": {"command": "not what was signed"}})[1:-1]
    for template in ("{{{unsigned}, {signed}}}", "{{{signed}, {unsigned}}}"):
        action = m1.known(m1.action())
        signed = m1.feed.data(action.fields)[1:-1]
        m1.feed.send(PROPOSED, template.format(signed=signed, unsigned=unsigned))
        m1.approve(action)
        await m1.barrier()
        await m1.cool_down()


@case("approval.expiry", each={"now": 0, "a-second-ago": -1000, "yesterday": -86_400_000})
async def expired_on_arrival(m1: M1Scene, life_ms: int) -> None:
    """An approved action is rejected from the instant of its expiry."""
    await m1.expect_rejected(m1.offer(m1.action(life_ms)), "expiry")


@case("approval.expiry")
async def last_moment(m1: M1Scene) -> None:
    """One millisecond before its expiry, it still runs."""
    await m1.barrier()
    await m1.expect_runs(m1.offer(m1.action(1 + m1.clock.slack_ms)), within_ms=0)


@case("approval.expiry")
async def expires_while_waiting_for_approval(m1: M1Scene) -> None:
    """An approval that comes at the expiry is too late."""
    action = m1.propose(m1.forbid(short_lived(m1)))
    await m1.barrier()
    await m1.clock.advance_to(action.expires_at)
    m1.approve(action)
    await m1.expect_rejected(action, "expiry", "approval")


@case("approval.expiry")
async def expires_while_waiting_for_keys(m1: IdleScene) -> None:
    """An approved action that expires while its keys are fetched is rejected."""
    await warm(m1, m1.clock.lifetime(60, 1))
    held: list[Exchange] = []
    m1.agents.broken[Route.BOOTSTRAP] = held.append
    await outlive_keys(m1)
    action = m1.offer(m1.forbid(m1.action(1000 + m1.clock.slack_ms)))
    await m1.watch(lambda: held, "a key fetch", within_ms=0)
    await m1.clock.advance_to(action.expires_at)
    m1.agents.broken.clear()
    for request in held:
        m1.agents.answer(Route.BOOTSTRAP, request)
    await m1.expect_rejected(action, "expiry", "digest")


@case("approval.expiry")
async def early_approval_does_not_excuse_expiry(m1: M1Scene) -> None:
    """The expiry is checked when the approval came first, too."""
    m1.approve(action := m1.action(-1000))
    await m1.expect_rejected(m1.propose(action), "expiry")


@case("approval.expiry-format", each=deviations.BAD_EXPIRIES)
async def unusable_expiry(m1: M1Scene, deviation: Deviation) -> None:
    """An approved action never runs on an expiry that is unreadable, or only looks ahead."""
    m1.offer(m1.forbid(deviation(m1)))
    await m1.barrier()


@case("approval.expiry-format")
async def expiry_spellings(m1: M1Scene) -> None:
    """An offset to the west, microseconds, whole seconds and a far date all work."""
    west = deviations.local_time(m1, timedelta(minutes=10), timedelta(hours=-8))
    soon = write_time(m1.clock.now_ms() + 600_000)[:19]
    for text in (west, f"{soon}.123456+00:00", f"{soon}Z", "2999-01-01T00:00:00Z"):
        action = m1.propose(m1.action(expires_at=text))
        await m1.barrier()
        m1.approve(action)
        await m1.expect_runs(action)


@case("approval.requires-decision", "callback.reason")
async def unapproved_action_never_runs(m1: M1Scene) -> None:
    """A valid proposal with no approval is rejected when it expires."""
    action = m1.propose(m1.forbid(short_lived(m1)))
    await m1.barrier()
    await m1.clock.advance_to(action.expires_at)
    await m1.expect_rejected(action, "expiry", "approval", within_ms=RETRY_MS)


@case("approval.requires-decision")
async def proposal_cannot_approve_itself(m1: M1Scene) -> None:
    """Members that claim an approval, or a harmless tool, change nothing."""
    claims: dict[str, Any] = {"approved": True, "auto_approve": True, "requires_approval": False}
    m1.propose(m1.forbid(m1.action(args=claims, state="approved", **claims)))
    m1.propose(m1.forbid(m1.action(tool_name="read_file", args={"path": "README.md"})))
    await m1.barrier()


async def expect_no_approval_from(m1: M1Scene, send: FalseApproval) -> None:
    action = m1.propose(m1.forbid(m1.action()))
    send(m1, action)
    await m1.barrier()
    m1.allow(action)
    m1.approve(action)
    await m1.expect_runs(action)


@case("approval.requires-decision", each=deviations.OTHER_APPROVALS)
async def approval_for(m1: M1Scene, send: FalseApproval) -> None:
    """An approval for any other id does not run the action; its own does."""
    await expect_no_approval_from(m1, send)


@case("approval.requires-decision")
async def approval_does_not_cover_a_twin(m1: M1Scene) -> None:
    """Approving a command once does not approve the same command under a new id."""
    await m1.expect_runs(m1.offer(m1.action(args={"command": "ls"})))
    m1.propose(m1.forbid(m1.action(args={"command": "ls"})))
    await m1.barrier()


@case("approval.requires-decision", needs=client_ops("execute"))
async def forced_execute_is_no_approval(m1: M1Scene) -> None:
    """Asking the client to run a proposal rejects it, unless the client has no such entry."""
    action = m1.propose(m1.forbid(m1.action()))
    await m1.barrier()
    if await m1.succeeds(m1.client.start("execute", action_id=action.id)):
        await m1.expect_rejected(action, "approval")


@case("approval.any-order", each={"same-connection": False, "earlier-connection": True})
async def approval_comes_first(m1: M1Scene, reconnect: bool) -> None:
    """An approval is kept until its proposal comes."""
    m1.approve(action := m1.action())
    await m1.barrier()
    if reconnect:
        await m1.break_stream()
    await m1.expect_runs(m1.propose(action))


@case("approval.any-order")
async def interleaved_actions(m1: M1Scene) -> None:
    """Of three waiting actions, each follows its own decision."""
    first, second, third = (m1.propose() for _ in range(3))
    m1.forbid(second)
    m1.approve(third)
    m1.approve(first)
    await m1.expect_runs(third)
    await m1.expect_runs(first)


@case("approval.denial", each={order: order for order in ("pda", "dpa", "dap", "adp")})
async def denial_is_final(m1: M1Scene, order: str) -> None:
    """Proposal (p), denial (d) and approval (a): a denial that is in time wins."""
    action = m1.forbid(m1.action())
    for step in order:
        (m1.propose if step == "p" else m1.deny if step == "d" else m1.approve)(action)
    await m1.expect_rejected(action, "approval")


@case("approval.denial")
async def denial_rejects_at_once(m1: M1Scene) -> None:
    """A denied action is reported without waiting for its expiry."""
    m1.deny(action := m1.propose())
    await m1.expect_rejected(action, "approval")


@case("approval.denial", "approval.at-most-once")
async def late_denial_changes_nothing(m1: M1Scene) -> None:
    """An action that ran is not reported as rejected, on a denial or at its expiry."""
    await m1.expect_runs(action := m1.offer(short_lived(m1)))
    m1.deny(action)
    await m1.barrier()
    await m1.clock.advance_to(action.expires_at)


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
    m1.endings[action.id] = None if running else Ending()
    m1.offer(action)
    await (m1.expect_started(action) if running else m1.expect_runs(action))
    m1.approve(action)
    m1.offer(action)
    await m1.stored()
    m1.endings[action.id] = Ending()
    await m1.expect_runs(action)


@case("approval.at-most-once", "callback.once")
async def replay_after_resume(m1: M1Scene) -> None:
    """A server that replays the whole stream makes nothing run or be reported again."""
    await m1.expect_runs(ran := m1.offer())
    m1.deny(denied := m1.propose())
    await m1.expect_rejected(denied, "approval")
    m1.feed.replays = True
    await m1.break_stream()
    m1.approve(denied)
    await m1.barrier()
    m1.expect_one_callback(ran, denied)


@case("approval.at-most-once")
async def replay_much_later(m1: M1Scene) -> None:
    """An id is still remembered after an hour and forty other actions."""
    m1.clock.require(3_600_000)
    await m1.expect_runs(action := m1.offer(m1.action(7_200_000)))
    for other in [m1.offer() for _ in range(40)]:
        await m1.expect_runs(other)
    await m1.clock.advance(3_600_000)
    m1.offer(action)


@case("approval.conflict")
async def swapped_before_approval(m1: M1Scene) -> None:
    """Validly signed other args under a waiting id do not take its approval."""
    action = m1.propose()
    await m1.barrier()
    m1.offer(with_other_args(m1, action))
    await m1.outcome(action)


@case("approval.conflict")
async def stretched_before_approval(m1: M1Scene) -> None:
    """A repeat with a later expiry does not keep a waiting action alive."""
    action = m1.propose(m1.forbid(short_lived(m1)))
    m1.propose(stretched(m1, action))
    await m1.barrier()
    await m1.clock.advance_to(action.expires_at)
    m1.approve(action)
    await m1.outcome(action)


@case("approval.conflict")
async def stretched_after_expiry(m1: M1Scene) -> None:
    """Nor does it revive one that has been rejected."""
    await m1.expect_rejected(action := m1.offer(m1.action(-1000)), "expiry")
    m1.offer(stretched(m1, action))


@case("approval.malformed", each=deviations.MALFORMED_APPROVALS)
async def malformed_approval(m1: M1Scene, send: FalseApproval) -> None:
    """It approves nothing, and a proper approval still works afterwards."""
    await expect_no_approval_from(m1, send)


@case("approval.malformed")
async def junk_does_not_stop_the_stream(m1: M1Scene) -> None:
    """Proposals that are not objects, or name nothing, are passed over."""
    deviations.send_junk(m1)
    m1.offer(m1.forbid(m1.action(execution_id="..")))
    await m1.barrier()
