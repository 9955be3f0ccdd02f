import asyncio

import pytest

from wiregate.engine.patience import TICK_SECONDS, Countdown


class JumpingLoop(asyncio.SelectorEventLoop):
    """Its clock jumps to each timer, and `pause` seconds past the first."""

    now = pause = 0.0

    def time(self):
        return self.now

    def _run_once(self):
        pending = [timer.when() for timer in self._scheduled if not timer.cancelled()]
        if pending and not self._ready:
            self.now, self.pause = max(self.now, min(pending)) + self.pause, 0
        super()._run_once()


def expiries(countdowns, cancelled=(), pause=0.0):
    """`countdowns` are (start, seconds). It gives when each expired, or None."""

    async def run():
        loop, expired = asyncio.get_running_loop(), [None] * len(countdowns)

        def start(index, seconds):
            countdown = Countdown(seconds, lambda: expired.__setitem__(index, loop.time()))
            if index in cancelled:
                loop.call_later(seconds - 0.01, countdown.cancel)

        for index, (at, seconds) in enumerate(countdowns):
            loop.call_later(at, start, index, seconds) if at else start(index, seconds)
        loop.pause = pause
        await asyncio.sleep(1000)
        return expired

    with asyncio.Runner(loop_factory=JumpingLoop) as runner:
        return runner.run(run())


def test_each_countdown_takes_its_own_time_whenever_it_starts():
    countdowns = [(0, 5), (0.03, 0.25), (0.17, 0.02), (0.99, 0.11), (20, 1)]
    assert expiries(countdowns) == pytest.approx([at + seconds for at, seconds in countdowns])


def test_a_cancelled_countdown_never_expires():
    assert expiries([(0, 0.05), (0, 1.05), (0, 2)], cancelled=(0, 1))[:2] == [None, None]


def test_a_pause_of_the_process_counts_as_one_tick():
    assert expiries([(0, 2)], pause=60) == pytest.approx([62], abs=TICK_SECONDS)
