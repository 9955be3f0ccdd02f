"""The switch, the one failure type, and time limits on an instance's clock."""

import asyncio
import sys
from contextlib import asynccontextmanager


def on(switch):
    return sys.argv[-1] == switch


class RefusalError(Exception):
    def __init__(self, reason=None):
        super().__init__(reason)
        self.reason = reason


@asynccontextmanager
async def limit(clock, ms):
    """Raise TimeoutError after `ms`. Yields a function that starts the time again."""
    async with asyncio.timeout(None) as scope:

        def arm():
            return clock.call_later(ms, lambda: scope.expired() or scope.reschedule(0))

        def restart():
            nonlocal timer
            timer.cancel()
            timer = arm()

        timer = arm()
        try:
            yield restart
        finally:
            timer.cancel()


def settle(future, value=None):
    if future is not None and not future.done():
        future.set_result(value)


def pending():
    return asyncio.get_running_loop().create_future()
