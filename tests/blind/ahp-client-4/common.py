"""The switch, the one error type and a wait on the instance's clock."""

import asyncio
import sys

SWITCH = sys.argv[-1]
MIB = 1 << 20


def on(name):
    return name == SWITCH


class DeniedError(Exception):
    """It carries a fixed word, never text from a host or a policy."""

    def __init__(self, reason):
        super().__init__(reason)
        self.reason = reason


def future():
    made = asyncio.get_running_loop().create_future()
    made.add_done_callback(lambda done: done.cancelled() or done.exception())
    return made


def settle(waiter, value=None, *, error=None):
    if waiter.done():
        return
    if error:
        waiter.set_exception(DeniedError(error))
    else:
        waiter.set_result(value)


async def within(clock, ms, work, reason):
    work, late = asyncio.ensure_future(work), future()
    timer = clock.call_later(ms, lambda: settle(late))
    try:
        await asyncio.wait([work, late], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise DeniedError(reason)
        return work.result()
    finally:
        timer.cancel()
        if not work.cancel() and not work.cancelled():
            work.exception()
