"""The driver of every scenario: make one event happen, then see what the implementation did."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Generic, TypeVar

from wiregate.live.scenarios import Outcome
from wiregate.live.scene import Scene

S = TypeVar("S", bound=Scene)
Actions = dict[str, Callable[[], object]]


def family(prefix: str, variants: Mapping[str, Any], act: Callable[[Any], object]) -> Actions:
    """One event for each variant, named as in the tables."""
    return {f"{prefix}_{n.replace('-', '_')}": partial(act, each) for n, each in variants.items()}


class Observer(Generic[S]):
    """An event is an entry of `actions`, or else the method of its name.

    What is observed of it is whatever it adds to `noted`, what `tally` has gained, and what `look`
    sees. Return `Observer(scene).step` from a scenario.
    """

    def __init__(self, scene: S) -> None:
        self.scene = scene
        self.noted: set[str] = set()
        self.allowed: list[Outcome] = []  # Only to know what to wait for, never to be returned.
        self._actions = self.actions()
        self._counted = self.tally()

    def actions(self) -> Actions:
        return {}

    def tally(self) -> Counter[str]:
        """How often each thing that the table can observe has happened so far."""
        return Counter()

    async def look(self) -> Iterable[str]:
        """What holds now. It may be called many times."""
        return ()

    async def act(self, event: str) -> None:
        action = self._actions.get(event) or getattr(self, event.replace("-", "_"))
        if inspect.iscoroutine(started := action()):
            await started

    def news(self) -> Outcome:
        new = self.tally() - self._counted
        counted = (name if times == 1 else f"{name} x{times}" for name, times in new.items())
        return frozenset((*counted, *self.noted))

    def forget(self) -> None:
        """Leave what has been counted so far out of the next outcome."""
        self._counted = self.tally()

    async def step(self, event: str, allowed: list[Outcome]) -> Outcome:
        async def seen() -> Outcome:
            return frozenset(await self.look()) | self.news()

        def decided(outcome: Outcome) -> bool:  # What has happened cannot be undone by waiting.
            return outcome in allowed or not any(self.news() <= each for each in allowed)

        self.noted, self.allowed = set(), allowed
        await self.act(event)
        outcome = await self.scene.settled(seen, decided)
        self.forget()
        return outcome
