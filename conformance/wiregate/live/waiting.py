"""The one way to wait for an implementation, and to move its clock without overtaking it.

A timer may be a backoff, which a case wants to fire, or the deadline of a request that is still
crossing a socket, which it must not. So time moves only while the implementation is *idle*: no
bytes are on their way, and either its kit says that it has nothing to run, or it has stayed silent
for QUIET_MS while it answered QUIET_ROUNDS looks at its clock. "Nothing happened" means that the
implementation was idle at each of its timers, and after the last.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from inspect import iscoroutine
from itertools import count
from typing import TypeVar

from wiregate.engine.case import Context
from wiregate.engine.errors import Violation
from wiregate.live.clock import QUIET_MS, SceneClock
from wiregate.live.journal import Journal
from wiregate.live.websocket import WebSocket

T = TypeVar("T")
Condition = Callable[[], T | None]

QUIET_ROUNDS = 10  # On a busy machine these take longer than the quiet time does.
TURNS_TO_READ = 5  # Of our own event loop, from a readable socket to the peer's answer.
HEAD_START_SECONDS = 0.003  # Most things come with no timer, and then the clock needs no look.
MAX_TIMERS_STEPPED = 300
LONGEST_REPLY_DELAY_MS = 1000  # A server may put a reply off for this long, as to batch or slow it.
LATE_ACT_MS = 5000  # A client may do what it has just refused, as from a retry that it left behind.
REAL_TIMER_GRAIN_MS = 20  # A system timer may fire this early, as on Windows with its 15.6 ms tick.


async def perform(step: Callable[..., object], *arguments: object) -> None:
    """A step from a table, which may or may not be async."""
    if iscoroutine(started := step(*arguments)):
        await started


class Waiting:
    """The part of a scene that waits."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.clock = SceneClock(virtual="clock.advance" in context.target.ops)
        self.journal = self.clock.journal = Journal(context, self.clock.now_ms)
        self.until = self.journal.until
        self._arrived = (-1, 0)  # The activity and the time at the last barrier.
        self.spare_ms = 2 * LATE_ACT_MS  # What `give_time` has left.

    def sockets(self) -> Iterable[WebSocket]:
        """Those on which a ping proves that the implementation has read all that came before."""
        return ()

    def attend(self) -> None:
        """Whatever the scene has to keep doing while a case waits, such as ending commands."""

    def _attended(self, condition: Condition[T]) -> Condition[T]:
        def look() -> T | None:
            self.attend()
            return condition()

        return look

    async def _look(self) -> None:
        if self.clock.virtual:
            await self.clock.timers()
        else:
            self.clock.looked_at = self.journal.activity
            await self.context.target.check_alive()

    async def _ping(self) -> None:
        for socket in list(self.sockets()):
            if not socket.closed:  # A ping that trickles into a closed one would stir for ever.
                await socket.barrier()

    async def _has_all_arrived(self) -> bool:
        """What an idle implementation wrote may still be held back, as by Nagle's algorithm."""
        if self._arrived != (self.journal.activity, self.clock.now_ms()):
            steps = len(self.journal.trace)
            await self._ping()
            if len(self.journal.trace) != steps:
                return False
            self.clock.looked_at = self.journal.activity  # A ping changes nothing.
            self._arrived = self.journal.activity, self.clock.now_ms()
        return True

    async def _is_still(self) -> bool:
        """Nothing has stirred since the last look at the clock."""
        for _ in range(TURNS_TO_READ):
            if self.clock.looked_at != self.journal.activity:
                return False
            await asyncio.sleep(0)
        if any(wire.busy for wire in self.journal.wires):
            await self.journal.wait(self._stirred, QUIET_MS / 1000)
            for wire in () if self._stirred() else self.journal.wires:
                wire.mid_message = False  # A connection that was opened for later use.
        return not self._stirred()

    def _stirred(self) -> bool:
        return self.clock.looked_at != self.journal.activity

    async def settle(self) -> None:
        """The implementation has read all that we sent and acted on it, and we what it sent."""
        activity = None
        while activity != self.journal.activity:
            await self._exchange_all()
            activity = self.journal.activity
            self.attend()

    async def catch_up(self) -> None:
        """Before a request that could overtake a peer's last message, as by another pipe."""
        last = next((entry for entry in reversed(self.journal.trace) if entry.kind != "note"), None)
        if last and last.kind == "message" and not last.by_subject:
            await self.settle()

    async def _exchange_all(self) -> None:
        give_up = time.monotonic() + self.context.patience
        still = self.clock.said_idle and await self._is_still()
        while not (still and await self._has_all_arrived()) and time.monotonic() < give_up:
            if not self.clock.said_idle:  # Then only a ping shows that it has read what we sent.
                await self._ping()
            await self._look()
            still = await self._is_still()

    async def _idle(self, unless: Callable[[], object]) -> None:
        rounds, give_up = 0, time.monotonic() + self.context.patience
        while not unless() and rounds < QUIET_ROUNDS and time.monotonic() < give_up:
            await self.settle()
            if self.clock.said_idle:
                return
            activity = self.journal.activity
            await self.journal.wait(unless, QUIET_MS / 1000 / QUIET_ROUNDS)
            rounds = rounds + 1 if activity == self.journal.activity else 0

    def _next_timer(self, limit_ms: int) -> int | None:
        return next((at for at in self.clock.due if self.clock.now_ms() < at <= limit_ms), None)

    async def release_delayed_replies(self) -> None:
        """Runs beside a server's case, and fires a short timer where nothing else can go on."""
        clock, journal = self.clock, self.journal
        pause = QUIET_MS / 1000
        while True:
            activity, limit_ms = journal.activity, clock.now_ms() + LONGEST_REPLY_DELAY_MS
            await asyncio.sleep(pause)
            for looks in count(1):
                if not journal.expected or self._stirred_since(activity):
                    break
                await clock.timers()
                idle = await self._is_still() and (clock.said_idle or looks > QUIET_ROUNDS)
                stuck = idle and journal.expected and not self._stirred_since(activity)
                if stuck and (timer := self._next_timer(limit_ms)):
                    await clock.advance_to(timer)
                    pause = HEAD_START_SECONDS  # It will put off the next reply, too.
                await asyncio.sleep(pause if clock.said_idle else QUIET_MS / 1000 / QUIET_ROUNDS)

    async def happens(self, condition: Condition[T], within_ms: int) -> T | None:
        """Give something every chance for that long. None means that it did not happen."""
        found: list[T] = []

        def seen() -> bool:
            self.attend()
            found.extend(filter(None, [] if found else [condition()]))
            return bool(found)

        limit_ms = self.clock.now_ms() + within_ms
        if not self.clock.virtual:
            await self.journal.wait(seen, within_ms / 1000)
        await self._idle(seen)
        while not seen() and self.clock.virtual and (timer := self._next_timer(limit_ms)):
            await self.clock.advance_to(timer)
            await self._idle(seen)
        return found[0] if found else None

    async def shortly(self, condition: Condition[T], real_seconds: float) -> T | None:
        """It does not move the clock, so None proves nothing."""
        return await self.journal.wait(self._attended(condition), real_seconds)

    async def perhaps(self, condition: Condition[T], within_ms: int) -> T | None:
        """Like `happens`, for what is likely to come and need not. It errs towards waiting."""
        value = await self._while_lively(condition, HEAD_START_SECONDS)
        value = value or await self.happens(condition, within_ms)
        if not (value or self.clock.said_idle) and self.clock.virtual:
            await self.shortly(condition, self.context.patience / 4)
            return await self.happens(condition, 0)
        return value

    async def never(
        self, happened: Callable[[], object], otherwise: str, for_ms: int, rule: str | None = None
    ) -> None:
        if await self.happens(happened, for_ms):
            raise Violation(otherwise, rule)

    async def give_time(self, for_ms: int = LATE_ACT_MS) -> None:
        """Before a check that something did not happen: `settle` alone fires no timer.

        Where a request is held, `for_ms` must end before its deadline. A case gives only so much
        in all, or a timer that ticks would carry the clock to where the case does not expect it.
        """
        await self.settle()
        if self.spare_ms > 0:
            began_ms = self.clock.now_ms()
            await self.happens(lambda: None, self.clock.lifetime(min(for_ms, self.spare_ms), 0))
            self.spare_ms -= self.clock.now_ms() - began_ms

    async def eventually(
        self, condition: Condition[T], expected: str, within_ms: int, rule: str | None = None
    ) -> T:
        """Wait for something that may first need the implementation's timers, such as a backoff."""
        if not self.clock.virtual:
            return await self.until(self._attended(condition), expected, within_ms / 1000, rule)
        limit_ms, waited, pause = self.clock.now_ms() + within_ms, 0.0, HEAD_START_SECONDS
        while waited < self.context.patience:
            started_ms = self.clock.now_ms()
            value = await self._while_lively(condition, pause)
            if value := value or await self.happens(condition, limit_ms - started_ms):
                return value
            waited += pause + (0 if self.clock.said_idle else QUIET_MS / 1000)
            pause = min(2 * pause, self.context.patience / 4)
            self.clock.looked_at = -1  # It may have set a timer from where its kit cannot see.
        raise await self.journal.silence(expected, rule)

    async def _while_lively(self, condition: Condition[T], pause: float) -> T | None:
        for _ in range(QUIET_ROUNDS):
            activity = self.journal.activity
            value = await self.shortly(condition, pause)
            if value or not self._stirred_since(activity):
                break
        return value

    async def settled(self, look: Callable[[], Awaitable[T]], done: Callable[[T], object]) -> T:
        """What `look` sees once `done`, or else once the runner's patience is at an end."""
        waited, pause = 0.0, 0.002
        await self.settle()
        while not done(seen := await look()) and waited < self.context.patience:
            before = self.journal.activity
            await self.journal.wait(partial(self._stirred_since, before), pause)
            waited, pause = waited + pause, min(2 * pause, 0.25)
            await self.settle()
        return seen

    def _stirred_since(self, activity: int) -> bool:
        return self.journal.activity != activity

    async def pass_time(self, virtual_ms: int, real_ms: int | None = None) -> None:
        """`real_ms` is how long to wait instead where the clock is real."""
        await self.settle()
        duration_ms = self.clock.lifetime(virtual_ms, real_ms or virtual_ms)
        await self.pass_time_to(self.clock.now_ms() + duration_ms)

    async def pass_time_to(self, at_ms: int) -> None:
        """Timer by timer, so that what one of them asks is answered in time."""
        await self.settle()
        for _ in range(MAX_TIMERS_STEPPED if self.clock.virtual else 0):
            if (timer := self._next_timer(at_ms - 1)) is None:
                break
            await self.clock.advance_to(timer)
            await self.settle()
        await self.clock.advance_to(at_ms)
        await self.settle()

    async def due(
        self,
        happened: Callable[[], object],
        what: str,
        since_ms: int,
        after_ms: int,
        late_ms: int = 0,
        rule: str | None = None,
    ) -> None:
        """It happens `after_ms` from `since_ms`: never earlier, and at most `late_ms` later."""
        clock, due_ms = self.clock, since_ms + after_ms
        early = Violation(f"{what} came before {after_ms:,} ms had passed", rule)
        clock.require(due_ms + late_ms - clock.now_ms())
        if clock.virtual:
            await self.pass_time_to(due_ms - 1)
            if happened():
                raise early
            await clock.advance_to(due_ms + late_ms)
        limit_ms = due_ms + late_ms + clock.slack_ms
        late = f"{what} within {after_ms + late_ms:,} ms"
        await self.until(happened, late, max(0, limit_ms - clock.now_ms()) / 1000, rule)
        if clock.now_ms() < due_ms - REAL_TIMER_GRAIN_MS:
            raise early
        if clock.now_ms() > limit_ms:
            raise Violation(f"expected {late}, but it came later", rule, timed_out=True)
