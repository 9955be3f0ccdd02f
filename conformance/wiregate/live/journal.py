"""The record of a live case, and the one way to wait in it."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from wiregate.engine.case import Context
from wiregate.engine.errors import Finding, Step, Violation
from wiregate.engine.patience import patiently
from wiregate.engine.secrets import Secrets

T = TypeVar("T")

MAX_STEPS_SHOWN = 40
MAX_STEP_CHARACTERS = 4096
MAX_ITEMS = 20_000


class Journal:
    """Whatever changes records a step or calls `wake`; whoever waits then looks again."""

    def __init__(self, context: Context, elapsed_ms: Callable[[], int]) -> None:
        self.context = context
        self.secrets = Secrets(context.secrets)
        self._elapsed_ms = elapsed_ms
        self._steps: deque[Step] = deque(maxlen=MAX_ITEMS)
        self._recorded = 0
        self._changed = asyncio.Event()
        self.failure: BaseException | None = None
        self.servers: set[str] = set()  # Who speaks for a server under test on the timeline.

    def record(self, sender: str, receiver: str, text: str) -> None:
        if len(text) > MAX_STEP_CHARACTERS:
            text = f"{text[:MAX_STEP_CHARACTERS]}... ({len(text):,} characters)"
        self._steps.append(Step(self._elapsed_ms(), sender, receiver, text))
        self._recorded += 1
        self.wake()

    def note(self, text: str) -> None:
        self.record("runner", "", text)

    def wake(self) -> None:
        self._changed.set()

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

    async def until(
        self, condition: Callable[[], T | None], expected: str, extra_seconds: float = 0
    ) -> T:
        """The condition's first true value. Only a broken implementation makes this time out."""
        seconds = self.context.patience + extra_seconds
        try:
            async with patiently(seconds):
                while not self.failure and not (value := condition()):
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            if not (value := condition()):
                await self.context.target.check_alive()
                raise Violation(f"expected {expected}, but it never came", timed_out=True) from None
        if self.failure:
            raise self.failure
        assert value is not None
        return value

    def attach_to(self, finding: Finding) -> None:
        """Give a finding the timeline, and mask this case's secrets in all of it."""
        for step in self._steps:
            from_server = step.sender in self.servers
            (self.secrets.server_said if from_server else self.secrets.we_said)(step.text)
        steps = [
            Step(step.at_ms, step.sender, step.receiver, self.secrets.mask(step.text))
            for step in list(self._steps)[-MAX_STEPS_SHOWN:]
        ]
        if skipped := self._recorded - len(steps):
            steps.insert(0, Step(steps[0].at_ms, "runner", "", f"({skipped} earlier steps)"))
        for name in ("message", "expected", "actual", "cause", "input"):
            if text := getattr(finding, name):
                setattr(finding, name, self.secrets.mask(text))
        if isinstance(finding, Violation):
            steps.append(Step(self._elapsed_ms(), "runner", "", f"BROKEN: {finding.message}"))
        finding.timeline = steps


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
