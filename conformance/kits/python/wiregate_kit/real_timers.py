"""Noticing the timers that an instance sets on the loop, where the runner cannot fire them."""

import asyncio
import sys
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from types import FrameType
from typing import Any

SHORT_SECONDS = 0.2  # A real timer up to this long is work; a longer one is a second clock.
_PLUMBING = ("asyncio.tasks", "asyncio.timeouts", "anyio", "contextlib", "wiregate_kit")
_TRANSPORTS = ("asyncio", "aiohttp", "httpcore", "hypercorn", "uvicorn", "websockets")

# The Instance whose op started the code that is running now.
current: ContextVar[Any] = ContextVar("wiregate_instance", default=None)


def setter() -> tuple[str, FrameType]:
    """The package and the frame that asked for the timer which is being set."""
    frame = sys._getframe(1)
    while frame.f_back and (
        frame.f_code.co_name == "call_later"
        or frame.f_globals.get("__name__", "").startswith(_PLUMBING)
    ):
        frame = frame.f_back
    return frame.f_globals.get("__name__", "").partition(".")[0], frame


class RealTimers:
    """The latest from each place in one instance's code."""

    def __init__(self) -> None:
        self._timers: dict[str, tuple[asyncio.TimerHandle, int, int]] = {}

    def note(self, handle: asyncio.TimerHandle, after_ms: int, now_ms: int) -> None:
        package, frame = setter()
        if package not in _TRANSPORTS:
            where = f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"
            self._timers[where] = handle, after_ms, now_ms + after_ms

    def report(self) -> list[dict[str, Any]]:
        now = asyncio.get_running_loop().time()
        return [
            {"where": where, "after_ms": after_ms}
            | ({} if handle.cancelled() or handle.when() <= now else {"due_ms": due_ms})
            for where, (handle, after_ms, due_ms) in self._timers.items()
        ]


def watch(loop: Any) -> None:
    real_call_at = loop.call_at

    def call_at(when: float, callback: Callable[..., object], *args: Any, **options: Any) -> Any:
        handle, instance = real_call_at(when, callback, *args, **options), current.get()
        if instance and (seconds := when - loop.time()) > SHORT_SECONDS:
            instance.real_timers.note(
                handle, round(min(seconds, 1e9) * 1000), instance.clock.now_ms()
            )
        return handle

    loop.call_at = call_at
