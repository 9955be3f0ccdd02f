"""The runner's side of time. Cases use the same calls whether or not the adapter's is virtual."""

import asyncio
import math
import time
from dataclasses import dataclass

from wiregate.engine.errors import AdapterError, Finding, NotCovered, Unsupported, Violation
from wiregate.engine.link import JsonObject
from wiregate.engine.rules import highest_level
from wiregate.engine.schemas import op_problem
from wiregate.live.instance import Instance
from wiregate.live.journal import Journal

MINUTE_MS, HOUR_MS, DAY_MS = 60_000, 3_600_000, 86_400_000
MAX_REAL_MS = 120_000
# In real time, a timer may fire this late and still pass. It may never fire early.
REAL_TIME_SLACK_MS = 3_000
# How long an adapter has to stay silent to count as idle, unless its kit can say that it is.
QUIET_MS = 200
HALF_VIRTUAL = (
    "Put that timer on the instance's clock, or turn the kit's virtual clock off; see docs/kits.md."
)


@dataclass(frozen=True)
class RealTimer:
    """One that the implementation set on the system's clock, which the runner cannot move."""

    where: str
    after_ms: float
    due_ms: float | None  # Only while it is pending.

    def __str__(self) -> str:
        return f"{self.where} sets a timer of {self.after_ms / 1000:g} s on the real clock"


def real_timers(reply: JsonObject) -> list[RealTimer]:
    """From a reply to `clock.advance`."""
    stated = reply.get("real_timers") or ()
    if stated and (problem := op_problem("clock.advance", "ok", reply)):
        raise AdapterError(f"bad reply to clock.advance: {problem}")
    return [RealTimer(each["where"], each["after_ms"], each.get("due_ms")) for each in stated]


class SceneClock:
    def __init__(self, virtual: bool) -> None:
        self.virtual = virtual
        # Near the real time, so that a library which ignores the injected clock still agrees.
        self.start_ms = self._now_ms = int(time.time()) * 1000
        self.instances: list[Instance] = []
        self.journal: Journal
        # From the last look: the timers, the journal's activity before it, and the kits' word.
        self.due: list[int] = []
        self.looked_at = -1
        self.said_idle = False
        self._real_timers: list[RealTimer] = []  # Those pending at the last look.
        self._overtaken: RealTimer | None = None  # It would have fired, had it been virtual.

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

    def require_virtual(self) -> None:
        """For a case that real time cannot host at all."""
        if not self.virtual:
            raise NotCovered("it takes too long without a virtual clock (clock.advance)")

    async def advance(self, by_ms: int) -> None:
        await self.advance_to(self.now_ms() + by_ms)

    async def advance_to(self, at_ms: int) -> None:
        """Jump, as a machine that slept: what a timer starts on the way gets no answer in time.

        Cases use `Scene.pass_time`, which does give it one.
        """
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
        activity, due, idle = self.journal.activity, [], self.virtual
        real: list[RealTimer] = []
        for instance in list(self.instances) if self.virtual else ():
            params = {"to_ms": self._now_ms, "real_ms": QUIET_MS}
            reply = (await instance.send("clock.advance", params).wait()).ok or {}
            due += reply.get("due_ms", ())
            idle &= reply.get("idle") is True
            real += (timer for timer in real_timers(reply) if timer.due_ms is not None)
        self._real_timers = real
        overtaken = (timer for timer in real if (timer.due_ms or 0) <= self._now_ms)
        self._overtaken = self._overtaken or next(overtaken, None)
        self.due = sorted(map(math.ceil, due))
        self.looked_at, self.said_idle = activity, idle
        return self.due

    def unless_real_timer(self, finding: Finding) -> Finding:
        """A timer that the runner cannot fire makes correct code look late, or stuck."""
        awaited = self._real_timers[0] if self._real_timers and finding.timed_out else None
        if not (isinstance(finding, Violation) and (timer := self._overtaken or awaited)):
            return finding
        return Unsupported(
            f"its clock is only half virtual ({timer}), which may be why: {finding.message}",
            cause=HALF_VIRTUAL,
            level=highest_level([finding.rule]) if finding.rule else None,
        )

    async def set_jitter(self, sample: float) -> None:
        """Every random sample from now on is this one, from 0 to 1."""
        for instance in self.instances:
            await instance.send("clock.jitter", {"sample": sample}).wait()
