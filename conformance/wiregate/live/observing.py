"""The driver of every scenario: make one event happen, then see what the implementation did."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any, Generic, TypeVar, get_args

from wiregate.engine.area import broken, pack_of
from wiregate.live.scenarios import Driver, Outcome, Scenario, scenario
from wiregate.live.scene import Scene
from wiregate.live.waiting import perform

S = TypeVar("S", bound=Scene)
Actions = dict[str, Callable[[], object]]


def family(prefix: str, variants: Mapping[str, Any], act: Callable[[Any], object]) -> Actions:
    """One event for each variant, named as in the tables."""
    return {f"{prefix}_{n.replace('-', '_')}": partial(act, each) for n, each in variants.items()}


class Observer(Generic[S]):
    """An event is an entry of `actions`, or else the method of its name.

    What is observed of it is whatever it adds to `noted`, what `tally` has gained, and what `look`
    sees. `@observed` makes a case of it.
    """

    def __init__(self, scene: S) -> None:
        self.scene = scene
        self.noted: set[str] = set()
        self.allowed: list[Outcome] = []  # Only to know what to wait for, never to be returned.
        self._counted: Counter[str] = Counter()

    async def setup(self) -> None:
        """Before the first event."""

    @cached_property
    def _actions(self) -> Actions:
        return self.actions()

    def actions(self) -> Actions:
        return {}

    def tally(self) -> Counter[str]:
        """How often each thing that the table can observe has happened so far."""
        return Counter()

    async def look(self) -> Iterable[str]:
        """What holds now. It may be called many times."""
        return ()

    async def act(self, event: str) -> None:
        action = self._actions.get(event) or getattr(self, event.replace("-", "_"), None)
        if action is None:
            error = ValueError(f"{type(self).__name__} has no action for the event {event}")
            raise broken(pack_of(self.__module__) or "wiregate", self.__module__, error)
        await perform(action)

    async def shows(self, outcome: str, check: Awaitable[object]) -> None:
        """For an action that raises a Violation, or else has seen this."""
        await check
        self.noted.add(outcome)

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
        self.forget()
        await self.act(event)
        return await self.scene.settled(seen, decided)


def observed(table: str, name: str, **options: Any) -> Callable[[type[Observer[Any]]], Scenario]:
    """Make the case `generated/<name>` of an Observer. `options` are those of `scenario`."""

    def declare(kind: Any) -> Scenario:
        async def start(scene: Scene) -> Driver:
            observer: Observer[Any] = kind(scene)
            await observer.setup()
            return observer.step

        start.__name__, start.__doc__, start.__module__ = name, kind.__doc__, kind.__module__
        start.__annotations__["scene"] = get_args(kind.__orig_bases__[0])[0]
        return scenario(table, **options)(start)

    return declare
