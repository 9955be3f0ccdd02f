"""Moves a client's clock one timer at a time, until it does something.

A client has timers that a case wants to fire, such as the wait before a claim, and timers that it
must not fire early, such as the timeout of a request that is still crossing a socket. The adapter
does not say which is which. So a timer is fired at once only if it is new and due when the case
expects; any other is fired after a grace. The grace counts round trips to the adapter as well as
time, so that it grows on a busy machine.
"""

import asyncio
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from wiregate.live.scene import Scene

Happened = Callable[[], object]

GRACE_ROUNDS = 25
BRIEF_ROUNDS = 4
ROUND_SECONDS = 0.01
JITTER_MS = 1_000


class Pacer:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._clock = scene, scene.clock
        self._standing: set[int] = set()

    async def mark(self) -> None:
        """Call it just before giving the client something that it may set a timer on."""
        self._standing = set(await self._clock.timers())

    async def expect(self, happened: Happened, within_ms: int, waits_ms: Collection[int]) -> bool:
        """For what should happen. `waits_ms` are its likely waits; with none, it is due now."""
        clock, patience = self._clock, self._scene.context.patience
        if not clock.virtual:
            return await self._wait(happened, within_ms / 1000 + patience)
        if not waits_ms and await self._wait(happened, patience):
            return True
        limit_ms, likely_ms = clock.now_ms() + within_ms, [clock.now_ms() + w for w in waits_ms]

        def is_likely(due_ms: int) -> bool:
            return any(0 <= due_ms - at_ms < JITTER_MS for at_ms in likely_ms)

        def is_ready(due: list[int], rounds: int) -> bool:
            awaited = any(is_likely(at_ms) and at_ms not in self._standing for at_ms in due)
            return awaited or (rounds >= GRACE_ROUNDS and (bool(due) or not waits_ms))

        while due := await self._watch(happened, limit_ms, is_ready):
            await clock.advance_to(due[0])
            if is_likely(due[0]):
                await self._wait(happened, patience)
        return bool(happened())

    async def linger(self, happened: Happened, until_ms: int, wary: bool = False) -> bool:
        """For what may or must not happen: give it every chance until then.

        Be `wary` if no op's reply has shown that the client took in what it was last given.
        """
        clock = self._clock
        if not clock.virtual:
            return await self._wait(happened, (until_ms - clock.now_ms()) / 1000)

        def is_ready(due: list[int], rounds: int) -> bool:
            unsure = wary or not self._standing.isdisjoint(due)
            return rounds >= (GRACE_ROUNDS if unsure else BRIEF_ROUNDS)

        while due := await self._watch(happened, until_ms, is_ready):
            await clock.advance_to(due[0])
            wary = True
        return bool(happened())

    async def _watch(
        self, happened: Happened, limit_ms: int, is_ready: Callable[[list[int], int], bool]
    ) -> list[int]:
        """The timers up to the limit, once it is safe to fire the first. Empty if it happened."""
        give_up = time.monotonic() + self._scene.context.patience
        rounds = 0
        while not happened():
            due = [at_ms for at_ms in await self._clock.timers() if at_ms <= limit_ms]
            rounds += 1
            if is_ready(due, rounds) or (rounds >= GRACE_ROUNDS and time.monotonic() > give_up):
                return [] if happened() else due
            await self._wait(happened, ROUND_SECONDS if rounds >= BRIEF_ROUNDS else 0.002)
        return []

    async def _wait(self, happened: Happened, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._scene.until(happened, "the client", extra_seconds=seconds)
        return bool(happened())
