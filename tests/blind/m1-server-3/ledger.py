# ruff: noqa: C901
"""Sessions, their event logs, actions, keys and outcomes."""

import asyncio
import json
import re
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime

import signing
from identity import HttpError, log
from switch import on

from wiregate_kit import Refused

LIFE_MS = 600_000
HOUR_MS = 3_600_000
SHAPES = [
    re.compile(pattern, re.ASCII | re.DOTALL)
    for pattern in (
        r"(?=AKIA([A-Z0-9]{16}))",
        r"(?=ghp_([A-Za-z0-9]{36}))",
        r"Authorization: Bearer +(?=(\S+))",
        r"password=(\S+)",
    )
]
PEM = re.compile(
    r"-----BEGIN PRIVATE KEY-----(.*?)(?=-----END PRIVATE KEY-----)"
    if not on("pem-needs-bare-lf")
    else r"-----BEGIN PRIVATE KEY-----\n(.*?)\n(?=-----END PRIVATE KEY-----)",
    re.DOTALL,
)
DOTTED = re.compile(r"eyJ[\w.-]*", re.ASCII)


def scrub(text):
    """Find every secret in the untouched text, so that no mask hides another's start."""
    spans = [found.span(1) for shape in (*SHAPES, PEM) for found in shape.finditer(text)]
    spans += [found.span() for found in DOTTED.finditer(text) if found[0].count(".") >= 2]
    kept, at = [], 0
    for start, end in sorted(spans):
        if start >= at:
            kept += [text[at:start], "[redacted]"]
        at = max(at, end)
    return signing.SURROGATE.sub("\ufffd", "".join(kept) + text[at:])


@dataclass(eq=False)
class Session:
    id: str
    tenant: str
    made: int
    events: list = field(default_factory=list)
    streams: dict = field(default_factory=dict)  # From a stream's task to its wake-up event.

    def publish(self, kind, data, action):
        text = signing.write(data, -1)
        lines = text.splitlines() if on("event-splitlines") else [text]
        frame = "" if on("no-event-ids") else f"id: {len(self.events) + 1}\n"
        frame += f"event: {kind}\n" + "".join(f"data: {line}\n" for line in lines) + "\n"
        if on("crlf-events"):
            frame = ": event\r\n" + frame.replace("\n", "\r\n")
        self.events.append((frame.encode(), action))
        for wake in self.streams.values():
            wake.set()

    def listen(self):
        self.streams[asyncio.current_task()] = wake = asyncio.Event()
        return wake


@dataclass(eq=False)
class Action:
    id: str
    session: Session
    kid: str
    expires: int
    verdict: str = "waiting"
    outcome: dict | None = None


class Ledger:
    def __init__(self, clock):
        self.clock, self.sessions, self.actions = clock, {}, {}
        self.keys, self.active, self.rotations = {}, None, 0
        self.rotate()

    def listed(self):
        now = self.clock.now_ms()
        open_states = (
            ["waiting"] if on("key-pinned-only-while-waiting") else ["waiting", "approved"]
        )
        pinned = {
            action.kid
            for action in self.actions.values()
            if action.expires >= now and action.verdict in open_states and not action.outcome
        }
        self.keys = {k: v for k, v in self.keys.items() if k == self.active or k in pinned}
        return self.keys

    def rotate(self):
        self.rotations += 1
        number = self.rotations
        if on("kid-from-key-count"):
            number = len(self.keys) + 1
            while f"k{number}" in self.keys:
                number += 1
        self.active = f"k{number}"
        self.keys[self.active] = secrets.token_hex(32)

    def new_session(self, tenant):
        session = Session(secrets.token_hex(12), tenant, self.clock.now_ms())
        self.sessions[session.id] = session
        return session

    def owned(self, session_id, tenant):
        session = self.sessions.get(session_id)
        if session is None or session.tenant != tenant:
            raise HttpError(404, "not_found")
        if on("session-ttl-from-creation") and self.clock.now_ms() - session.made > HOUR_MS:
            raise HttpError(404, "not_found")
        return session

    def propose(self, session_id, tool_name, text):
        def integer(digits):
            if on("negative-integers-unchecked") and digits.startswith("-") and len(digits) < 300:
                return float(digits)
            if on("declines-big-integers") and abs(float(digits)) >= 2**53:
                raise Refused("inexact-number")
            return signing.read_number(digits)

        session, expires = self.sessions[session_id], self.clock.now_ms() // 1000 * 1000 + LIFE_MS
        action = Action(secrets.token_hex(12), session, self.active, expires)
        data = {
            "action_id": action.id,
            "execution_id": secrets.token_hex(12),
            "session_id": session_id,
            "tool_name": tool_name,
            "args": signing.parse(text, integer),
            "expires_at": datetime.fromtimestamp(expires // 1000, UTC).strftime(
                "%Y-%m-%dT%H:%M:%SZ"
            ),
            "digest_kid": self.active,
        }
        data["signed_digest"] = signing.digest(data, self.keys[self.active], {})
        self.actions[data["execution_id"]] = action
        session.publish("ACTION_PROPOSED", data, action)

    def decide(self, action_id, execution_id, approved):
        action = self.actions.get(execution_id)
        if (
            action is None
            or action.id != action_id
            or action.verdict != "waiting"
            or action.outcome
        ):
            raise Refused("decided")
        verdict = "approved" if approved else "denied"
        if self.clock.now_ms() >= action.expires:
            if on("late-approval-sticks"):
                action.verdict = verdict
            raise Refused("expired")
        action.verdict = verdict
        action.session.publish(f"ACTION_{verdict.upper()}", {"action_id": action.id}, action)

    def callback(self, execution_id, tenant, text):
        action, now = self.actions.get(execution_id), self.clock.now_ms()
        if action is None:
            raise HttpError(404, "not_found")
        if on("actions-kept-an-hour-from-proposal") and now > action.expires - LIFE_MS + HOUR_MS:
            raise HttpError(404, "not_found")
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            body = None
        state = body.get("state") if isinstance(body, dict) else None
        rejection = state == "rejected_no_approval"
        if action.session.tenant != tenant and not (rejection and on("rejection-skips-tenant")):
            raise HttpError(404, "not_found")
        if not rejection and state not in ("succeeded", "failed"):
            raise HttpError(400, "invalid_request")
        code = body.get("exit_code")
        texts = {name: body[name] for name in ("stdout", "stderr") if body.get(name) is not None}
        if not all(isinstance(value, str) for value in texts.values()):
            raise HttpError(400, "invalid_request")
        if code is not None and type(code) is not int:
            raise HttpError(400, "invalid_request")
        if on("exit-code-int32") and not -(2**31) <= (code or 0) < 2**31:
            raise HttpError(400, "invalid_request")
        if body.get("action_id") not in (None, action.id):
            if on("mismatch-logs-body"):
                log(f"callback names another action: {body!r}")
            raise HttpError(400, "invalid_request")
        if not rejection and action.verdict != "approved":
            raise HttpError(409, "not_approved")
        if (
            on("rejection-refused-after-expiry")
            and now >= action.expires
            and action.verdict != "approved"
        ):
            raise HttpError(410, "expired")
        outcome = {"state": state} | {name: scrub(value) for name, value in texts.items()}
        if on("cuts-long-output"):
            outcome = {name: value[:16_384] for name, value in outcome.items()}
        if code is not None:
            outcome["exit_code"] = code
        if action.outcome is None:
            action.outcome = outcome
        elif on("repeat-fills-in-output") and action.outcome["state"] == state:
            action.outcome = outcome | {k: v for k, v in action.outcome.items() if v != ""}
        elif action.outcome != outcome:
            raise HttpError(409, "already_recorded")
