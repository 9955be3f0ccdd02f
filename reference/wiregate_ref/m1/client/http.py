"""Requests with a deadline and a size limit, and the pause between attempts."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import httpx

from wiregate_ref.clock import Clock, deadline, sleep
from wiregate_ref.refusal import Refusal

REQUEST_MS = 30_000
MAX_BODY_BYTES = 1024 * 1024
FIRST_BACKOFF_MS = 250
MAX_BACKOFF_MS = 30_000


@dataclass(frozen=True)
class Http:
    client: httpx.AsyncClient
    clock: Clock
    jitter: Callable[[], float]

    @asynccontextmanager
    async def _answered_in_time(self) -> AsyncIterator[None]:
        try:
            async with deadline(self.clock, REQUEST_MS):
                yield
        except (httpx.HTTPError, OSError) as error:
            raise Refusal("unavailable", f"no answer ({type(error).__name__})") from None

    async def open(self, method: str, url: str, **options: Any) -> httpx.Response:
        """A response whose body is still to be read. Raises Refusal."""
        request = self.client.build_request(method, url, **options)
        async with self._answered_in_time():
            return await self.client.send(request, stream=True)

    async def read(self, response: httpx.Response) -> bytes:
        body = bytearray()
        async with aclosing(response), self._answered_in_time():
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise Refusal("unavailable", "the reply is larger than 1 MiB")
        return bytes(body)

    async def back_off(self, failures: int) -> None:
        ceiling_ms = min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS << min(failures, 16))
        await sleep(self.clock, round(ceiling_ms * (1 + self.jitter()) / 2))
