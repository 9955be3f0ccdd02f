"""The switch, the one failure type, and time limits on the instance's clock."""

import asyncio
import sys

SWITCH = sys.argv[-1]


def on(name):
    return name == SWITCH


class FailedError(Exception):
    def __init__(self, reason=None):
        super().__init__(reason)
        self.reason = reason


class Limit:
    """Like `asyncio.timeout`, but it fails as `timeout`."""

    def __init__(self, clock, ms):
        self.clock, self.ms, self.fired = clock, ms, False

    def __enter__(self):
        self.task = asyncio.current_task()
        self.timer = self.clock.call_later(self.ms, self._fire)
        return self

    def restart(self, ms):
        self.timer.cancel()
        self.timer = self.clock.call_later(ms, self._fire)

    def _fire(self):
        self.fired = True
        self.task.cancel()

    def __exit__(self, kind, *_):
        self.timer.cancel()
        if self.fired and self.task.uncancel() == 0 and kind is asyncio.CancelledError:
            raise FailedError("timeout")


async def outcome(task, if_cancelled="cancelled"):
    await asyncio.wait([task])
    if task.cancelled():
        raise FailedError(if_cancelled)
    return task.result()
