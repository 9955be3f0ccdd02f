"""The record of a live case, and waiting for it to change."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from wiregate.engine.case import Context
from wiregate.engine.errors import AdapterError, Violation
from wiregate.engine.patience import Countdown
from wiregate.engine.secrets import Secrets
from wiregate.live.trace import Entry, Kind

if TYPE_CHECKING:
    from wiregate.live.wire import Wire

T = TypeVar("T")

MAX_ITEMS = 20_000
MAX_ENTRIES = 200_000
MAX_TRACE_BYTES = 512 * 1024 * 1024


class Journal:
    """Whatever changes adds to the trace or calls `wake`; whoever waits then looks again."""

    def __init__(self, context: Context, now_ms: Callable[[], int]) -> None:
        self.context = context
        self.secrets = Secrets(context.secrets)
        self.trace: list[Entry] = []
        self.activity = 0  # Rises with every byte, op and event, but not with a look at the clock.
        self.expected = 0  # How many things the case is waiting for, that have to come.
        self.wires: list[Wire] = []
        self.manners: frozenset[str] = frozenset()  # How rude the runner's side is; see manners.py.
        self.failure: BaseException | None = None
        self._now_ms = now_ms
        self._size = 0
        self._waiters: list[asyncio.Future[None]] = []

    def add(self, entry: Entry) -> Entry:
        entry.at_ms = self._now_ms()
        self._size += len(entry.body)
        if len(self.trace) < MAX_ENTRIES and self._size < MAX_TRACE_BYTES:
            self.trace.append(entry)
        else:
            self.abort(AdapterError("the implementation floods the case with traffic"))
        self.stir()
        return entry

    def record(self, sender: str, receiver: str, text: str, kind: Kind = "note") -> None:
        self.add(Entry(sender, receiver, kind, text, by_subject=sender == "server"))

    def note(self, text: str) -> None:
        self.trace.append(Entry("runner", "", body=text, at_ms=self._now_ms()))

    @contextmanager
    def folding(self) -> Iterator[None]:
        """If all in here goes well, the timeline shows it as one line."""
        start = len(self.trace)
        yield
        for entry in self.trace[start:]:
            entry.arranging = entry.kind != "note"

    @contextmanager
    def expecting(self) -> Iterator[None]:
        self.expected += 1
        try:
            yield
        finally:
            self.expected -= 1

    def stir(self) -> None:
        self.activity += 1
        self.wake()

    def wake(self) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)
        self._waiters.clear()

    def abort(self, failure: BaseException) -> None:
        """End the case from a callback or a background task."""
        self.failure = self.failure or failure
        self.wake()

    def background(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run `work` beside the case, which ends if it raises."""

        def finished(task: asyncio.Task[T]) -> None:
            if not task.cancelled() and (failure := task.exception()):
                self.abort(failure)
            self.wake()

        task = asyncio.create_task(work)
        task.add_done_callback(finished)
        return task

    async def wait(self, condition: Callable[[], T | None], seconds: float) -> T | None:
        """The condition's first true value, or None once the time is up."""
        overdue: list[bool] = []
        countdown = None
        try:
            while not self.failure and not (value := condition()) and not overdue:
                countdown = countdown or Countdown(seconds, lambda: self._expire(overdue))
                self._waiters.append(asyncio.get_running_loop().create_future())
                await self._waiters[-1]
        finally:
            if countdown:
                countdown.cancel()
        if self.failure:
            raise self.failure
        return value or None

    def _expire(self, overdue: list[bool]) -> None:
        overdue.append(True)
        self.wake()

    async def until(
        self,
        condition: Callable[[], T | None],
        expected: str,
        extra_seconds: float = 0,
        rule: str | None = None,
    ) -> T:
        """The condition's first true value. Only a broken implementation makes this time out."""
        with self.expecting():
            if value := await self.wait(condition, self.context.patience + extra_seconds):
                return value
        raise await self.silence(expected, rule)

    async def silence(self, expected: str, rule: str | None) -> Violation:
        await self.context.target.check_alive()
        return Violation(f"expected {expected}, but it never came", rule, timed_out=True)


class Inbox(Generic[T]):
    """Things in the order they came. `all` keeps them; `take` hands each out once."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.all: list[T] = []
        self.untaken: list[T] = []

    def put(self, item: T) -> None:
        if len(self.all) >= MAX_ITEMS:
            self._journal.abort(Violation(f"more than {MAX_ITEMS:,} messages came in one case"))
            return
        self.all.append(item)
        self.untaken.append(item)
        self._journal.wake()

    async def take(
        self, expected: str, where: Callable[[T], object] | None = None, extra_seconds: float = 0
    ) -> T:
        def claim() -> list[T]:
            for index, item in enumerate(self.untaken):
                if where is None or where(item):
                    return [self.untaken.pop(index)]
            return []

        return (await self._journal.until(claim, expected, extra_seconds))[0]

    def drain(self) -> list[T]:
        taken, self.untaken = self.untaken, []
        return taken
