"""Extra processes for --jobs. Each runs one coroutine and sends back what it finds."""

import asyncio
import multiprocessing
import os
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from multiprocessing.connection import wait
from typing import Any

from wiregate.engine.errors import CannotRun, first_of
from wiregate.engine.interrupts import run_until_interrupted

Send = Callable[[Any], None]
Work = Callable[[Send], Coroutine[Any, Any, None]]

_SPAWN = multiprocessing.get_context("spawn")


class Claims:
    """Hands each index to exactly one of the processes that share it."""

    def __init__(self, size: int) -> None:
        self._taken = _SPAWN.Array("b", size)

    def claim(self, index: int) -> bool:
        with self._taken.get_lock():
            free = not self._taken[index]
            self._taken[index] = 1
        return free


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(2)


def _work_in_child(work: Work, pipe: Any) -> None:
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    with suppress(BrokenPipeError):
        try:
            if run_until_interrupted(work(pipe.send)):
                raise CannotRun("interrupted")
        except* CannotRun as errors:
            pipe.send(first_of(errors))


async def _collect(pipes: list[Any], receive: Send) -> None:
    while pipes:
        ready: list[Any] = await asyncio.to_thread(wait, pipes, 0.2)
        for pipe in ready:
            try:
                while pipe.poll():
                    if isinstance(message := pipe.recv(), CannotRun):
                        raise message
                    receive(message)
            except (EOFError, OSError):
                pipes.remove(pipe)


@asynccontextmanager
async def helped_by(works: Sequence[Work], receive: Send) -> AsyncIterator[None]:
    """Runs each work, which must pickle, in its own process. Leaving waits for them all."""
    processes, pipes = [], []
    try:
        for work in works:
            ours, theirs = _SPAWN.Pipe(duplex=False)
            processes.append(_SPAWN.Process(target=_work_in_child, args=(work, theirs)))
            processes[-1].start()
            theirs.close()
            pipes.append(ours)
        async with asyncio.TaskGroup() as group:
            group.create_task(_collect(pipes, receive))
            yield
        for process in processes:
            process.join()
            if process.exitcode:
                raise CannotRun(f"a process of --jobs ended with status {process.exitcode}")
    finally:
        for process in processes:
            process.terminate()  # It then stops its adapter.
        for process in processes:
            process.join(5)
            process.kill()
