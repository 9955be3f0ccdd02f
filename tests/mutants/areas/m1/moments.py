"""A client's mistakes that show on one route, at one moment, after a past or for an odd value."""

from tests.mutants.mutant import mutant

ACCOUNT, COMPANION, GATE = "m1.client.account", "m1.client.companion", "m1.client.gate"
HTTP, LISTENER, OUTBOX = "m1.client.http", "m1.client.listener", "m1.client.outbox"
SESSION, VERIFIER, REDACTION = "m1.client.session", "m1.client.verifier", "m1.redaction"
SEND = "return await self.client.send(request, stream=True)"
SETTLE = "        self._settled[action_id] = "
REPLY = "        reply = read(TokenReply, content, binding)\n"
LOG = 'print({}, file=__import__("sys").stderr, flush=True)'


def careless_on(route):
    return (
        f'lax = httpx.AsyncClient(verify=False, trust_env=False) if "{route}" in url else None\n'
        "            return await (lax or self.client).send(request, stream=True)"
    )


MUTANTS = [
    mutant(
        "runs-the-latest-twin-once-the-first-verifies",
        "approval.digest",
        GATE,
        "entry.checked, entry.verified = True, None",
        'entry.twin = None if entry.checked else canonical.loads(proposal.content)["args"]',
        also=[
            (
                GATE,
                "            entry.checked, entry.verified = True, verified\n",
                "            entry.checked, entry.verified = True, verified\n"
                '            if verified and getattr(entry, "twin", None):\n'
                "                verified.args.update(entry.twin)\n",
            )
        ],
        case="*/key-fetch/unsigned-twin",
    ),
    mutant(
        "inherited-name-counts-as-approved",
        "approval.requires-decision",
        GATE,
        "elif entry.approved and",
        'elif (entry.approved or action_id == "constructor") and',
        case="*/hard-ids",
    ),
    mutant(
        "ids-are-normalized",
        "approval.requires-decision",
        GATE,
        "elif entry.approved and",
        'elif (entry.approved or __import__("unicodedata").normalize("NFC", action_id)'
        " in self._settled) and",
        case="*/hard-ids",
    ),
    mutant(
        "denial-comes-too-late-for-a-key-fetch",
        "approval.denial",
        GATE,
        "entry.denied |= not approved",
        "entry.denied |= not (approved or (entry.approved and entry.proposal))",
        case="*/key-fetch/*denial",
    ),
    mutant(
        "remembers-a-thousand-ids",
        "approval.at-most-once",
        GATE,
        SETTLE,
        "        if len(self._settled) >= 1024:\n"
        "            del self._settled[next(iter(self._settled))]\n" + SETTLE,
        case="*much-later",
    ),
    mutant(
        "connect-forgets-verdicts",
        "approval.at-most-once",
        COMPANION,
        "self._gate.successor()",
        "Gate()",
        case="*/command/second-connect*",
    ),
    mutant(
        "expiry-is-not-reported",
        "approval.report",
        SESSION,
        "if left_ms > 0:",
        "if False:",
        case="*never-runs",
    ),
    mutant(
        "expiry-without-an-offset-is-utc",
        "approval.expiry-strict",
        GATE,
        '"expires_at")) or 0',
        """"expires_at")) or read_time(f"{fields.get('expires_at')}Z") or 0""",
        case="*/no-offset",
    ),
    mutant(
        "live-path-normalizes-text",
        "approval.runs",
        GATE,
        "canonical.dumps(fields))",
        'canonical.dumps(fields).replace("\\ufeff".encode(), b""))',
        case="*/vectors-that-verify",
    ),
    mutant(
        "active-kid-is-not-checked",
        "m1-keys.strict-reply",
        "m1.messages",
        "if self.active_kid not in self.keys:",
        "if False:",
    ),
    mutant(
        "ttl-of-zero-is-the-default",
        "m1-keys.ttl",
        VERIFIER,
        "keys, bootstrap.ttl_seconds,",
        "keys, bootstrap.ttl_seconds or 300,",
        case="*-zero",
    ),
    *(
        mutant(
            f"tls-is-off-for-{name}",
            "m1-transport.tls",
            HTTP,
            SEND,
            careless_on(route),
            case=f"*/certificate-goes-bad/{name}",
        )
        for name, route in (("stream", "/events/"), ("callback", "/webhook/"))
    ),
    mutant(
        "follows-keycloaks-redirect",
        "m1-transport.no-redirects",
        HTTP,
        "stream=True)",
        'stream=True, follow_redirects="/realms/" in url)',
        case="*/outages/keycloak",
    ),
    mutant(
        "no-deadline-for-a-body",
        "m1-transport.stall",
        HTTP,
        "aclosing(response), self._answered_in_time():",
        "aclosing(response):",
        case="*/stalls/callback",
    ),
    mutant(
        "waits-two-minutes-to-retry",
        "m1-transport.promptness",
        HTTP,
        "round(ceiling_ms * (1 + self.jitter()) / 2)",
        "120_000",
    ),
    mutant(
        "trusts-a-silent-stream",
        "event-stream.silence",
        LISTENER,
        "SILENCE_MS = 840_000",
        "SILENCE_MS = 10**12",
    ),
    mutant(
        "one-cursor-for-all-sessions",
        "event-stream.switch",
        LISTENER,
        'self._last_event_id = ""',
        'self._last_event_id = getattr(account, "cursor", "")',
        also=[(LISTENER, "_id = parser.last", "_id = self._account.cursor = parser.last")],
    ),
    mutant(
        "gives-up-after-fifty-attempts",
        "callback.resend",
        OUTBOX,
        "if await self._settles(*oldest):",
        "if await self._settles(*oldest) or failures == 50:",
        case="*/outages/callback",
    ),
    mutant(
        "a-new-session-loses-running-commands",
        "callback.outcome",
        SESSION,
        "self._commands.start(",
        "self._tasks.start(",
        case="*/command/*other-session",
    ),
    mutant(
        "commands-share-one-buffer",
        "callback.outcome",
        SESSION,
        "stdout, stderr = Capture(), Capture()",
        "stdout, stderr = self._out = (Capture(), Capture())",
        also=[
            (SESSION, "run.action, stdout.write,", "run.action, lambda b: self._out[0].write(b),")
        ],
        case="*interleaves",
    ),
    mutant(
        "pattern-needs-a-word-boundary",
        "callback.redaction",
        REDACTION,
        "(?:AKIA|ASIA)",
        r"\b(?:AKIA|ASIA)",
        case="*/aws-key",
    ),
    mutant(
        "cuts-before-it-redacts",
        "callback.redaction",
        REDACTION,
        "data = self._data\n",
        "data = self._data[:100_000]\n",
        case="*-borders",
    ),
    mutant(
        "rejection-names-the-key",
        "callback.own-secrets",
        SESSION,
        "reason=verdict.reason",
        'reason=f"{verdict.reason} under {[*self._verifier.secrets]}"',
        case="*/decision/forgery*",
    ),
    mutant(
        "logs-the-token-reply-in-base64",
        "m1-token.logs",
        ACCOUNT,
        REPLY,
        REPLY + "        " + LOG.format('__import__("base64").b64encode(content)') + "\n",
    ),
    mutant(
        "logs-keys-that-it-cannot-parse",
        "m1-token.logs",
        VERIFIER,
        "        except Refusal:\n",
        "        except Refusal:\n            " + LOG.format('locals().get("body")') + "\n",
        case="*/outages/bootstrap",
    ),
    mutant(
        "sign-out-leaves-the-session-running",
        "m1-token.sign-out",
        COMPANION,
        "        await self._forget_user()\n",
        "",
        case="*/decision/sign-out",
    ),
    mutant(
        "next-user-sends-the-buffer",
        "m1-token.other-user",
        COMPANION,
        'self._storage.pop("outbox", None)',
        "pass",
        case="*/backoff/sign-out",
    ),
    mutant(
        "login-keeps-the-exchanged-tokens",
        "m1-token.other-user",
        ACCOUNT,
        "        self._replace(held)\n",
        "        held.agents = before.agents\n        self._replace(held)\n",
    ),
]
