"""Running a server for a person, until Ctrl-C."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from wiregate.engine.errors import CannotRun
from wiregate.engine.interrupts import run_until_interrupted


def serve_until_stopped(server: Coroutine[Any, Any, None]) -> None:
    """`server` starts listening, prints where, and then awaits `forever`."""
    try:
        run_until_interrupted(server)
    except OSError as error:
        raise CannotRun(f"cannot serve: {error.strerror or error}") from None


async def forever() -> None:
    await asyncio.Event().wait()
