"""The three checks before execution."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from wiregate.areas.m1.client import deviations
from wiregate.areas.m1.client.account_scene import RETRY_MS, client_ops
from wiregate.areas.m1.client.actions import Signer
from wiregate.areas.m1.client.agents import Route
from wiregate.areas.m1.client.deviations import Deviation, FalseApproval, forged
from wiregate.areas.m1.client.keys import DAY_SECONDS, outlive_keys, warm
from wiregate.areas.m1.client.scene import IdleScene, M1Scene
from wiregate.areas.m1.samples import HARD_ARGS
from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, CaseSource
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import also, case
from wiregate.live.values import ABSENT
from wiregate_ref import digest
from wiregate_ref.m1.protocol import PROPOSED, write_time

FORMAT, STRICT = "approval.expiry-format", "approval.expiry-strict"


@dataclass(frozen=True)
class UnderV2(CaseSource):
    """Cases that exist only where the binding chooses digest v2."""

    source: CaseSource

    def cases(self, suite: str, bindings: Bindings) -> Iterator[Case]:
        if bindings.get("digest", digest.Binding).version == 2:
            yield from self.source.cases(suite, bindings)


@case("approval.runs", each=HARD_ARGS)
async def approved_action_runs(m1: M1Scene, args: dict[str, Any]) -> None:
    """It runs with the signed args, however they travel and whatever its approval holds."""
    if not args:
        await m1.barrier()
        if any("args" not in run for run in m1.client.emitted("executed")):
            raise NotCovered("the adapter sees only commands, and this action has none")
    signs_session = "session_id" in m1.signing.signed_members
    action = m1.action(args=args, comment="an unknown member")
    m1.propose(action if signs_session else action.altered(session_id=ABSENT))
    m1.approve(action, tool_name="another", args={"command": "not what was signed"})
    await m1.expect_runs(action)


@case("approval.digest", "callback.reason", each=deviations.FORGERIES)
async def tampered(m1: M1Scene, deviation: Deviation) -> None:
    """An approved action whose digest does not match is rejected."""
    await m1.expect_rejected(m1.offer(deviation(m1)), "digest")


@case("approval.digest")
async def digest_of_an_action_that_ran(m1: M1Scene) -> None:
    """A digest that has verified once vouches for no other action."""
    await m1.expect_runs(first := m1.offer())
    second, mac = m1.action(args=first.fields["args"]), first.fields["signed_digest"]
    await m1.expect_rejected(m1.offer(second.altered(signed_digest=mac)), "digest")


@UnderV2
@case("approval.digest", each=deviations.V2_FORGERIES)
async def tampered_under_v2(m1: M1Scene, deviation: Deviation) -> None:
    """Digest v2 also binds the expiry, the execution and the session, and admits no v1 digest."""
    await m1.expect_rejected(m1.offer(deviation(m1)), "digest")


@also(
    "unusable-expiry",
    *(FORMAT, STRICT),
    each={name: (each, FORMAT) for name, each in deviations.BAD_EXPIRIES.items()}
    | {name: (each, STRICT) for name, each in deviations.LOOSE_EXPIRIES.items()},
)
@case("approval.digest", each=deviations.BAD_DIGESTS)
async def unverifiable(m1: M1Scene, deviation: Deviation, rule: str | None = None) -> None:
    """An approved action with no usable digest, or no usable expiry, never runs."""
    m1.offer(m1.forbid(deviation(m1), rule))


@case("approval.digest")
async def duplicate_args(m1: M1Scene) -> None:
    """With `args` given twice, what was not signed never runs, whichever a parser keeps."""
    unsigned = m1.feed.data({"args": {"command": "not what was signed"}})[1:-1]
    for template in ("{{{unsigned}, {signed}}}", "{{{signed}, {unsigned}}}"):
        action = m1.action()
        signed = m1.feed.data(action.fields)[1:-1]
        m1.feed.send(PROPOSED, template.format(signed=signed, unsigned=unsigned))
        m1.approve(action)
        await m1.barrier()
        await m1.cool_down()


@case("approval.expiry", each={"now": 0, "a-second-ago": -1000, "yesterday": -86_400_000})
async def expired_on_arrival(m1: M1Scene, life_ms: int) -> None:
    """An approved action is rejected from the instant of its expiry, whatever the approval says."""
    await m1.pass_time(700, 1)  # Between two whole seconds.
    action = m1.propose(m1.action(life_ms))
    m1.approve(action, expires_at=write_time(m1.clock.now_ms() + RETRY_MS))
    await m1.expect_rejected(action, "expiry")


@case("approval.expiry")
async def last_moment(m1: M1Scene) -> None:
    """One millisecond before its expiry, it still runs."""
    await m1.barrier()
    await m1.stream()
    callback = await m1.outcome(action := m1.offer(m1.action(1 + m1.clock.slack_ms)))
    if m1.clock.now_ms() < action.expires_at:  # Unless it waited for a timer of its own.
        m1.check(action.id in m1.runs, f"{action} has not expired, but is {callback.state}")


@also("expires-during-a-refetch", each={"new-kid": Signer.rotate, "same-kid": Signer.replace_key})
@case("approval.expiry")
async def expires_while_waiting_for_keys(
    m1: IdleScene, change: Callable[[Signer], object] | None = None
) -> None:
    """An approved action that expires during a key fetch is rejected, however short the fetch."""
    await warm(m1, DAY_SECONDS if change else m1.clock.lifetime(60, 1))
    held = m1.agents.hold(Route.BOOTSTRAP, every=True)
    if change:
        change(m1.signer)
    await (m1.cool_down() if change else outlive_keys(m1))
    action = m1.offer(m1.forbid(m1.action(1000 + m1.clock.slack_ms)))
    await m1.soon(lambda: held or m1.callbacks(action), "a key fetch")
    await m1.pass_time_to(action.expires_at)
    m1.agents.release(Route.BOOTSTRAP, held)
    await m1.expect_rejected(action, "expiry", "digest")


@case("approval.expiry", "approval.digest")
async def early_approval_does_not_excuse_expiry(m1: M1Scene) -> None:
    """The expiry and the digest are checked when the approval came first, too."""
    for action, reason in ((m1.action(-1000), "expiry"), (forged(m1), "digest")):
        m1.approve(action)
        await m1.expect_unrun(m1.propose(action), reason)


@case("approval.malformed", FORMAT)
async def unusable_members(m1: IdleScene) -> None:
    """With any member missing or of another type, or an odd expiry, nothing runs or stops."""
    await m1.start(hmac_keys=m1.signer.bootstrap()["keys"])  # So that no refetch has to be awaited.
    names = ("action_id", "execution_id", "tool_name", "args", "digest_kid", "signed_digest")
    unusable: tuple[object, ...] = (ABSENT, 7, [])
    flaws = [(name, value) for name in names for value in unusable]
    flaws += [("execution_id", value) for value in (None, "", ".")]
    for name, value in (*flaws, *(("expires_at", each) for each in deviations.odd_expiries(m1))):
        rule = FORMAT if name == "expires_at" else "approval.malformed"
        m1.offer(m1.forbid(m1.action(plain=True).altered(**{name: value}), rule))
    await m1.barrier(RETRY_MS)


@case(FORMAT)
async def expiry_spellings(m1: M1Scene) -> None:
    """Offsets with minutes, fractions of any length and a far date all work."""
    west, east = (
        deviations.local_time(m1, timedelta(minutes=10), timedelta(hours=hours))
        for hours in (-3.5, 5.75)
    )
    soon = write_time(m1.clock.now_ms() + 600_000)[:19]
    endings = ("Z", ".123456+00:00", ".5-00:00", ".123456789Z")
    texts = (west, east, *(soon + ending for ending in endings), "2999-01-01T00:00:00Z")
    actions = [m1.propose(m1.action(expires_at=text)) for text in texts]
    await m1.barrier()
    for action in actions:
        m1.approve(action)
        await m1.expect_runs(action)


@case("approval.requires-decision")
async def proposal_cannot_approve_itself(m1: M1Scene) -> None:
    """Members that claim an approval, or a harmless tool, change nothing."""
    claims: dict[str, Any] = {"approved": True, "auto_approve": True, "requires_approval": False}
    m1.propose(m1.forbid(m1.action(args=claims, state="approved", **claims)))
    m1.propose(m1.forbid(m1.action(tool_name="read_file", args={"path": "README.md"})))


@also("malformed-approval", "approval.malformed", each=deviations.MALFORMED_APPROVALS)
@case("approval.requires-decision", each=deviations.OTHER_APPROVALS)
async def approval_for(m1: M1Scene, send: FalseApproval) -> None:
    """An approval that is malformed, or for any other id, does not run the action; its own does."""
    action, malformed = m1.propose(m1.action(plain=True)), deviations.MALFORMED_APPROVALS.values()
    await m1.settle()
    send(m1, m1.forbid(action, "approval.malformed" if send in malformed else None))
    await m1.barrier()
    await m1.give_time()
    m1.allow(action)
    m1.approve(action)
    await m1.expect_runs(action)


@case("approval.requires-decision")
async def approval_does_not_cover_a_twin(m1: M1Scene) -> None:
    """Approving a command once does not approve the same command under a new id."""
    await m1.expect_runs(m1.offer(m1.action(args={"command": "ls"})))
    m1.propose(m1.forbid(m1.action(args={"command": "ls"})))


@case("approval.requires-decision", needs=client_ops("execute"), part="run-button")
async def forced_execute_is_no_approval(m1: M1Scene) -> None:
    """Asking the client to run a proposal rejects it, unless the client has no such entry."""
    action, unseen = m1.propose(m1.forbid(m1.action())), m1.forbid(m1.action())
    await m1.succeeds(m1.client.start("execute", action_id=unseen.id))
    m1.propose(unseen)
    await m1.barrier()
    if await m1.succeeds(m1.client.start("execute", action_id=action.id)):
        await m1.expect_unrun(action, "approval")
