"""The state of m1-agents: sessions, their events, and the outcomes of actions. No I/O."""

import json
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from wiregate_ref import digest
from wiregate_ref.clock import Clock
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.event_stream import frame
from wiregate_ref.m1.messages import Callback
from wiregate_ref.m1.protocol import APPROVED, DENIED, PROPOSED, REJECTED, write_time
from wiregate_ref.m1.redaction import redact
from wiregate_ref.m1.server.keyring import ACTION_LIFETIME_MS, Keyring
from wiregate_ref.m1.server.subject import Identity
from wiregate_ref.m1.server.tokens import Tokens
from wiregate_ref.refusal import Refusal


@dataclass
class Session:
    id: str
    tenant: str
    frames: list[bytes] = field(default_factory=list)  # An event's id is its place, from 1.
    watchers: set[Callable[[], None]] = field(default_factory=set)

    def resume_point(self, last_event_id: str) -> int:
        """An id that this session never gave means the start."""
        known = last_event_id.isdecimal() and len(last_event_id) < 10
        return int(last_event_id) if known and int(last_event_id) <= len(self.frames) else 0


@dataclass
class Execution:
    session: Session
    action_id: str
    approved: bool = False
    outcomes: list[Callback] = field(default_factory=list)


class Agents:
    def __init__(self, clock: Clock, binding: Binding, signing: digest.Binding) -> None:
        self.clock, self.binding = clock, binding
        self.tokens = Tokens()
        self.keyring = Keyring(signing)
        self.sessions: dict[str, Session] = {}
        self.executions: dict[str, Execution] = {}
        self.on_outcome: Callable[[Callback], object] = lambda _callback: None

    def session(self, who: Identity, session_id: str | None = None) -> Session:
        """A session belongs to the tenant that first names it."""
        session_id = session_id or secrets.token_hex(8)
        session = self.sessions.setdefault(session_id, Session(session_id, who.tenant))
        if session.tenant != who.tenant:
            raise Refusal("not_found", "there is no such session")
        return session

    def draft(self, session: Session, tool_name: str, args: dict[str, Any]) -> dict[str, Any]:
        """A signed action that has not been sent yet. Raises Refusal."""
        action = self.keyring.sign(
            {
                "action_id": f"act-{secrets.token_hex(6)}",
                "execution_id": f"exe-{secrets.token_hex(6)}",
                "session_id": session.id,
                "tool_name": tool_name,
                "args": args,
                "expires_at": write_time(self.clock.now_ms() + ACTION_LIFETIME_MS),
            }
        )
        self.executions[action["execution_id"]] = Execution(session, action["action_id"])
        return action

    def propose(self, session: Session, tool_name: str, args: dict[str, Any]) -> dict[str, Any]:
        action = self.draft(session, tool_name, args)
        self.publish(session, PROPOSED, action)
        return action

    def decide(self, execution_id: str, approved: bool) -> None:
        execution = self.executions[execution_id]
        execution.approved |= approved  # A client may have run it already.
        decision = {"action_id": execution.action_id}
        self.publish(execution.session, APPROVED if approved else DENIED, decision)

    def publish(self, session: Session, kind: str, message: dict[str, Any]) -> None:
        data = json.dumps(self.binding.to_wire(message), ensure_ascii=False)
        session.frames.append(frame(str(len(session.frames) + 1), self.binding.wire(kind), data))
        for wake in session.watchers:
            wake()

    def record(self, who: Identity, execution_id: str, callback: Callback) -> None:
        execution = self.executions.get(execution_id)
        if execution is None or execution.session.tenant != who.tenant:
            raise Refusal("not_found", "there is no such execution")
        if callback.action_id not in (None, execution.action_id):
            raise Refusal("invalid_request", "the action is not this execution's")
        if not (execution.approved or callback.state == REJECTED):
            raise Refusal("conflict", "the action is not approved, so it cannot have run")
        if any(earlier.state != callback.state for earlier in execution.outcomes):
            raise Refusal("conflict", "the execution already has another outcome")
        if not execution.outcomes:
            output = {name: redact(getattr(callback, name) or "") for name in ("stdout", "stderr")}
            execution.outcomes.append(callback.model_copy(update=output))
            self.on_outcome(execution.outcomes[-1])
