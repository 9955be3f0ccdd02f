"""The switch, the one exception and time limits of a model-written remote client."""

import asyncio
import sys

SWITCH = sys.argv[-1]


def on(name):
    return name == SWITCH


class Fault(Exception):
    """A refusal, with its category."""

    def __init__(self, reason=None):
        super().__init__(reason)
        self.reason = reason


async def within(clock, ms, work):
    task = asyncio.ensure_future(work)
    timer = clock.call_later(ms, task.cancel)
    try:
        return await task
    except asyncio.CancelledError:
        if asyncio.current_task().cancelling():
            raise
        raise Fault("timeout") from None
    finally:
        timer.cancel()
