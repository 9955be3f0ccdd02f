"""Clients that keep the rules in other ways than the reference must pass too.

Each is a whole run of the client suites, so they are left to `make interop`.
"""

import pytest

from tests.mutants.mutant import mutant
from tests.support.cli import command_line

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
KEYS_ON_A_TIMER = """self._cache.store(keys, bootstrap.ttl_seconds, asked_at_ms)
        getattr(self, "_timer", __import__("asyncio").Future()).cancel()
        self._timer = self._clock.call_later(bootstrap.ttl_seconds * 1000, self._prefetch)"""
PREFETCH = """def _prefetch(self):
        async def fetch():
            with __import__("contextlib").suppress(Refusal):
                await self._fetching.join(self._fetch)
        self._fetching._tasks.start(fetch())

    async def _fetch(self)"""
IDLE_TIMEOUT = """chunks = response.aiter_bytes()
            while True:
                from wiregate_ref.clock import deadline
                async with deadline(self._http.clock, 45_000):
                    chunk = await anext(chunks, None)
                if chunk is None:
                    return
"""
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

DESIGNS = {
    "refreshes-on-a-timer": [(ACCOUNT, "pair.take(reply, asked_at_ms)", REFRESH_TIMER)],
    "calls-at-login": [(ACCOUNT, "self._replace(held)\n", CALL_AT_LOGIN)],
    "fetches-keys-on-a-timer": [
        (VERIFIER, "self._cache.store(keys, bootstrap.ttl_seconds, asked_at_ms)", KEYS_ON_A_TIMER),
        (VERIFIER, "async def _fetch(self)", PREFETCH),
    ],
    "closes-an-idle-stream": [
        (LISTENER, "async for chunk in response.aiter_bytes():\n", IDLE_TIMEOUT)
    ],
    "retries-every-request": [
        (ACCOUNT, "response = await self.open(method, path, **options)", RETRYING)
    ],
    "is-slow-to-retry-and-quick-to-time-out": [
        ("m1.client.http", "FIRST_BACKOFF_MS = 250", "FIRST_BACKOFF_MS = 5000"),
        ("m1.client.http", "REQUEST_MS = 30_000", "REQUEST_MS = 5000"),
    ],
    "sweeps-for-expiry": [(SESSION, "call_later(left_ms,", "call_later(30_000,")],
}


@pytest.mark.interop
@pytest.mark.parametrize("name", DESIGNS)
def test_it_conforms(wiregate, name):
    first, *rest = DESIGNS[name]
    adapter = command_line(*mutant(name, "", *first, also=rest).command())
    selection = ("--profile", "m1-client", "--case", "m1-*")
    run = wiregate("run", "--adapter", adapter, *selection, "--strict", "--timeout", "10")
    assert run.status == 0, run.text
