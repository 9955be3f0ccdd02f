"""The approval gate: what came on the stream and the time go in, verdicts come out. No I/O."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

from wiregate_ref import canonical
from wiregate_ref.digest import Verified
from wiregate_ref.m1.protocol import read_time
from wiregate_ref.refusal import Refusal

Reason = Literal["digest", "expiry", "approval"]


@dataclass(frozen=True)
class Proposal:
    action_id: str
    execution_id: str
    expires_at_ms: int  # An unreadable expiry is one that has passed.
    content: bytes


def read_proposal(fields: dict[str, Any]) -> Proposal:
    """Raises Refusal if there is nowhere to report its outcome."""
    action_id, execution_id = fields.get("action_id"), fields.get("execution_id")
    if not (isinstance(action_id, str) and isinstance(execution_id, str)):
        raise Refusal("malformed", "a proposal lacks its ids")
    if not action_id or execution_id in ("", ".", ".."):
        raise Refusal("malformed", "a proposal has an id that cannot be used")
    expires_at_ms = read_time(fields.get("expires_at")) or 0
    return Proposal(action_id, execution_id, expires_at_ms, canonical.dumps(fields))


@dataclass(frozen=True)
class Run:
    proposal: Proposal
    action: Verified


@dataclass(frozen=True)
class Reject:
    proposal: Proposal
    reason: Reason


@dataclass
class _Open:
    proposal: Proposal | None = None
    checked: bool = False
    verified: Verified | None = None
    approved: bool = False
    denied: bool = False
    demanded: bool = False


class Gate:
    """Tell it what happened to an action, then ask for the verdict. Each id gets one, ever."""

    def __init__(self) -> None:
        self._open: defaultdict[str, _Open] = defaultdict(_Open)
        self._settled: dict[str, str] = {}

    def successor(self) -> "Gate":
        """For another stream, which may replay this one: only verdicts and denials carry over."""
        gate = Gate()
        gate._settled = self._settled
        gate._open |= {name: _Open(denied=True) for name, was in self._open.items() if was.denied}
        return gate

    def propose(self, proposal: Proposal) -> bool:
        """True if it is new, so that its digest has to be checked."""
        if proposal.action_id in self._settled:
            return False
        entry = self._open[proposal.action_id]
        if entry.proposal is None:
            entry.proposal = proposal
            return True
        if entry.proposal != proposal:
            # An approval names only the id, so nobody can tell which of the two it means.
            entry.checked, entry.verified = True, None
        return False

    def checked(self, action_id: str, verified: Verified | None) -> None:
        if (entry := self._open.get(action_id)) and not entry.checked:
            entry.checked, entry.verified = True, verified

    def decide(self, action_id: str, approved: bool) -> None:
        if action_id not in self._settled:
            entry = self._open[action_id]
            entry.approved |= approved
            entry.denied |= not approved

    def demand(self, action_id: str) -> None:
        """The user interface asked to run it. That is no approval."""
        if (entry := self._open.get(action_id)) and entry.proposal:
            entry.demanded = True

    def verdict(self, action_id: str, now_ms: int) -> Run | Reject | None:
        entry = self._open.get(action_id)
        if not (entry and entry.proposal and entry.checked):
            return None
        verdict: Run | Reject
        if entry.verified is None:
            verdict = Reject(entry.proposal, "digest")
        elif now_ms >= entry.proposal.expires_at_ms:
            verdict = Reject(entry.proposal, "expiry")
        elif entry.approved and not entry.denied:
            verdict = Run(entry.proposal, entry.verified)
        elif entry.denied or entry.demanded:
            verdict = Reject(entry.proposal, "approval")
        else:
            return None
        del self._open[action_id]
        self._settled[action_id] = verdict.reason if isinstance(verdict, Reject) else "ran"
        return verdict
