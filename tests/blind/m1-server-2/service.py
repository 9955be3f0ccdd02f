"""Sessions, actions, keys and callbacks, and the routes to them."""

import base64
import json
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import unquote

import signing
from identity import Identity
from scrub import scrub
from switches import on
from web import HttpError, log

from wiregate_kit import Refused

ACTION_SECONDS = 120 if on("short-lived-actions-added-args") else 600
KEEP_SECONDS = 3600
REJECTED = "rejected_no_approval"


@dataclass
class Key:
    kid: str
    text: str
    signs_from: float
    needed_until: float = 0


class Keyring:
    def __init__(self, now, binding):
        self.now, self.binding = now, binding
        self.keys, self.texts = [], []
        self.rotate()

    def active(self):
        return [key for key in self.keys if key.signs_from <= self.now()][-1]

    def listed(self):
        if self.keys:
            active, now = self.active(), self.now()
            self.keys = [
                key
                for key in self.keys
                if key is active or key.signs_from > now or key.needed_until >= now
            ]
        return self.keys

    def rotate(self):
        raw, keys = secrets.token_bytes(32), self.listed()
        in_base64 = self.binding.get("key_encoding") == "base64"
        self.texts.append(base64.b64encode(raw).decode() if in_base64 else raw.hex())
        number = len(keys) + 1 if on("kid-from-ring-size") else len(self.texts)
        delay = 300 if keys and on("staged-rotation") else 0
        keys.append(Key(f"k{number}", self.texts[-1], self.now() + delay))

    def lend(self, until):
        key = self.active()
        if not (on("key-kept-for-first-action") and key.needed_until):
            key.needed_until = until
        return key


@dataclass
class Session:
    id: str
    owner: tuple
    events: list = field(default_factory=list)
    streams: list = field(default_factory=list)
    count: int = 0


@dataclass
class Action:
    id: str
    session: Session
    created: float
    expires: float
    decision: str = "waiting"
    outcome: dict | None = None


def frame(number, kind, data):
    if on("crlf-multiline-events"):
        lines = [f"data:{line}" for line in json.dumps(data, indent=0).split("\n")]
        return "\r\n".join([": ping", "", *lines, f"event:{kind}", f"id:{number}", "", ""]).encode()
    text = json.dumps(data, ensure_ascii=False)
    lines = text.splitlines() if on("event-data-splitlines") else [text]
    head = "" if on("no-event-ids") else f"id: {number}\n"
    return (f"{head}event: {kind}\n" + "".join(f"data: {each}\n" for each in lines) + "\n").encode()


def safe_integer(text):
    number = int(text)
    if (number if on("negative-integers-unchecked") else abs(number)) >= 2**53:
        raise Refused("inexact-number")
    return number


class Service:
    def __init__(self, issuer, clock, binding):
        self.identity = Identity(issuer, clock, binding["m1"])
        self.now, self.digest = self.identity.now, binding["digest"]
        self.ring = Keyring(self.now, self.digest)
        self.sessions, self.actions, self.latest = {}, {}, {}

    def new_session(self, owner):
        session = self.latest[owner] = Session(secrets.token_hex(12), owner)
        self.sessions[session.id] = session
        return session

    def publish(self, session, kind, data, action=None):
        if on("event-ids-are-positions"):
            session.events = [e for e in session.events if e[1] and e[1].expires > self.now()]
            session.count = len(session.events)
        session.count += 1
        session.events.append((session.count, action, frame(session.count, kind, data)))
        for stream in session.streams:
            stream.write(session.events[-1][2])

    def propose(self, session_id, tool, text):
        session, args = self.sessions[session_id], signing.parse(text, safe_integer)
        if not isinstance(args, dict):
            raise Refused("malformed")
        if on("short-lived-actions-added-args"):
            args.setdefault("origin", "agent")
        action = Action(
            secrets.token_hex(12), session, self.now(), int(self.now()) + ACTION_SECONDS
        )
        key = self.ring.lend(action.expires)
        data = {
            "action_id": action.id,
            "execution_id": secrets.token_hex(12),
            "session_id": session.id,
            "tool_name": tool,
            "args": args,
            "expires_at": datetime.fromtimestamp(action.expires, UTC).isoformat(),
            "digest_kid": key.kid,
        }
        data["signed_digest"] = signing.sign(data, key.text, self.digest)
        self.actions[data["execution_id"]] = action
        self.publish(session, "ACTION_PROPOSED", data, action)

    def status(self, action):
        lapsed = action.decision == "waiting" and self.now() >= action.expires
        return "expired" if lapsed else action.decision

    def decide(self, action_id, execution_id, approved):
        action = self.actions.get(execution_id)
        if not action or action.id != action_id or self.status(action) != "waiting":
            raise Refused
        action.decision, session = "approved" if approved else "denied", action.session
        if on("decision-to-latest-session"):
            session = self.latest[session.owner]
        self.publish(session, f"ACTION_{action.decision.upper()}", {"action_id": action.id}, action)

    async def handle(self, request):
        match request.method, request.path.split("/")[1:]:
            case "POST", ["auth", "exchange"]:
                return await self.identity.exchange(request)
            case "POST", ["chat"]:
                return self.chat(request)
            case "GET", ["config", "companion-bootstrap"]:
                self.identity.user(request)
                keys = {key.kid: key.text for key in self.ring.listed()}
                return {"active_kid": self.ring.active().kid, "keys": keys, "ttl_seconds": 300}
            case "GET", ["events", "stream", "session", name]:
                return await self.stream(request, unquote(name))
            case "POST", ["webhook", "callbacks", name]:
                return self.callback(request, unquote(name))
        raise HttpError(404, "not_found")

    def admit(self, request, user, session):
        if session is None:
            raise HttpError(404, "not_found")
        if on("private-sessions") and user != session.owner:
            raise HttpError(404, "not_found")
        if user[0] != session.owner[0]:
            detail = request.headers if on("denial-logs-headers") else ""
            log(f"refused another tenant's request for session {session.id} {detail}")
            raise HttpError(403, "forbidden")

    def chat(self, request):
        user, name = self.identity.user(request), request.json().get("session_id")
        session = self.sessions.get(name) if isinstance(name, str) else None
        session = session or self.new_session(user)
        if not (on("chat-owner-by-subject") and user[1] == session.owner[1]):
            self.admit(request, user, session)
        self.publish(session, "MESSAGE_RECEIVED", {"session_id": session.id})
        return {"session_id": session.id}

    async def stream(self, request, name):
        last = request.headers.get("last-event-id", "")
        user = self.identity.user(request, timed=not (last and on("resume-skips-token-expiry")))
        session = self.sessions.get(name)
        self.admit(request, user, session)
        after = int(last) if last.isascii() and last.isdigit() and len(last) < 19 else 0
        if after > session.count and not on("event-ids-are-positions"):
            after = 0
        if on("one-stream-per-session"):
            while session.streams:
                session.streams.pop().finish()
        request.start(200, ("content-type", "text/event-stream"))
        for number, action, data in session.events:
            finished = action and action.outcome and on("replay-skips-finished-actions")
            if number > after and action and action.expires > self.now() and not finished:
                request.write(data)
        if on("subscribes-after-replay-drains"):
            await request.writer.drain()
        session.streams.append(request)
        try:
            while await request.reader.read(4096):
                pass
        finally:
            if request in session.streams:
                session.streams.remove(request)

    def callback(self, request, name):
        user, action = self.identity.user(request), self.actions.get(name)
        if action and on("actions-purged-from-creation"):
            action = action if self.now() < action.created + KEEP_SECONDS else None
        self.admit(request, user, action and action.session)
        body = request.json()
        state, code = body.get("state"), body.get("exit_code")
        texts = {part: body[part] for part in ("stdout", "stderr") if body.get(part) is not None}
        if (
            state not in ("succeeded", "failed", REJECTED)
            or not all(isinstance(text, str) for text in texts.values())
            or not (code is None or type(code) is int)
            or (on("exit-code-is-a-byte") and code is not None and not 0 <= code <= 255)
        ):
            if on("invalid-callback-logged-raw"):
                log(f"invalid callback for {action.id}: {request.body[:2000]!r}")
            raise HttpError(422, "invalid_callback")
        named = body.get("action_id", action.id)
        if named != action.id and (named is not None or on("null-action-id-mismatches")):
            raise HttpError(409, "another_action")
        known = [*self.ring.texts, *self.identity.grants]
        outcome = {"state": state} | {part: scrub(text, known) for part, text in texts.items()}
        if on("conflict-on-repeat-cut-output"):
            outcome = {part: text[:65536] for part, text in outcome.items()}
        if action.outcome:
            if on("repeat-updates-output") and action.outcome["state"] == state:
                action.outcome |= outcome
            if outcome != action.outcome or on("conflict-on-repeat-cut-output"):
                raise HttpError(409, "already_recorded")
            return {}
        barred = ("waiting", "denied", *([] if on("expired-counts-as-approved") else ["expired"]))
        if state != REJECTED and self.status(action) in barred:
            raise HttpError(409, "not_approved")
        if on("audit-write-needs-utf8"):
            try:
                "".join(outcome.values()).encode()
            except UnicodeEncodeError:
                raise HttpError(500, "internal") from None
        action.outcome = {k: signing.SURROGATE.sub("\ufffd", v) for k, v in outcome.items()}
        why = (texts if on("rejection-logged-before-scrub") else outcome).get("stderr", "")
        log(f"outcome of {action.id}: {state} {why[:2000] if state == REJECTED else ''}")
        return {}
