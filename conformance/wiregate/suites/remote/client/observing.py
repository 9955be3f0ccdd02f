"""What every scenario's driver shares: act, then see what the client did in answer."""

import inspect
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from wiregate.engine.errors import Violation
from wiregate.live.scenarios import Outcome
from wiregate.suites.remote.client.scene import ClientScene

S = TypeVar("S", bound=ClientScene)


class Observer(Generic[S]):
    """A subclass gives `actions`, one for each event of its table, and `tally`."""

    def __init__(self, scene: S) -> None:
        self.scene = scene
        self._actions = self.actions()
        self._counted = self.tally()

    def actions(self) -> dict[str, Callable[[], object]]:
        raise NotImplementedError

    def tally(self) -> Counter[str]:
        """How often each thing that the table can observe has happened so far."""
        raise NotImplementedError

    def seen(self) -> Outcome:
        new = self.tally() - self._counted
        return frozenset(name if times == 1 else f"{name} x{times}" for name, times in new.items())

    async def act(self, event: str, allowed: list[Outcome]) -> None:
        started = self._actions[event]()
        if inspect.iscoroutine(started):
            await started

    async def step(self, event: str, allowed: list[Outcome]) -> Outcome:
        def decided() -> bool:
            seen = self.seen()
            return seen in allowed or not any(seen < outcome for outcome in allowed)

        await self.act(event, allowed)
        with suppress(Violation):  # What never came is reported as a mismatch with the table.
            await self.scene.until(decided, "an outcome")
            await self.scene.settle()
            await self.scene.until(decided, "an outcome")
        if self.scene.journal.failure:
            raise self.scene.journal.failure
        outcome, self._counted = self.seen(), self.tally()
        return outcome

    def forget(self) -> None:
        """Leave what has happened so far out of the next outcome."""
        self._counted = self.tally()
