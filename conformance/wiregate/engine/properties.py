"""Generated cases for pure ops, whose inputs Hypothesis draws."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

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


@dataclass(frozen=True)
class Property(CaseSource):
    function: Callable[..., Any]  # It gives the case its name and its description.
    rules: tuple[str, ...]
    op: str
    generator: Callable[[Bindings], Generator]
    diagnose: Diagnose | None
    plainer: Plainer | None

    def cases(self, suite: str, bindings: Bindings) -> Iterator[Case]:
        yield Case(
            f"{suite}/generated/{slug(self.function)}",
            self.rules,
            summary(self.function),
            "property",
            self._check,
            frozenset({self.op}),
            generator=self.generator(bindings),
        )

    async def _check(self, context: Context, value: JsonObject) -> None:
        await check_probe(context, Probe(**value), self.diagnose, self.plainer)


def generated(
    *rules: str,
    op: str,
    examples: int = 60,
    diagnose: Diagnose | None = None,
    smaller: Callable[[Probe], Iterable[Probe]] = lambda _probe: (),
    plainer: Plainer | None = None,
) -> Callable[[Strategy], Property]:
    """Make a case of a function that returns a strategy of probes, each for one of `rules`."""

    def generator(strategy: Strategy, bindings: Bindings) -> Generator:
        return Generator(
            examples,
            SHRINK_CALLS,
            lambda large: strategy(Inputs(large, bindings)).map(Probe.to_json),
            smaller=lambda value: map(Probe.to_json, smaller(Probe(**value))),
        )

    return lambda made: Property(made, rules, op, partial(generator, made), diagnose, plainer)
