"""The clocks that an instance is given. Times are whole milliseconds."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial

from .idle import Idleness


class SystemClock:
    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def monotonic_ms(self) -> int:
        return time.monotonic_ns() // 1_000_000

    def call_later(self, delay_ms: int, callback: Callable[[], object]) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(delay_ms / 1000, callback)


@dataclass(eq=False)
class VirtualTimer:
    due_ms: int
    callback: Callable[[], object]
    pending: list["VirtualTimer"]

    def cancel(self) -> None:
        if self in self.pending:
            self.pending.remove(self)


class VirtualClock:
    """Time that moves only when the runner says so."""

    def __init__(self, now_ms: int) -> None:
        self._now_ms = now_ms
        self._timers: list[VirtualTimer] = []

    def now_ms(self) -> int:
        return self._now_ms

    monotonic_ms = now_ms

    def call_later(self, delay_ms: int, callback: Callable[[], object]) -> VirtualTimer:
        in_context = partial(copy_context().run, callback)  # As the loop's own timers run.
        timer = VirtualTimer(self._now_ms + max(0, delay_ms), in_context, self._timers)
        self._timers.append(timer)
        return timer

    async def advance(
        self, to_ms: int, settle: Callable[[], Awaitable[object]] | None = None
    ) -> list[int]:
        """Fire what is due, in order, and return when the remaining timers are due."""
        while True:
            await (settle or Idleness().wait)()
            timer = min(self._timers, key=lambda timer: timer.due_ms, default=None)
            if timer is None or timer.due_ms > to_ms:
                self._now_ms = max(self._now_ms, to_ms)
                return sorted(timer.due_ms for timer in self._timers)
            timer.cancel()
            self._now_ms = timer.due_ms
            timer.callback()
