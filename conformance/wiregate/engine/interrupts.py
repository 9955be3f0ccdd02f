"""Ending a run on Ctrl-C or SIGTERM without losing what it has found."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any

from wiregate.engine.errors import CannotRun, stop_if_machine_fault

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


def run_until_interrupted(work: Coroutine[Any, Any, None]) -> bool:
    """True if a signal cancelled the work. Further signals are ignored while it cleans up."""

    async def guarded() -> bool:
        loop = asyncio.get_running_loop()
        task = asyncio.create_task(work)
        faults: list[CannotRun] = []

        def cancel_once() -> None:
            if not task.cancelling():
                task.cancel()

        def on_stray_error(_loop: object, details: dict[str, Any]) -> None:
            try:  # A listener that cannot accept would log a traceback on every turn of the loop.
                stop_if_machine_fault(details.get("exception"))
            except CannotRun as fault:
                faults[:] = [fault]
                cancel_once()
            if not faults:
                loop.default_exception_handler(details)

        loop.set_exception_handler(on_stray_error)
        for number in _SIGNALS:
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(cancel_once))
        try:
            await task
        except asyncio.CancelledError:
            if faults:
                raise faults[0] from None
            return True
        finally:
            for number in _SIGNALS:
                signal.signal(number, signal.SIG_IGN)
        return False

    return asyncio.run(guarded())
