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


class _Ticker:
    """One timer for a loop's long countdowns, since nearly all of them are cancelled at once."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self.countdowns: set[Countdown] = set()
        self.next = loop.call_later(TICK_SECONDS, self._tick)

    def _tick(self) -> None:
        for countdown in list(self.countdowns):
            countdown.tick()
        if self.countdowns:
            self.next = self._loop.call_later(TICK_SECONDS, self._tick)
        else:
            del _tickers[self._loop]


_tickers: dict[asyncio.AbstractEventLoop, _Ticker] = {}


class Countdown:
    """Calls `expire` after `seconds` of ticks. A late tick counts the same as any other."""

    def __init__(self, seconds: float, expire: Callable[[], object]) -> None:
        self._loop = loop = asyncio.get_running_loop()
        self._expire = expire
        self._last: asyncio.TimerHandle | None = None
        if seconds <= TICK_SECONDS:
            self._last = loop.call_later(seconds, expire)
        else:
            self._ticker = _tickers.get(loop) or _tickers.setdefault(loop, _Ticker(loop))
            self._ticker.countdowns.add(self)
            self._left_at_tick = seconds - max(0, self._ticker.next.when() - loop.time())

    def tick(self) -> None:
        if self._left_at_tick <= TICK_SECONDS:
            self._ticker.countdowns.remove(self)
            self._last = self._loop.call_later(self._left_at_tick, self._expire)
        self._left_at_tick -= TICK_SECONDS

    def cancel(self) -> None:
        if self._last:
            self._last.cancel()
        else:
            self._ticker.countdowns.discard(self)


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
