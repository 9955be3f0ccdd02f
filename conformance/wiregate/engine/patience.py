"""Deadlines that count only the time in which this process was running.

A paused or starved runner wakes up to find every ordinary timer overdue, and would blame the
implementation for it.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

TICK_SECONDS = 0.1
STALL_SECONDS = 1.0


class Countdown:
    """Calls `expire` after `seconds` of ticks. A late tick counts the same as any other."""

    def __init__(self, seconds: float, expire: Callable[[], object]) -> None:
        self._left, self._expire = seconds, expire
        self._tick()

    def _tick(self) -> None:
        step = min(self._left, TICK_SECONDS)
        self._left -= step
        then = self._tick if self._left > 0 else self._expire
        self._timer = asyncio.get_running_loop().call_later(step, then)

    def cancel(self) -> None:
        self._timer.cancel()


@asynccontextmanager
async def patiently(seconds: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout`."""
    async with asyncio.timeout(None) as timeout:
        countdown = Countdown(seconds, lambda: timeout.reschedule(0))
        try:
            yield
        finally:
            countdown.cancel()


class StallWatch:
    """Tells whether this process has stood still for long enough to spoil a case in real time."""

    def __init__(self) -> None:
        self._stalled_at = 0.0
        self._awake_at = time.monotonic()
        self._tick()

    def _look(self) -> None:
        before, self._awake_at = self._awake_at, time.monotonic()
        if self._awake_at - before > STALL_SECONDS:
            self._stalled_at = self._awake_at

    def _tick(self) -> None:
        self._look()
        self._timer = asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick)

    def stalled_since(self, moment: float) -> bool:
        self._look()
        return self._stalled_at > moment

    def close(self) -> None:
        self._timer.cancel()
