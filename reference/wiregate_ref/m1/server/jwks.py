"""The realm's signing keys, fetched when they are old or a token names an unknown one."""

import asyncio
from typing import Any

import httpx

from wiregate_ref.clock import Clock, deadline
from wiregate_ref.m1.protocol import OIDC
from wiregate_ref.m1.server.subject import signing_keys
from wiregate_ref.refusal import Refusal

MAX_AGE_MS = 300_000
REFETCH_PAUSE_MS = 10_000  # Anyone can send an unknown kid.
FETCH_MS = 10_000


class RealmKeys:
    def __init__(self, issuer: str, client: httpx.AsyncClient, clock: Clock) -> None:
        self.issuer, self._client, self._clock = issuer, client, clock
        self._keys: dict[str, Any] = {}
        self._fetched_at_ms: int | None = None
        self._fetching = asyncio.Lock()

    async def including(self, kid: str) -> dict[str, Any]:
        """The keys, with `kid` among them if the realm has it. Raises Refusal."""
        async with self._fetching:
            good_for_ms = MAX_AGE_MS if kid in self._keys else REFETCH_PAUSE_MS
            now_ms = self._clock.now_ms()
            if self._fetched_at_ms is None or now_ms - self._fetched_at_ms >= good_for_ms:
                self._keys, self._fetched_at_ms = await self._fetch(), now_ms
        return self._keys

    async def _fetch(self) -> dict[str, Any]:
        try:
            async with deadline(self._clock, FETCH_MS):
                response = await self._client.get(f"{self.issuer}{OIDC}/certs")
            return signing_keys(response.raise_for_status().json())
        except (httpx.HTTPError, OSError, ValueError, LookupError, TypeError, AttributeError):
            raise Refusal("temporarily_unavailable", "the realm's keys cannot be read") from None
