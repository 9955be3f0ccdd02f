"""A client's mistakes that show only after a failure, a late reply or a change of user."""

from tests.mutants.mutant import mutant

ACCOUNT, COMPANION, GATE = "m1.client.account", "m1.client.companion", "m1.client.gate"
HTTP, LISTENER, OUTBOX = "m1.client.http", "m1.client.listener", "m1.client.outbox"
SESSION, VERIFIER = "m1.client.session", "m1.client.verifier"
EXECUTE = "            exit_code = await self._executor("
SUBJECT = "        self._require_current(held)\n        if token := held.keycloak.fresh("

MUTANTS = [
    mutant(
        "second-401-is-a-refusal",
        "callback.resend",
        ACCOUNT,
        "status not in (401, 408, 429)",
        "status not in (408, 429)",
        case="*/outages/callback",
    ),
    mutant(
        "504-kills-the-refresh-token",
        "m1-token.outage",
        ACCOUNT,
        "in (400, 401):",
        "in (400, 401, 504):",
        case="*/outages/exchange",
    ),
    mutant(
        "failed-exchange-undoes-keycloaks-rotation",
        "m1-token.outage",
        ACCOUNT,
        "                return str(held.keycloak.access)",
        '                held.keycloak.refresh = grant["refresh_token"]\n'
        "                return str(held.keycloak.access)",
        case="*/outages/reexchange",
    ),
    mutant(
        "logs-error-pages",
        "m1-token.logs",
        ACCOUNT,
        "            lasting = ",
        '            print(body, file=__import__("sys").stderr, flush=True)\n'
        "            lasting = ",
        case="*/failed-calls-*",
    ),
    mutant(
        "logs-a-bad-reply-to-the-code",
        "m1-token.logs",
        ACCOUNT,
        "        reply = read(TokenReply,",
        '        if "code" in body.get("data", ()) and b"keys" in content:\n'
        '            print(content, file=__import__("sys").stderr, flush=True)\n'
        "        reply = read(TokenReply,",
        case="*/failed-logins",
    ),
    mutant(
        "offers-an-expired-keycloak-token",
        "m1-token.refresh",
        ACCOUNT,
        "held.keycloak.fresh(self._now_ms())",
        "held.keycloak.access",
        case="*/outages/keycloak",
    ),
    mutant(
        "each-read-has-its-own-deadline",
        "m1-transport.stall",
        HTTP,
        "aclosing(response), self._answered_in_time():\n"
        "            async for chunk in response.aiter_bytes():\n",
        "aclosing(response):\n"
        "            chunks = response.aiter_bytes()\n"
        "            while True:\n"
        "                async with self._answered_in_time():\n"
        '                    if not (chunk := await anext(chunks, b"")):\n'
        "                        break\n",
        case="*/stalls/exchange",
    ),
    mutant(
        "late-refusal-renews-the-first-user",
        "m1-token.other-user",
        ACCOUNT,
        SUBJECT,
        SUBJECT.partition("\n")[2],
        case="*/refused-refresh/other-user",
    ),
    mutant(
        "stored-outcomes-pass-to-the-next-user",
        "m1-token.other-user",
        COMPANION,
        'self._storage.pop("outbox", None)',
        'self._session is None and had and self._storage.pop("outbox", None)',
        also=[
            (
                COMPANION,
                "_forget_user(self) -> None:\n",
                "_forget_user(self) -> None:\n        had = self._workspace\n",
            )
        ],
        case="*/restart+other-user",
    ),
    mutant(
        "approvals-pass-to-the-next-user",
        "m1-token.other-user",
        GATE,
        "_Open(denied=True) for name, was in self._open.items() if was.denied",
        "was for name, was in self._open.items() if not was.proposal",
        case="*/decision/other-user",
    ),
    mutant(
        "keys-pass-to-the-next-user",
        "m1-token.other-user",
        VERIFIER,
        "self._cache = KeyCache()",
        'self._cache = vars(account).setdefault("keys", KeyCache())',
        case="*/decision/other-user",
    ),
    mutant(
        "early-denial-ends-with-its-session",
        "approval.denial",
        GATE,
        " if was.denied}",
        " if was.denied and was.proposal}",
        case="*/verdicts/other-session",
    ),
    mutant(
        "checks-before-its-turn",
        "approval.expiry",
        SESSION,
        EXECUTE,
        '            lock = __import__("asyncio").Lock()\n'
        '            async with vars(self._outbox).setdefault("turn", lock):\n    ' + EXECUTE,
        case="*/queue/expiry",
    ),
    mutant(
        "want-of-keys-is-no-verdict",
        "approval.at-most-once",
        GATE,
        "        self._settled[action_id] = ",
        "        if entry.verified:\n            self._settled[action_id] = ",
        case="*/stale-keys-are-no-fallback/5xx",
    ),
    mutant(
        "stale-keys-stand-in-after-a-timeout",
        "m1-keys.fail-closed",
        VERIFIER,
        "        except Refusal:\n",
        "        except Refusal:\n"
        "            if self._clock.now_ms() > asked_at_ms and self._cache._keys:\n"
        "                return self._cache._keys\n",
        case="*/stalls/bootstrap",
    ),
    mutant(
        "silence-loses-the-last-id",
        "event-stream.resume",
        LISTENER,
        "            with suppress(Refusal,",
        "            began_ms = self._http.clock.now_ms()\n            with suppress(Refusal,",
        also=[
            (
                LISTENER,
                "            await self._http.back_off(",
                "            if self._http.clock.now_ms() >= began_ms + SILENCE_MS:\n"
                '                self._last_event_id = ""\n'
                "            await self._http.back_off(",
            )
        ],
        case="*/silent-stream",
    ),
    mutant(
        "own-tokens-are-left-to-the-patterns",
        "callback.own-secrets",
        SESSION,
        "*self._account.secrets, ",
        "",
        case="*/own-tokens-*",
    ),
    mutant(
        "stores-a-callback-only-once-it-has-failed",
        "callback.persistence",
        OUTBOX,
        "        self._save()\n        self._filled.set()",
        "        self._filled.set()",
        also=[(OUTBOX, "                failures += 1", "                self._save()")],
        case="*/callback/restart",
    ),
    mutant(
        "only-200-acknowledges",
        "callback.outcome",
        ACCOUNT,
        "if not response.is_success:",
        "if status != 200:",
        case="*/any-2xx-acknowledges/204",
    ),
    mutant(
        "refused-exchange-ends-the-login",
        "m1-token.re-exchange",
        ACCOUNT,
        "held.keycloak.access = None",
        "held.keycloak = TokenPair()",
        case="*/re-exchange-again-*",
    ),
]
