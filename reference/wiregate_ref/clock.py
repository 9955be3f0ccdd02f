"""Time as a dependency, in whole milliseconds so that boundaries are exact."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Protocol


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    def now_ms(self) -> int:
        """Wall time since the Unix epoch."""

    def monotonic_ms(self) -> int: ...

    def call_later(self, delay_ms: int, callback: Callable[[], object]) -> Timer: ...


class SystemClock:
    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def monotonic_ms(self) -> int:
        return time.monotonic_ns() // 1_000_000

    def call_later(self, delay_ms: int, callback: Callable[[], object]) -> Timer:
        return asyncio.get_running_loop().call_later(delay_ms / 1000, callback)


async def sleep(clock: Clock, delay_ms: int) -> None:
    due = asyncio.Event()
    timer = clock.call_later(delay_ms, due.set)
    try:
        await due.wait()
    finally:
        timer.cancel()


@asynccontextmanager
async def deadline(clock: Clock, delay_ms: int) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, on `clock`: raises TimeoutError when the time is up."""
    async with asyncio.timeout(None) as timeout:
        timer = clock.call_later(delay_ms, lambda: timeout.reschedule(0))
        try:
            yield
        finally:
            timer.cancel()
