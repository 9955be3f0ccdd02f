"""Sessions as append-only journals, the key ring, and the routes over them."""

import asyncio
import json
import math
import secrets
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone
from urllib.parse import parse_qsl, unquote

import signing
from identity import Mint, Realm
from scrub import scrub
from switch import on
from web import DeniedError, log

from wiregate_kit import Refused

ACTION_S, KEYS_TTL_S, HOUR_S, HEARTBEAT_MS = 600, 300, 3600, 900_000
EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
ACCESS_TYPE = "urn:ietf:params:oauth:token-type:access_token"
REJECTED = "rejected_no_approval"


@dataclass(eq=False)
class Session:
    id: str
    user: tuple
    journal: list = field(default_factory=list)
    streams: list = field(default_factory=list)
    actions: list = field(default_factory=list)


@dataclass(eq=False)
class Action:
    id: str
    session: Session
    expires: float
    approved: bool | None = None
    claimed: bool = False
    outcomes: list = field(default_factory=list)


@dataclass
class Key:
    text: str
    needed_until: float = 0


def _ambiguous(value):
    if isinstance(value, dict | list):
        return any(map(_ambiguous, value.values() if isinstance(value, dict) else value))
    if type(value) is not int:
        return False
    return (value if on("negative-integers-unchecked") else abs(value)) >= 2**53


def _frame(number, kind, data):
    if on("other-framing"):
        lines = json.dumps(data, indent=1).split("\n")
        body = "".join(f"data:{line}\r\n" for line in lines)
        return f": next\r\n{body}event:{kind}\r\nid:{number}\r\n\r\n"
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    lines = text.splitlines() if on("data-splitlines") else [text]
    head = "" if on("no-event-ids") else f"id: {number}\n"
    return f"{head}event: {kind}\n" + "".join(f"data: {line}\n" for line in lines) + "\n"


def _object(body, status=400):
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise DeniedError(status, "invalid_request")
    return value


class Agents:
    def __init__(self, clock, issuer, binding):
        self.clock, self.m1, self.digest = clock, binding["m1"], binding["digest"]
        self.realm = Realm(clock, issuer, self.m1)
        self.now = self.realm.now
        self.mint = Mint(self.now)
        self.sessions, self.executions, self.keys, self.bootstraps = {}, {}, {}, {}
        self.rotate()

    # What the agent, the operator and the administrator do.

    def rotate(self):
        self.kid = f"k{int(self.now())}" if on("kid-from-clock") else f"k{len(self.keys) + 1}"
        self.keys[self.kid] = Key(signing.key_text(secrets.token_bytes(32), self.digest))

    def new_session(self, user):
        session = Session(str(uuid.uuid4()), user)
        self.sessions[session.id] = session
        return session

    def propose(self, session_id, tool_name, text):
        args = signing.parse(text, signing.plain_integer)
        signing.canonical([args])
        session = self._session(session_id)
        if not session or not isinstance(args, dict) or _ambiguous(args):
            raise Refused
        lifetime, zone = ACTION_S, UTC
        if on("adds-to-args"):
            args = {"timeout_seconds": 30.0, **args}
            lifetime, zone = 2 * HOUR_S, timezone(timedelta(hours=-5, minutes=-30))
        action = Action(str(uuid.uuid4()), session, math.ceil(self.now() + lifetime))
        data = {
            "action_id": action.id,
            "execution_id": str(uuid.uuid4()),
            "session_id": session.id,
            "tool_name": tool_name,
            "args": args,
            "expires_at": datetime.fromtimestamp(action.expires, zone).isoformat(),
            "digest_kid": self.kid,
        }
        key = self.keys[self.kid]
        data["signed_digest"] = signing.sign(data, key.text, self.digest)
        if not (on("key-kept-for-first-action") and key.needed_until):
            key.needed_until = action.expires
        self.executions[data["execution_id"]] = action
        session.actions.append(action)
        self._publish(session, "ACTION_PROPOSED", data, action)

    def decide(self, action_id, execution_id, approved):
        action = self.executions.get(execution_id)
        if not action or action.id != action_id or action.approved is (not approved):
            raise Refused
        if action.approved is None:
            action.approved = approved
            kind = "ACTION_APPROVED" if approved else "ACTION_DENIED"
            self._publish(action.session, kind, {"action_id": action.id}, action)

    def _publish(self, session, kind, data, action=None):
        frame = _frame(len(session.journal) + 1, kind, data)
        session.journal.append((frame, action))
        for stream in session.streams:
            stream.push(frame)

    def _session(self, session_id):
        session = self.sessions.get(session_id)
        if session and session.actions:
            if on("forgets-sessions") and self.now() > session.actions[-1].expires + HOUR_S:
                return None
            if on("sweep-by-first-action") and self.now() > session.actions[0].expires + HOUR_S:
                return None
        return session

    # The routes.

    async def handle(self, call):
        folder, _, last = call.path.rpartition("/")
        if (call.method, call.path) == ("POST", "/auth/exchange"):
            call.reply(200, await self._exchange(call))
        elif (call.method, call.path) == ("GET", "/config/companion-bootstrap"):
            call.reply(200, self._bootstrap(self._user(call)))
        elif (call.method, call.path) == ("POST", "/chat"):
            call.reply(200, self._chat(call))
        elif (call.method, folder) == ("GET", "/events/stream/session"):
            await self._stream(call, unquote(last))
        elif (call.method, folder) == ("POST", "/webhook/callbacks"):
            await self._callback(call, unquote(last))
            call.reply(202 if on("many-streams") else 200, {})
        else:
            raise DeniedError(404, "not_found")

    def _user(self, call, kinds=("access",), timeless=False):
        scheme, _, token = call.headers.get("authorization", "").partition(" ")
        user = scheme.lower() == "bearer" and self.mint.read(token.strip(), kinds, timeless)
        if not user:
            raise DeniedError(401, "invalid_token")
        return user

    def _own(self, call, user, session, fold=str):
        if not session:
            raise DeniedError(404, "not_found")
        if on("private-sessions") and user != session.user:
            raise DeniedError(404, "not_found")
        if fold(user[0]) != fold(session.user[0]):
            if on("foreign-attempt-logs-headers"):
                log("cross-tenant attempt", call.headers)
            raise DeniedError(403, "forbidden")

    async def _exchange(self, call):
        if self.m1.get("exchange_body") == "json":
            form = {name: text for name, text in _object(call.body).items() if type(text) is str}
        else:
            form = dict(parse_qsl(call.body.decode("latin-1")))
        grant = form.get("grant_type")
        if grant == "refresh_token":
            return self.mint.refresh(form)
        if grant != EXCHANGE:
            raise DeniedError(400, "unsupported_grant_type" if grant else "invalid_request")
        if form.get("subject_token_type") != ACCESS_TYPE:
            raise DeniedError(400, "invalid_request")
        return self.mint.login(await self.realm.user(form.get("subject_token", "")))

    def _bootstrap(self, user):
        until, reply = self.bootstraps.get(user[0], (0, None))
        if on("bootstrap-cached") and self.now() < until:
            return reply
        keys = {
            kid: key.text
            for kid, key in self.keys.items()
            if kid == self.kid or self.now() <= key.needed_until
        }
        reply = {"active_kid": self.kid, "keys": keys, "ttl_seconds": KEYS_TTL_S}
        self.bootstraps[user[0]] = self.now() + KEYS_TTL_S, reply
        return reply

    def _chat(self, call):
        user = self._user(call)
        named = _object(call.body or b"{}").get("session_id")
        session = self.new_session(user) if named is None else self._session(str(named))
        self._own(call, user, session, str.casefold if on("chat-tenant-casefold") else str)
        self._publish(session, "CHAT_RECEIVED", {"session_id": session.id})
        return {"session_id": session.id}

    def _supersede(self, session):
        if not on("many-streams"):
            for old in session.streams:
                old.end_stream()
            session.streams.clear()

    async def _stream(self, call, session_id):
        last = call.headers.get("last-event-id", "")
        user = self._user(call, timeless=bool(last) and on("resume-ignores-expiry"))
        session = self._session(session_id)
        if session and on("supersede-before-check"):
            self._supersede(session)
        self._own(call, user, session)
        self._supersede(session)
        known = {str(number) for number in range(len(session.journal) + 1)}
        after = int(last) if last in known and not on("no-event-ids") else 0
        call.begin_stream()
        for number, (frame, action) in enumerate(session.journal, 1):
            later = str(number) > str(after) if on("ids-compared-as-text") else number > after
            if not later or not action or action.expires < self.now():
                continue
            if on("replay-skips-denied") and action.approved is False:
                continue
            call.push(frame)
        session.streams.append(call)
        timer = None

        def beat():
            nonlocal timer
            call.push(": alive\r\n\r\n")
            timer = self.clock.call_later(HEARTBEAT_MS, beat)

        if on("other-framing"):
            beat()
        try:
            await call.until_closed()
        finally:
            if timer:
                timer.cancel()
            if on("old-stream-unregisters-new"):
                session.streams.clear()
            elif call in session.streams:
                session.streams.remove(call)

    async def _callback(self, call, execution_id):
        kinds = ("access", "refresh") if on("callback-takes-refresh-token") else ("access",)
        user = self._user(call, kinds)
        action = self.executions.get(execution_id)
        self._own(call, user, action and self._session(action.session.id))
        if on("callback-needs-length") and "content-length" not in call.headers:
            raise DeniedError(411, "length_required")
        body = _object(call.body, 422)
        state = body.get("state")
        types = {"stdout": str, "stderr": str, "reason": str, "exit_code": int, "action_id": str}
        if state not in ("succeeded", "failed", REJECTED) or any(
            body.get(name) is not None and type(body[name]) is not kind
            for name, kind in types.items()
        ):
            raise DeniedError(422, "invalid_request")
        if body.get("action_id") not in (None, action.id):
            raise DeniedError(422, "another_action")
        own = [key.text for key in self.keys.values()]
        outcome = {"state": state}
        for name in ("stdout", "stderr"):
            if body.get(name) is not None:
                outcome[name] = scrub(name, body[name], own)
        if action.outcomes or action.claimed:
            if on("repeat-fills-output") and action.outcomes[0]["state"] == state:
                first = action.outcomes[0]
                first |= {name: text for name, text in outcome.items() if not first.get(name)}
            if on("repeat-logs-body"):
                log("repeated callback", call.body[:2048])
            if on("private-sessions"):
                raise DeniedError(409, "already_recorded")
            return
        action.claimed = on("early-callback-claims")
        lapsed = action.approved is None and self.now() > action.expires
        if (
            state != REJECTED
            and not action.approved
            and not (lapsed and on("lapsed-takes-outcome"))
        ):
            raise DeniedError(409, "not_approved")
        if state == REJECTED and on("rejection-races"):
            await asyncio.sleep(0.005)  # An audit write, between the check and the record.
        action.outcomes.append(outcome)
        log("recorded", execution_id, state)
