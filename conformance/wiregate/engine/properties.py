"""Generated cases for pure ops."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, CaseSource, Context, Generator, slug, summary
from wiregate.engine.link import JsonObject
from wiregate.engine.probe import Diagnose, Plainer, Probe, check_probe

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

SHRINK_CALLS = 60


@dataclass(frozen=True)
class Inputs:
    """What a property is told when it builds its strategy."""

    large: bool
    bindings: Bindings


Strategy = Callable[[Inputs], "SearchStrategy[Probe]"]
Smaller = Callable[[Probe], Iterable[Probe]]


@dataclass(frozen=True)
class Property(CaseSource):
    strategy: Strategy
    rules: tuple[str, ...]
    op: str
    examples: int
    diagnose: Diagnose | None
    smaller: Smaller | None
    plainer: Plainer | None

    def cases(self, suite: str, bindings: Bindings) -> Iterator[Case]:
        generator = Generator(
            self.examples,
            SHRINK_CALLS,
            lambda large: self.strategy(Inputs(large, bindings)).map(Probe.to_json),
            smaller=self._smaller,
        )
        yield Case(
            f"{suite}/generated/{slug(self.strategy)}",
            self.rules,
            summary(self.strategy),
            "property",
            self._check,
            frozenset({self.op}),
            generator=generator,
        )

    def _smaller(self, value: JsonObject) -> Iterable[JsonObject]:
        return map(Probe.to_json, self.smaller(Probe(**value))) if self.smaller else ()

    async def _check(self, context: Context, value: JsonObject) -> None:
        await check_probe(context, Probe(**value), self.diagnose, self.plainer)


def generated(
    *rules: str,
    op: str,
    examples: int = 60,
    diagnose: Diagnose | None = None,
    smaller: Smaller | None = None,
    plainer: Plainer | None = None,
) -> Callable[[Strategy], Property]:
    """Make a case of a function that returns a strategy of probes, each for one of `rules`."""
    return lambda strategy: Property(strategy, rules, op, examples, diagnose, smaller, plainer)
