"""Background work that ends with its owner."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def stop(self) -> None:
        while self._running:  # httpx's own transport can swallow a cancellation as it connects.
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running, timeout=0.05)


class Shared(Generic[T]):
    """At most one run in flight; whoever asks meanwhile gets its result."""

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._run: asyncio.Task[T] | None = None

    async def join(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if self._run is None or self._run.done():
            self._run = self._tasks.start(work())
            # All who asked may have been cancelled by the time it fails.
            self._run.add_done_callback(lambda run: run.cancelled() or run.exception())
        return await asyncio.shield(self._run)
