"""Ending a run on Ctrl-C or SIGTERM without losing what it has found."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


def run_until_interrupted(work: Coroutine[Any, Any, None]) -> bool:
    """True if a signal cancelled the work. Further signals are ignored while it cleans up."""

    async def guarded() -> bool:
        loop = asyncio.get_running_loop()
        task = asyncio.create_task(work)

        def cancel_once() -> None:
            if not task.cancelling():
                task.cancel()

        for number in _SIGNALS:
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(cancel_once))
        try:
            await task
        except asyncio.CancelledError:
            return True
        finally:
            for number in _SIGNALS:
                signal.signal(number, signal.SIG_IGN)
        return False

    return asyncio.run(guarded())
