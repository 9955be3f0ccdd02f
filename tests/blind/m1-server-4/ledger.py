"""Sessions, their actions and events, and the keys that sign them."""

import base64
import secrets
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

from scrub import scrub
from signing import parse, sign, write
from switch import on
from web import Refusal

from wiregate_kit import Refused

LIFE_MS, MEMORY_MS, KEY_TTL = 900_000, 3_600_000, 300


@dataclass
class Session:
    tenant: str
    subject: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    count: int = 0
    events: list = field(default_factory=list)
    listeners: set = field(default_factory=set)

    def publish(self, kind, action):
        self.count += 1
        self.events.append((self.count, kind, action))
        for wake in self.listeners:
            wake.set()

    def acknowledge(self, text):
        """Drop the events up to this id, if it is one of ours."""
        if text.isascii() and text.isdigit() and len(text) < 20 and int(text) <= self.count:
            self.events = [event for event in self.events if event[0] > int(text)]


@dataclass
class Action:
    session: Session
    wire: dict
    made: int
    expiry: int
    approved: bool | None = None
    outcome: dict | None = None


class Ledger:
    def __init__(self, clock, binding):
        self.now, self.binding = clock.now_ms, binding
        self.sessions, self.actions = {}, {}
        self.keys, self.replaced, self.active = {}, {}, None
        self.rotate()

    def _retire(self):
        needed = {
            action.wire["digest_kid"]
            for action in self.actions.values()
            if action.expiry >= self.now()
            and not (on("retirement-ignores-approved") and action.approved is not None)
        }
        for kid, since in list(self.replaced.items()):
            if kid not in needed and self.now() - since > KEY_TTL * 1000:
                del self.keys[kid], self.replaced[kid]

    def rotate(self):
        self._retire()
        if self.active:
            self.replaced[self.active] = self.now()
        self.active = f"k{len(self.keys) + 1 if on('kid-from-count') else secrets.token_hex(6)}"
        self.replaced.pop(self.active, None)
        key, in_base64 = secrets.token_bytes(32), self.binding.get("key_encoding") == "base64"
        self.keys[self.active] = base64.b64encode(key).decode() if in_base64 else key.hex()

    def bootstrap(self):
        self._retire()
        return {"active_kid": self.active, "keys": dict(self.keys), "ttl_seconds": KEY_TTL}

    def new_session(self, tenant, subject):
        session = Session(tenant, subject)
        self.sessions[session.id] = session
        return session

    def signed(self, wire):
        wire = wire | {"digest_kid": self.active}
        return wire | {"signed_digest": sign(wire, self.keys[self.active], self.binding)}

    def propose(self, session_id, tool_name, text):
        if session_id not in self.sessions:
            raise Refused("unknown-session")
        session, end = self.sessions[session_id], (self.now() + LIFE_MS) // 1000
        wire = {
            "action_id": str(uuid.uuid4()),
            "execution_id": str(uuid.uuid4()),
            "session_id": session.id,
            "tool_name": tool_name,
            "args": parse(text),
            "expires_at": datetime.fromtimestamp(end, UTC).isoformat(),
        }
        action = Action(session, self.signed(wire), self.now(), end * 1000)
        self.actions[wire["execution_id"]] = action
        session.publish("ACTION_PROPOSED", action)

    def find(self, execution_id):
        if action := self.actions.get(execution_id):
            since = action.made if on("memory-counts-from-proposal") else action.expiry
            if self.now() <= since + MEMORY_MS:
                return action
        return None

    def decide(self, execution_id, approved):
        action = self.find(execution_id)
        if not action or action.outcome or self.now() >= action.expiry:
            raise Refused("closed")
        if action.approved is not None:
            if on("refused-decision-sticks"):
                action.approved = approved
            raise Refused("decided")
        action.approved = approved
        action.session.publish("ACTION_APPROVED" if approved else "ACTION_DENIED", action)

    def frame(self, number, kind, action):
        data = {"action_id": action.wire["action_id"]}
        if kind == "ACTION_PROPOSED":
            data = self.signed(action.wire) if on("signs-at-each-send") else action.wire
        lines = write(data).splitlines() if on("data-by-splitlines") else [write(data)]
        head = "" if on("no-event-ids") else f"id: {number}\n"
        body = "".join(f"data: {line}\n" for line in lines)
        return f"{head}event: {kind}\n{body}\n".encode()

    def record(self, action, body):
        state, code = body.get("state"), body.get("exit_code")
        texts = {name: body[name] for name in ("stdout", "stderr") if body.get(name) is not None}
        whole = type(code) is int or (type(code) is float and code.is_integer())
        if on("exit-code-int32") and whole:
            whole = -(2**31) <= code < 2**31
        if (
            state not in ("succeeded", "failed", "rejected_no_approval")
            or not (code is None or whole)
            or not all(isinstance(text, str) for text in texts.values())
        ):
            raise Refusal(422, "invalid_callback")
        if body.get("action_id") not in (None, action.wire["action_id"]):
            raise Refusal(422, "another_action")
        outcome = {name: scrub(text) for name, text in texts.items()}
        outcome |= {"state": state, "exit_code": code}
        if action.outcome:
            if on("repeat-fills-blanks") and state == action.outcome["state"]:
                action.outcome = outcome | {n: text for n, text in action.outcome.items() if text}
            elif outcome != action.outcome:
                raise Refusal(409, "has_outcome")
        elif state == "rejected_no_approval" or action.approved:
            action.outcome = outcome
        else:
            raise Refusal(409, "not_approved")
