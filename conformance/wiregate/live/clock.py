"""The runner's side of time. Cases use the same calls whether or not the adapter's is virtual."""

import asyncio
import time
from collections.abc import Callable

from wiregate.engine.errors import Unsupported, Violation
from wiregate.live.instance import Instance
from wiregate.live.journal import Journal

MAX_REAL_MS = 120_000
# In real time, a timer may fire this late and still pass. It may never fire early.
REAL_TIME_SLACK_MS = 3_000
_POLL_SECONDS = 0.002


class SceneClock:
    def __init__(self, virtual: bool) -> None:
        self.virtual = virtual
        # Near the real time, so that a library which ignores the injected clock still agrees.
        self.start_ms = self._now_ms = int(time.time()) * 1000
        self.instances: list[Instance] = []
        self.journal: Journal

    def now_ms(self) -> int:
        return self._now_ms if self.virtual else time.time_ns() // 1_000_000

    def elapsed_ms(self) -> int:
        return self.now_ms() - self.start_ms

    @property
    def slack_ms(self) -> int:
        """How far from a boundary a case must stay to know which side of it it is on."""
        return 0 if self.virtual else REAL_TIME_SLACK_MS

    def lifetime(self, virtual_ms: int, real_ms: int) -> int:
        """A lifetime that a peer sets: shortened where the case must really wait for it."""
        return virtual_ms if self.virtual else real_ms

    def require(self, duration_ms: int) -> None:
        """Give up at once on a case that would take too long in real time."""
        if not self.virtual and self.elapsed_ms() + duration_ms > MAX_REAL_MS:
            raise Unsupported("it takes over two minutes without a virtual clock (clock.advance)")

    async def advance(self, by_ms: int) -> None:
        await self.advance_to(self.now_ms() + by_ms)

    async def advance_to(self, at_ms: int) -> None:
        """Fire every timer due by then. First see on the wire whatever is already due."""
        self.require(at_ms - self.now_ms())
        if not self.virtual:
            while (remaining_ms := at_ms - self.now_ms()) > 0:
                await asyncio.sleep(remaining_ms / 1000)
        elif at_ms > self._now_ms:
            by_ms, self._now_ms = at_ms - self._now_ms, at_ms
            self.journal.note(f"clock +{by_ms / 1000:g} s")
            await self.timers()

    async def timers(self) -> list[int]:
        """When the pending timers are due. It lets the adapter's runnable work run first."""
        due: list[int] = []
        for instance in self.instances if self.virtual else ():
            reply = await instance.send("clock.advance", {"to_ms": self._now_ms}).wait()
            due += (reply.ok or {}).get("due_ms", ())
        return sorted(due)

    async def timer_within(
        self, by_ms: int, expected: str, unless: Callable[[], object] = lambda: False
    ) -> int | None:
        """Wait for a timer that is due within `by_ms`, and return when that is.

        Use it before advancing, when the implementation sets a timer on something that is still
        crossing a socket. None if `unless` came true first, and in real time.
        """
        give_up = time.monotonic() + self.journal.context.patience
        while self.virtual and not unless():
            due = await self.timers()
            if due and due[0] <= self._now_ms + by_ms:
                return due[0]
            if time.monotonic() > give_up:
                raise Violation(
                    f"expected a timer within {by_ms} ms for {expected}", timed_out=True
                )
            await asyncio.sleep(_POLL_SECONDS)
        return None

    async def set_jitter(self, sample: float) -> None:
        """Every random sample from now on is this one, from 0 to 1."""
        for instance in self.instances:
            await instance.send("clock.jitter", {"sample": sample}).wait()
