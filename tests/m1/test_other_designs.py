"""Clients that keep the rules in other ways than the reference must pass too.

A whole run of the client suites is left to `make interop`.
"""

from fnmatch import fnmatchcase

import pytest

from tests.mutants.hunt import cases_of, hunt
from tests.mutants.mutant import mutant
from tests.support.cli import command_line
from wiregate.live.journal import Journal

ACCOUNT, LISTENER = "m1.client.account", "m1.client.listener"
VERIFIER, SESSION = "m1.client.verifier", "m1.client.session"

REFRESH_TIMER = """pair.take(reply, asked_at_ms)
        async def renew():
            with __import__("contextlib").suppress(Refusal):
                if pair is self._held.agents:
                    await self._access_token()
        delay_ms = max(1000, pair.renew_at_ms - self._now_ms())
        self._http.clock.call_later(delay_ms, lambda: self._tasks.start(renew()))"""
CALL_AT_LOGIN = """self._replace(held)
        with __import__("contextlib").suppress(Refusal):
            await self.request("POST", "/warm-up")
"""
NEEDS_CALL_AT_LOGIN = """self._replace(held)
        await self.request("POST", "/chat")
"""
KEYS_ON_A_TIMER = """self._cache.store(keys, bootstrap.ttl_seconds, asked_at_ms)
        getattr(self, "_timer", __import__("asyncio").Future()).cancel()
        self._timer = self._clock.call_later(bootstrap.ttl_seconds * 1000, self._prefetch)"""
PREFETCH = """def _prefetch(self):
        async def fetch():
            with __import__("contextlib").suppress(Refusal):
                await self._fetching.join(self._fetch)
        self._fetching._tasks.start(fetch())

    async def _fetch(self)"""
RETRYING = """for attempt in range(3):
            try:
                response = await self.open(method, path, **options)
                if response.status_code < 500 or attempt == 2:
                    break
                await response.aclose()
            except Refusal as refusal:
                if attempt == 2 or refusal.reason != "unavailable":
                    raise
            await self._http.back_off(attempt)"""

DEBOUNCE = """                from wiregate_ref.clock import sleep
                await sleep(self._http.clock, 2000)
"""
NEEDS_REFRESH_EXPIRY = """assert OIDC not in url or b'"refresh_expires_in"' in content
        pair.take(reply, asked_at_ms)"""
DROPS_EARLY_APPROVALS = (
    "if action_id in self._open or not (approved or action_id in self._settled):"
)
JOINS_LOGIN = """        if self._verifiers:
            raise Refusal("pending", "a login is pending")
        state, verifier ="""
WAITS_ITS_TURN = """if (queue := vars(self._outbox).get("queue")) is not None:
            return queue.append((self, action_id))
        verdict = self._gate.verdict("""
NEXT_IN_TURN = """self._outbox.put(run.proposal.execution_id, result)
        for session, action_id in vars(self._outbox).pop("queue"):
            session._settle(action_id)"""
BACKOFF = "round(ceiling_ms * (1 + self.jitter()) / 2)"
OUTBOX = "m1.client.outbox"

DESIGNS = {
    "refreshes-on-a-timer": [(ACCOUNT, "pair.take(reply, asked_at_ms)", REFRESH_TIMER)],
    "calls-at-login": [(ACCOUNT, "self._replace(held)\n", CALL_AT_LOGIN)],
    "fetches-keys-on-a-timer": [
        (VERIFIER, "self._cache.store(keys, bootstrap.ttl_seconds, asked_at_ms)", KEYS_ON_A_TIMER),
        (VERIFIER, "async def _fetch(self)", PREFETCH),
    ],
    "closes-an-idle-stream": [(LISTENER, "SILENCE_MS = 840_000", "SILENCE_MS = 90_000")],
    "backs-off-for-30-s": [("m1.client.http", BACKOFF, "30_000")],
    "retries-every-request": [
        (ACCOUNT, "response = await self.open(method, path, **options)", RETRYING)
    ],
    "is-slow-to-retry-and-quick-to-time-out": [
        ("m1.client.http", "FIRST_BACKOFF_MS = 250", "FIRST_BACKOFF_MS = 5000"),
        ("m1.client.http", "REQUEST_MS = 30_000", "REQUEST_MS = 5000"),
    ],
    "runs-one-command-at-a-time": [
        (SESSION, "verdict = self._gate.verdict(", WAITS_ITS_TURN),
        (SESSION, "self._commands.start(", "self._outbox.queue = []; self._commands.start("),
        (SESSION, "self._outbox.put(run.proposal.execution_id, result)", NEXT_IN_TURN),
    ],
    "sweeps-for-expiry": [(SESSION, "call_later(left_ms,", "call_later(30_000,")],
}
# An edit, the cases that it concerns, and the SHOULDs that it may break.
VARIANTS = {
    "no-action-id-in-callbacks": (
        (OUTBOX, "exclude_none=True", 'exclude_none=True, exclude={"action_id"}'),
        ["*/outcome-is-posted/success", "*/tampered/args"],
        set(),
    ),
    "window-id-on-the-redirect-uri": (
        ("m1.client.login", "+ REDIRECT_TARGET", '+ REDIRECT_TARGET + "?windowId=1"'),
        ["m1-login/code-flow/*", "m1-login/stray-state/unknown", "m1-login/state-*"],
        set(),
    ),
    "lower-cases-the-redirect-host": (
        ("m1.client.login", "+ REDIRECT_TARGET", "+ REDIRECT_TARGET.lower()"),
        ["m1-login/code-flow/*"],
        set(),
    ),
    "joins-a-pending-login": (
        ("m1.client.login", "        state, verifier =", JOINS_LOGIN),
        ["*/attempts-differ", "m1-login/overlapping-*", "m1-login/state-*", "*/first-call-*"],
        set(),
    ),
    "fails-its-login-with-the-exchange": (
        (ACCOUNT, "self._replace(held)\n", NEEDS_CALL_AT_LOGIN),
        ["*/redirected-call/*", "*/failed-exchange-has-no-fallback/*"],
        set(),
    ),
    "always-stores-its-buffer": (
        (OUTBOX, "storage if settings.persistent_buffer else None", "storage"),
        ["*/buffer-is-in-memory-by-default", "*/stored-buffer-*", "*/backoff/sign-out"],
        set(),
    ),
    "never-reports-an-undecided-action": (
        (SESSION, "if left_ms > 0:", "if False:"),
        ["*/unapproved-action-never-runs", "*-waiting-for-approval", "*/decision/expiry"],
        {"approval.report"},
    ),
    "debounces-callbacks-for-2-s": (
        (OUTBOX, "_filled.wait()\n", "_filled.wait()\n" + DEBOUNCE),
        ["*/last-moment", "*/no-fetch-inside-the-ttl/*", "*/callback/sign-out"],
        set(),
    ),
    "needs-refresh-expires-in": (
        (ACCOUNT, "pair.take(reply, asked_at_ms)", NEEDS_REFRESH_EXPIRY),
        ["m1-login/code-flow/vscode", "*/expired-refresh-token"],
        set(),
    ),
    "retries-after-two-minutes": (
        ("m1.client.http", BACKOFF, "120_000"),
        ["*/resent-after/5xx", "*/resumes-after/drop"],
        {"m1-transport.promptness"},
    ),
    "drops-early-approvals": (
        ("m1.client.gate", "if action_id not in self._settled:", DROPS_EARLY_APPROVALS),
        ["*/approval-comes-first/same-*", "*/early-approval-*", "*/denial-is-final/adp"],
        {"approval.any-order", "approval.report"},
    ),
}


def verdicts(edit, patterns):
    cases = [case for glob in patterns for case in cases_of("m1") if fnmatchcase(case.id, glob)]
    assert len(cases) >= len(patterns)
    return hunt(mutant("variant", "", *edit), cases, lambda _result: False, patience=10)


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
def test_a_correct_variant_fails_no_must(name):
    edit, patterns, warnings = VARIANTS[name]
    unpassed = [result for result in verdicts(edit, patterns) if result.status != "pass"]
    assert {(r.status, r.broken) for r in unpassed} <= {("warn", rule) for rule in warnings}, [
        (r.case, r.message) for r in unpassed
    ]


@pytest.mark.slow
def test_an_idle_timer_on_the_stream_passes_every_time():
    (edit,) = DESIGNS["closes-an-idle-stream"]
    seen = verdicts(edit, ["*/no-fetch-inside-the-ttl/long-ttl"] * 4)
    assert [(result.status, result.message) for result in seen] == [("pass", None)] * 4


@pytest.mark.slow
def test_a_long_backoff_is_not_waited_for(monkeypatch):
    waited_out, wait = [], Journal.wait

    async def counting(journal, condition, seconds):
        value = await wait(journal, condition, seconds)
        waited_out.append(0 if value else seconds)
        return value

    monkeypatch.setattr(Journal, "wait", counting)
    (edit,) = DESIGNS["backs-off-for-30-s"]
    seen = verdicts(edit, ["*/resent-after/5xx", "*/failed-attempts/5xx"])
    assert [result.status for result in seen] == ["pass", "pass"]
    assert sum(waited_out) < 1  # Its five backoffs come to 150 s.


@pytest.mark.slow
def test_a_client_with_no_denial_check_is_blamed_for_that():
    edit = SESSION, "kind in (APPROVED, DENIED)", "kind == APPROVED"
    seen = verdicts(edit, ["*/interleaved-actions", "*/denial-is-final/*", "*ed/decision/denial"])
    assert [r.case for r in seen if (r.status, r.broken) != ("fail", "approval.denial")] == []


@pytest.mark.interop
@pytest.mark.parametrize("name", DESIGNS)
def test_it_conforms(wiregate, name):
    first, *rest = DESIGNS[name]
    adapter = command_line(*mutant(name, "", *first, also=rest).command())
    selection = ("--profile", "m1-client", "--case", "m1-*")
    run = wiregate("run", "--adapter", adapter, *selection, "--strict", "--timeout", "10")
    assert run.status == 0, run.text
