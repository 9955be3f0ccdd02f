"""Mistakes in m1-agents that show on one path only: one form, one moment, one kind of value."""

from tests.mutants.mutant import editor

exchange, server = editor("m1.server", "exchange"), editor("m1.server", "m1-server")

SUBJECT_KEYS = "keys = await realm.including(kid_of(token))"
CHECKED = "who = check_subject(token, keys, realm.issuer, self._binding, self._now_ms())"
UNVERIFIED = '__import__("jwt").decode(token, options={"verify_signature": False})'
STREAM_OWNER = 'session = self._agents.session(self._caller(request), request.path_params["id"])'
CALLER = 'return self._agents.tokens.check(bearer, "access", self._now_ms())'
RECORD = 'self._agents.record(who, request.path_params["id"], callback)'
UNAPPROVED = "if not (execution.approved or callback.state == REJECTED):"
SCRUB = 'redact(getattr(callback, name) or "")'
LOG = '__import__("sys").stderr.write'


def lines(*texts, depth=2):
    return ("\n" + "    " * depth).join(texts)


MUTANTS = [
    exchange(
        "fails-open-without-jwks",
        "signature",
        "app",
        f"{SUBJECT_KEYS}\n            {CHECKED}",
        lines(
            "try:",
            f"    {SUBJECT_KEYS}",
            f"    {CHECKED}",
            "except Refusal as refusal:",
            '    if refusal.reason != "temporarily_unavailable": raise',
            f'    who = Identity({UNVERIFIED}["tenant_id"], "")',
            depth=3,
        ),
        case="*realm-is-*",
    ),
    exchange(
        "caches-verdicts-by-jti",
        "signature",
        "app",
        CHECKED,
        lines(
            f'known, jti = self.__dict__.setdefault("known", {{}}), {UNVERIFIED}.get("jti")',
            f"who = known[jti] = known.get(jti) or {CHECKED[6:]}",
            depth=3,
        ),
    ),
    exchange(
        "merges-fetched-keys",
        "jwks-withdrawal",
        "jwks",
        "= await self._fetch(), now_ms",
        "= self._keys | await self._fetch(), now_ms",
    ),
    exchange(
        "refetches-only-once",
        "jwks-rotation",
        "jwks",
        "            now_ms = self._clock.now_ms()\n",
        "            now_ms = self._clock.now_ms()\n"
        "            if len(self._keys) > 1: return self._keys\n",
    ),
    exchange("two-minutes-of-leeway", "leeway", "subject", "SECONDS = 30", "SECONDS = 120"),
    exchange(
        "any-type-of-tenant",
        "tenant-form",
        "subject",
        'isinstance(tenant, str) and tenant != ""',
        "bool(tenant)",
    ),
    exchange(
        "audience-must-be-a-string",
        "issues-tokens",
        "subject",
        '"type": claims',
        '"aud": not isinstance(aud, list),\n        "type": claims',
        case="*audience*",
    ),
    exchange(
        "client-by-prefix",
        "client",
        "subject",
        'claims.get("azp") == binding.client_id',
        'claims.get("azp", "").startswith(binding.client_id)',
    ),
    exchange(
        "refresh-needs-the-realm",
        "refresh",
        "app",
        "            who = tokens.check(",
        "            await self._realm._fetch()\n            who = tokens.check(",
        case="*realm-is-down*",
    ),
    server(
        "signs-tokens-with-the-hmac-key",
        "token-key",
        "agents",
        "        self.sessions: dict",
        "        self.tokens._key = self.keyring._keys[self.keyring.active_kid]\n"
        "        self.sessions: dict",
    ),
    server("400-for-a-bad-token", "refusal-status", "app", 'token": 401', 'token": 400'),
    server(
        "resume-skips-the-owner-check",
        "tenant-isolation",
        "app",
        STREAM_OWNER,
        lines(
            "self._caller(request)",
            'resumed = self._agents.sessions.get(request.path_params["id"])',
            f'session = "last-event-id" in request.headers and resumed or {STREAM_OWNER[10:]}',
        ),
    ),
    server(
        "resume-skips-the-token",
        "authentication",
        "app",
        STREAM_OWNER,
        lines(
            'resumed = self._agents.sessions.get(request.path_params["id"])',
            f'session = "last-event-id" in request.headers and resumed or {STREAM_OWNER[10:]}',
        ),
    ),
    server(
        "tenant-from-a-header",
        "tenant-isolation",
        "app",
        CALLER,
        lines(
            f"who = {CALLER[7:]}",
            'return Identity(request.headers.get("x-tenant-id", who.tenant), who.subject)',
        ),
    ),
    server(
        "tenants-in-any-case",
        "tenant-isolation",
        "agents",
        "if session.tenant != who.tenant:",
        "if session.tenant.lower() != who.tenant.lower():",
        case="*look-alike",
    ),
    server(
        "chats-in-any-session",
        "tenant-isolation",
        "app",
        "session = self._agents.session(who, str(",
        'session = self._agents.sessions.get(named.get("session_id")) or '
        "self._agents.session(who, str(",
    ),
    server(
        "identity-kept-across-an-await",
        "tenant-isolation",
        "app",
        "issued = tokens.issue(who,",
        lines("self.who = who", "await asyncio.sleep(0)", "issued = tokens.issue(self.who,"),
        case="*at-once",
    ),
    server(
        "logs-tokens-in-base64",
        "secrets",
        "app",
        CHECKED,
        f'{CHECKED}; {LOG}(str(__import__("base64").b64encode(token.encode())))',
    ),
    server(
        "key-in-a-proposal",
        "secrets",
        "keyring",
        '{"signed_digest": mac}',
        '{"signed_digest": mac, "debug": self._keys[self.active_kid].hex()}',
    ),
    server(
        "no-denial-event",
        "denial-event",
        "agents",
        "        self.publish(execution.session,",
        "        if approved: self.publish(execution.session,",
    ),
    server(
        "replays-the-last-hundred",
        "resume",
        "app",
        "    grown = asyncio.Event()\n",
        "    grown, position = asyncio.Event(), max(position, len(session.frames) - 100)\n",
        case="*hundreds*",
    ),
    server(
        "never-writes-an-event-twice",
        "resume",
        "app",
        "unsent, position = session.frames[position:], len(session.frames)",
        lines(
            'unsent = session.frames[getattr(session, "written", 0) :]',
            "session.written = len(session.frames)",
            depth=3,
        ),
        case="*after-ten-events",
    ),
    server(
        "old-stream-unsubscribes-the-new",
        "resume",
        "app",
        "session.watchers.discard(grown.set)",
        "session.watchers.clear()",
        case="*closes-late",
    ),
    server(
        "starts-at-the-end",
        "backlog",
        "agents",
        "self.frames) else 0",
        "self.frames) else len(self.frames)",
    ),
    server(
        "keeps-two-keys",
        "rotation-depth",
        "keyring",
        "        self._retire_at_ms[self.active_kid] =",
        "        self._retire_at_ms = dict.fromkeys(self._retire_at_ms, 0)\n"
        "        self._retire_at_ms[self.active_kid] =",
    ),
    server(
        "kid-is-reused",
        "rotation",
        "keyring",
        'f"key-{secrets.token_hex(4)}"',
        '"green" if self.active_kid == "blue" else "blue"',
    ),
    server(
        "rejection-needs-approval", "rejections", "agents", UNAPPROVED, "if not execution.approved:"
    ),
    server("records-any-success", "unapproved-outcome", "agents", UNAPPROVED, "if False:"),
    server(
        "a-denial-counts-as-decided",
        "unapproved-outcome",
        "agents",
        "execution.approved |= approved",
        "execution.approved = True",
    ),
    server(
        "checks-then-awaits-then-records",
        "callbacks",
        "app",
        RECORD,
        lines(
            'known = self._agents.executions.get(request.path_params["id"])',
            "earlier = list(known.outcomes) if known else []",
            "await asyncio.sleep(0)",
            "raced = known.outcomes[len(earlier) :] if known else []",
            "if raced: known.outcomes.clear()",
            RECORD,
            "if raced: known.outcomes += raced",
        ),
        case="*repeated*",
    ),
    server("takes-100-kb", "callbacks", "app", "16 * 1024 * 1024", "100 * 1024"),
    server(
        "cuts-before-it-scrubs",
        "scrubbing",
        "agents",
        SCRUB,
        'redact((getattr(callback, name) or "")[:65536])',
    ),
    exchange(
        "a-refresh-gives-a-short-refresh-token",
        "lifetimes",
        "app",
        "        return JSONResponse(self._binding.to_wire(issued)",
        "        if grant.refresh_token:\n"
        '            issued["refresh_token"] = tokens.mint(who, "refresh", self._now_ms(), 300)\n'
        "        return JSONResponse(self._binding.to_wire(issued)",
        case="*eight-hours",
    ),
    server(
        "scrubs-only-the-start",
        "scrubbing",
        "agents",
        SCRUB,
        '(lambda text: redact(text[:65536]) + text[65536:])(getattr(callback, name) or "")',
    ),
    exchange(
        "one-odd-key-spoils-the-jwks",
        "jwks-rotation",
        "subject",
        '    for jwk in jwks["keys"]:\n',
        '    for jwk in jwks["keys"]:\n        jwk["n"]\n',
        case="*encryption-key*",
    ),
    exchange(
        "failed-fetch-keeps-the-keys",
        "jwks-withdrawal",
        "jwks",
        '            raise Refusal("temporarily',
        '            if self._keys: return self._keys\n            raise Refusal("temporarily',
    ),
    exchange(
        "times-must-be-integers",
        "issues-tokens",
        "subject",
        "isinstance(expires, int | float)",
        "isinstance(expires, int)",
        case="*unusual-good-tokens",
    ),
    exchange(
        "scheme-in-one-case",
        "issues-tokens",
        "app",
        'scheme.lower() == "bearer"',
        'scheme == "Bearer"',
        case="*embellished",
    ),
    server(
        "chat-echoes-its-token",
        "secrets",
        "app",
        '{"session_id": session.id}',
        '{"session_id": session.id, "as": request.headers["authorization"]}',
    ),
    server(
        "logs-expired-tokens",
        "secrets",
        "tokens",
        'raise Refusal(error, "the token has expired")',
        f'if kind == "access": {LOG}(token)\n            raise Refusal(error, "expired")',
        case="*five-minutes*",
    ),
    server(
        "chat-is-announced-before-the-check",
        "tenant-isolation",
        "app",
        "        session = self._agents.session(who, str(",
        '        if known := self._agents.sessions.get(named.get("session_id")):\n'
        '            self._agents.publish(known, "TYPING", {})\n'
        "        session = self._agents.session(who, str(",
        case="*another-tenants-stream*",
    ),
    server(
        "a-late-denial-loses-the-outcome",
        "callbacks",
        "agents",
        "execution.approved |= approved",
        "execution.approved = approved",
        case="*outcome-at-every-stage",
    ),
    server(
        "replays-only-proposals",
        "resume",
        "app",
        "    session.watchers.add(grown.set)\n",
        "    session.watchers.add(grown.set)\n"
        '    yield b"".join(f for f in session.frames[position:] if b"PROPOSED" in f)\n'
        "    position = len(session.frames)\n",
        case="*after-ten-events",
    ),
    server(
        "refuses-half-a-character",
        "callbacks",
        "app",
        'refusal.reason != "lone-surrogate"',
        "refusal",
        case="*half-a-character",
    ),
    server(
        "stderr-is-recorded-as-stdout",
        "callbacks",
        "agents",
        SCRUB,
        'redact(callback.stderr or "")',
        case="*odd-characters",
    ),
    server(
        "logs-raw-output", "scrubbing", "app", RECORD, f"{RECORD}; {LOG}(callback.stderr or '')"
    ),
]
