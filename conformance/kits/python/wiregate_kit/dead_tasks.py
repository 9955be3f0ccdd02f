"""Showing the tasks that died of a bug. asyncio does so only once nothing refers to them."""

import asyncio
import sys
import traceback
from collections.abc import Iterable
from typing import Any

from .real_timers import current

_BUGS = (NameError, AttributeError, TypeError, LookupError, AssertionError, ArithmeticError)


def _create_task(loop: Any, work: Any, **options: Any) -> "asyncio.Task[Any]":
    task = asyncio.Task(work, loop=loop, **options)
    if instance := current.get():
        instance.tasks.add(task)
    return task


def watch(loop: asyncio.AbstractEventLoop) -> None:
    if loop.get_task_factory() is None:
        loop.set_task_factory(_create_task)


def report(tasks: Iterable["asyncio.Task[Any]"]) -> None:
    for task in tasks:
        unseen = getattr(task, "_log_traceback", False)
        if unseen and isinstance(error := task.exception(), _BUGS):
            lines = traceback.format_exception(error)
            sys.stderr.write("".join(["Task exception was never retrieved\n", *lines]))
