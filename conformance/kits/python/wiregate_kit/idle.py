"""Telling when an adapter has nothing left to run, so that the runner need not wait to be sure."""

import asyncio
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

_TURNS_WHEN_BLIND = 20  # Enough for woken tasks to reach their next wait.
_MAX_TURNS = 2000
_MAX_JOB_SECONDS = 1
_MAX_JOBS = 256  # Overlapping cases may each have one that sleeps.
_READING = ("SocketIO.readinto", "SSLSocket.read", "SyncStream.read")
_OWN_THREADS = ("wiregate-", "MainThread", "asyncio-waitpid", "waitpid-")


class _CountingExecutor(ThreadPoolExecutor):
    def __init__(self) -> None:
        super().__init__(_MAX_JOBS, thread_name_prefix="wiregate-job")
        self.jobs: set[Future[Any]] = set()

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        self.jobs.add(job := super().submit(fn, *args, **kwargs))
        return job


class Idleness:
    """It reads the two queues of asyncio's own loop. With any other, it claims nothing."""

    def __init__(self) -> None:
        self._executor: _CountingExecutor | None = None
        self._calm: asyncio.Future[bool] | None = None
        self.sleepers: set[threading.Thread] = set()  # Each waits for a virtual timer.

    def own_the_loop(self) -> None:
        loop = asyncio.get_running_loop()
        if hasattr(loop, "_ready") and hasattr(loop, "_scheduled"):
            self._executor = _CountingExecutor()
            loop.set_default_executor(self._executor)

    async def wait(self, real_ms: int = 0) -> bool:
        """Let runnable work run, and real timers of up to `real_ms`. True if that is certain."""
        loop: Any = asyncio.get_running_loop()
        if self._executor is None:
            for _ in range(_TURNS_WHEN_BLIND):
                await asyncio.sleep(0)
            return False
        started, jobs = loop.time(), self._executor.jobs
        while await asyncio.shield(self._calmed(loop)):
            asleep = sum(thread.name.startswith("wiregate-job") for thread in self.sleepers)
            if done := {job for job in jobs if job.done()}:
                jobs -= done  # Its result has yet to reach the loop.
            elif (awake := len(jobs) - asleep) > 0:
                # The runner may be holding the reply that a job waits for, until we have answered.
                if awake <= _jobs_at_a_socket() or loop.time() - started > _MAX_JOB_SECONDS:
                    return False
                await asyncio.sleep(0.001)
            elif real_ms and (due := _next_real_timer(loop, started + real_ms / 1000)):
                await asyncio.sleep(min(due - loop.time(), 0.002))  # It may get cancelled.
            else:
                others = set(threading.enumerate()) - self.sleepers
                alone = all(thread.name.startswith(_OWN_THREADS) for thread in others)
                # Windows' loop has connects and writes in flight that are in neither queue.
                return alone and not hasattr(loop, "_proactor")
        return False

    def _calmed(self, loop: Any) -> "asyncio.Future[bool]":
        """One watcher for all who ask, or they would take each other for work."""

        def look(calm_turns: int, turns: int) -> None:
            calm_turns = 0 if loop._ready else calm_turns + 1
            if calm_turns < 2 and turns < _MAX_TURNS:
                loop.call_soon(look, calm_turns, turns + 1)
            else:
                self._calm = None
                calm.set_result(calm_turns == 2)

        calm: asyncio.Future[bool] = self._calm or loop.create_future()
        if self._calm is None:
            self._calm = calm
            loop.call_soon(look, 0, 0)
        return calm


def _jobs_at_a_socket() -> int:
    frames = sys._current_frames()
    threads = (each for each in threading.enumerate() if each.name.startswith("wiregate-job"))
    tops = filter(None, (frames.get(thread.ident or 0) for thread in threads))
    return sum(frame.f_code.co_qualname in _READING for frame in tops)


def _next_real_timer(loop: Any, by: float) -> float | None:
    if not loop._scheduled or loop._scheduled[0].when() > by:  # It is a heap.
        return None
    due = (timer.when() for timer in loop._scheduled if not timer.cancelled())
    return min((when for when in due if when <= by), default=None)
