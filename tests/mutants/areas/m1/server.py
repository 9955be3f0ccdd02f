"""Mistakes in m1-agents."""

from tests.mutants.mutant import mutant

APP, AGENTS, SUBJECT = "m1.server.app", "m1.server.agents", "m1.server.subject"
TOKENS, KEYRING, JWKS = "m1.server.tokens", "m1.server.keyring", "m1.server.jwks"
DECODE = 'jwt.decode(token, keys[kid_of(token)], ["RS256"], SIGNATURE_ONLY)'
UNVERIFIED = 'jwt.decode(token, options={"verify_signature": False})'
REFRESH = 'who = tokens.check(grant.refresh_token, "refresh", self._now_ms())'
SIGN = "digest.sign(canonical.dumps(named), self._keys[self.active_kid], self._signing)"
PYTHONS_JSON = (
    '__import__("hmac").new(self._keys[self.active_kid], __import__("json").dumps('
    '{n: named[n] for n in ("action_id", "tool_name", "args")}, sort_keys=True, '
    'separators=(",", ":")).encode(), "sha256").hexdigest()'
)

MUTANTS = [
    mutant(
        "requires-an-audience",
        "exchange.audience",
        SUBJECT,
        '"type": claims',
        '"aud": claims.get("aud") == "account",\n        "type": claims',
        case="*audience*",
    ),
    mutant(
        "cacheable-tokens",
        "exchange.reply-form",
        APP,
        "to_wire(issued), headers=NO_STORE",
        "to_wire(issued)",
    ),
    mutant("401-for-everything", "exchange.errors", APP, "error.reason, 400", "error.reason, 401"),
    mutant(
        "honours-alg-none",
        "exchange.signature",
        SUBJECT,
        DECODE,
        f'{UNVERIFIED} if jwt.get_unverified_header(token)["alg"] == "none" else {DECODE}',
    ),
    mutant(
        "any-rsa-algorithm",
        "exchange.algorithm",
        SUBJECT,
        '["RS256"]',
        '["RS256", "RS512"]',
        case="*rs512",
    ),
    mutant(
        "issuer-by-prefix",
        "exchange.issuer",
        SUBJECT,
        'claims.get("iss") == issuer',
        'claims.get("iss", "").startswith(issuer)',
    ),
    mutant(
        "any-client", "exchange.client", SUBJECT, 'claims.get("azp") == binding.client_id', "True"
    ),
    mutant("takes-id-tokens", "exchange.client", SUBJECT, 'claims.get("typ") == "Bearer"', "True"),
    mutant(
        "exp-is-optional",
        "exchange.subject-expiry",
        SUBJECT,
        'claims.get("exp")',
        'claims.get("exp", 2**40)',
    ),
    mutant(
        "default-tenant",
        "exchange.tenant",
        SUBJECT,
        "get(binding.tenant_claim)",
        'get(binding.tenant_claim, "default")',
    ),
    mutant(
        "trusts-every-rsa-key",
        "exchange.encryption-key",
        SUBJECT,
        'jwk.get("use", "sig") == "sig" and jwk.get("alg", "RS256") == "RS256"',
        'jwk["kty"] == "RSA"',
    ),
    mutant(
        "jwks-only-by-age",
        "exchange.jwks-delay",
        JWKS,
        " if kid in self._keys else REFETCH_PAUSE_MS",
        "",
    ),
    mutant(
        "refresh-loses-the-tenant",
        "exchange.refresh",
        APP,
        REFRESH,
        f'{REFRESH}\n            who = Identity("default", who.subject)',
        case="*keeps-its-tenant",
    ),
    mutant(
        "single-use-refresh",
        "exchange.refresh-grace",
        APP,
        REFRESH,
        f"{REFRESH}\n"
        '            used = self.__dict__.setdefault("used", set())\n'
        "            if grant.refresh_token in used:\n"
        '                raise Refusal("invalid_grant", "used")\n'
        "            used.add(grant.refresh_token)",
    ),
    mutant("kind-unchecked", "exchange.token-kinds", TOKENS, 'claims["kind"] != kind', "False"),
    mutant(
        "refresh-never-expires",
        "exchange.lifetimes",
        TOKENS,
        "if now_ms >=",
        'if kind == "access" and now_ms >=',
    ),
    mutant("bootstrap-is-public", "m1-server.authentication", APP, "self._caller(request)  #", "#"),
    mutant(
        "any-tenant-reads",
        "m1-server.tenant-isolation",
        AGENTS,
        "if session.tenant != who.tenant:",
        "if False:",
    ),
    mutant(
        "any-tenant-posts",
        "m1-server.tenant-isolation",
        AGENTS,
        " or execution.session.tenant != who.tenant",
        "",
    ),
    mutant("short-keys", "m1-server.bootstrap", KEYRING, "token_urlsafe(32)", "token_urlsafe(16)"),
    mutant("signs-pythons-json", "m1-server.proposal", KEYRING, SIGN, PYTHONS_JSON),
    mutant(
        "signs-a-rounded-integer",
        "m1-server.ambiguous-args",
        KEYRING,
        "canonical.dumps(named)",
        'canonical.dumps(__import__("json").loads(__import__("json").dumps(named), '
        "parse_int=float))",
    ),
    mutant(
        "every-decision-approves",
        "m1-server.decisions",
        AGENTS,
        "APPROVED if approved else DENIED",
        "APPROVED",
    ),
    mutant(
        "resume-is-off-by-one",
        "m1-server.resume",
        AGENTS,
        "return int(last_event_id) if",
        "return int(last_event_id) + 1 if",
    ),
    mutant("no-overlap", "m1-server.rotation", KEYRING, "now_ms + ACTION_LIFETIME_MS", "now_ms"),
    mutant(
        "overlap-lasts-one-ttl",
        "m1-server.rotation",
        KEYRING,
        "now_ms + ACTION_LIFETIME_MS",
        "now_ms + TTL_SECONDS * 1000",
    ),
    mutant(
        "keys-never-retire", "m1-server.retirement", KEYRING, "if now_ms >= at_ms:", "if False:"
    ),
    mutant(
        "records-every-repeat",
        "m1-server.callbacks",
        AGENTS,
        "if not execution.outcomes:",
        "if True:",
    ),
    mutant(
        "last-outcome-wins",
        "m1-server.one-outcome",
        AGENTS,
        'raise Refusal("conflict", "the execution already has another outcome")',
        "execution.outcomes.clear()",
    ),
    mutant(
        "trusts-the-clients-redaction", "m1-server.scrubbing", AGENTS, "redact(getattr", "(getattr"
    ),
    mutant(
        "records-a-refused-callback-later",
        "m1-server.tenant-isolation",
        AGENTS,
        "        if execution is None or execution.session.tenant != who.tenant:\n",
        "        if execution and execution.session.tenant != who.tenant:\n"
        "            self.clock.call_later(50, lambda: execution.outcomes.append(callback))\n"
        "        if execution is None or execution.session.tenant != who.tenant:\n",
        case="*/another-tenants-callback",
    ),
]
