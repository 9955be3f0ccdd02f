"""Hold and inject: stop the implementation where it waits, make something happen, then let go."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any

from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, Context, Generator, slug
from wiregate.engine.errors import CannotRun, Finding
from wiregate.engine.search import without_chunks
from wiregate.live.cases import OnScene, Script
from wiregate.live.scene import Scene
from wiregate.live.waiting import perform

# Entering it brings the scene's implementation to wait at one point, and leaving lets it go on.
Hold = Callable[[Any], AbstractAsyncContextManager[object]]
Event = Callable[[Any], object]  # It gets the scene, and may be async.
Disturb = Callable[[], Awaitable[None]]

SHRINK_CALLS = 10


async def in_turn(events: Iterable[Event], scene: Scene) -> None:
    """Each has had its effect before the next."""
    for event in events:
        await perform(event, scene)
        await scene.settle()


@dataclass(frozen=True)
class Crossing(OnScene):
    holds: Mapping[str, Hold]
    events: Mapping[str, Event]
    fits: Callable[[str, str], bool]
    examples: int
    covered: Mapping[str, Collection[str]]
    named: Mapping[str, tuple[str, ...]]

    def cases(self, suite: str, bindings: Bindings) -> Iterator[Case]:
        name = slug(self.script)
        for own_name, steps in self.named.items():
            yield self.case(f"{suite}/{own_name}", partial(self._check_one, [*steps]))
        for hold in self.holds:
            for event in self._events_at(hold):
                has_a_name = (hold, event) in self.named.values()
                if not has_a_name and event not in self.covered.get(hold, ()):
                    check = partial(self._check_one, [hold, event])
                    yield self.case(f"{suite}/{name}/{hold}/{event}", check)
        generator = Generator(self.examples, SHRINK_CALLS, None, self._draws, self._smaller)
        yield self.case(f"{suite}/generated/{name}", self._check, generator)

    def _events_at(self, hold: str) -> list[str]:
        return [event for event in self.events if self.fits(hold, event)]

    def _draws(self, rng: Random, large: bool) -> Iterator[list[str]]:
        while True:
            for hold in rng.sample(list(self.holds), len(self.holds)):
                yield [
                    hold,
                    *rng.choices(self._events_at(hold), k=rng.randint(2, 6 if large else 3)),
                ]

    def _smaller(self, steps: list[str]) -> Iterator[list[str]]:
        return ([steps[0], *events] for events in without_chunks(steps[1:]))

    async def _check_one(self, steps: list[str], name: str, context: Context, _: None) -> None:
        await self._check(name, context, steps)

    async def _check(self, name: str, context: Context, steps: list[str]) -> None:
        hold, *events = steps if isinstance(steps, list) and steps else [""]
        if hold not in self.holds or not set(events) <= set(self._events_at(hold)):
            raise CannotRun(f"the saved input is not a hold of {name}, followed by its events")

        async def disturb() -> None:
            async with self.holds[hold](scene):
                for event in events:
                    scene.journal.note(f"while it waits at {hold}: {event}")
                    await perform(self.events[event], scene)
                    await scene.settle()
                scene.journal.note(f"{hold} goes on")
            await scene.settle()

        try:
            async with self.scene.staged(context, name, self.rules[0]) as scene:
                await self.script(scene, disturb)
        except Finding as finding:
            finding.input = f"at {hold}: {', '.join(events) or 'nothing'}"
            raise


def crossed(
    rule: str,
    *others: str,
    holds: Mapping[str, Hold],
    events: Mapping[str, Event],
    fits: Callable[[str, str], bool] = lambda _hold, _event: True,
    examples: int = 6,
    needs: tuple[str, ...] = (),
    part: str | None = None,
    covered: Mapping[str, Collection[str]] | None = None,
    named: Mapping[str, tuple[str, ...]] | None = None,
) -> Callable[[Script], Crossing]:
    """One case for each hold and event, and a generated one for several events in one hold.

    The function takes its scene and `disturb`. It arranges, awaits `disturb()`, and checks that
    the implementation still works; the scene's monitors judge the rest. The events that `covered`
    lists for a hold get no case of their own, and are left to generation. `named` gives a hold and
    its events, if any, an id of their own.
    """
    return lambda script: Crossing(
        script,
        (rule, *others),
        needs,
        part,
        holds,
        events,
        fits,
        examples,
        covered or {},
        named or {},
    )
