"""Who may subscribe to what. A subscription can make the host write, so it is denied by default."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from wiregate_ref.clock import Clock, deadline
from wiregate_ref.refusal import Refusal


@dataclass(frozen=True)
class Target:
    """A session, or one of its chats, on the host with this `instanceId`."""

    host: str
    session: str
    chat: str | None = None

    @classmethod
    def from_request(cls, request: Mapping[str, Any]) -> Self:
        """Only these three fields are read: whatever else a request claims grants nothing."""
        match request.get("host"), request.get("session"), request.get("chat"):
            case str(host), str(session), str() | None as chat:
                return cls(host, session, chat)
        raise Refusal("unknown-session", "the request names no session")

    @property
    def channel(self) -> str:
        return self.chat or self.session

    @property
    def with_parent(self) -> list["Target"]:
        """A chat needs its session too, and the session comes first."""
        return [Target(self.host, self.session), self] if self.chat else [self]


@dataclass(frozen=True)
class Selection:
    """A verified owner's choice. A new `revision` voids the leases of the old one."""

    target: Target
    revision: object = 1
    denied: bool = False


@dataclass(frozen=True)
class Readiness:
    """An inspector's evidence. The other fields matter only for `migration`; None is unverified."""

    state: Literal["native", "unknown", "legacy", "migration"]
    config_host: str | None = None  # The host whose configuration was read.
    enabled_at_startup: bool | None = None
    enabled_now: bool | None = None  # Never enough: the host froze the setting when it started.
    eligible: bool | None = None


@dataclass
class Policy:
    """Installed by trusted code, never taken from a request. Its fields may be changed later.

    `selection` is asked about a session and about its chat separately, and again at every use of
    a lease; `{target: Selection(target)}.get` is one. With no `inspector`, nothing is ready unless
    `host_restores` leaves restoration to the host. An inspector always has the last word.
    """

    selection: Callable[[Target], Selection | None] = lambda _target: None
    inspector: Callable[[Target], Awaitable[Readiness]] | None = None
    host_restores: bool = False
    observe_only: bool = False


def _refusal(reason: str) -> Refusal:
    return Refusal(reason, reason.replace("-", " "))


def _revision(policy: Policy, target: Target) -> object:
    try:
        selection = policy.selection(target)
    except Exception:  # Its text is the integration's, and may be private.
        raise _refusal("subscription-denied") from None
    if selection is None:
        raise _refusal("session-not-selected")
    if selection.denied:
        raise _refusal("subscription-denied")
    if selection.target != target:
        raise _refusal("subscription-scope-mismatch")
    return selection.revision


def readiness_problem(evidence: Readiness, target: Target) -> str | None:
    if evidence.state == "native":
        return None
    if evidence.state == "legacy":
        return "legacy-session-unsupported"
    if evidence.state != "migration":
        return "native-state-unverified"
    if evidence.config_host != target.host or evidence.enabled_at_startup is None:
        return "migration-config-unverified"
    if not evidence.enabled_at_startup:
        return "migration-disabled"
    if evidence.eligible is None:
        return "migration-eligibility-unverified"
    return None if evidence.eligible else "migration-ineligible"


class Grant:
    """The selections under which one lease was asked for."""

    def __init__(self, policy: Policy | None, target: Target, listed: Callable[[], bool]) -> None:
        if policy is None:
            raise _refusal("subscription-policy-required")
        self.policy, self.target, self._listed = policy, target, listed
        self._void: str | None = None
        self._revisions = self._current()

    async def inspect(self, clock: Clock, timeout_ms: int) -> None:
        """Check the readiness of the session and of the chat, within one deadline."""
        try:
            async with deadline(clock, timeout_ms):
                for target in self.target.with_parent:
                    if problem := await self._inspect(target):
                        raise _refusal(problem)
        except TimeoutError:
            raise _refusal("subscription-check-timeout") from None

    def confirm(self) -> None:
        """Raise unless the grant still holds. Once void, it stays void."""
        try:
            if not self._void and self._current() != self._revisions:
                self._void = "session-not-selected"
        except Refusal as refusal:
            self._void = refusal.reason
        if self._void:
            raise _refusal(self._void)

    def _current(self) -> list[object]:
        if not self._listed():
            raise _refusal("unknown-session")
        return [_revision(self.policy, target) for target in self.target.with_parent]

    async def _inspect(self, target: Target) -> str | None:
        if self.policy.inspector is None:
            return None if self.policy.host_restores else "native-state-unverified"
        try:
            return readiness_problem(await self.policy.inspector(target), target)
        except Exception:
            return "native-state-unverified"
