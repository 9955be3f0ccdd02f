"""A suite for a pure op: its vectors, and cases that make their inputs from random numbers.

One draw of Hypothesis's costs more than checking a small input, and a bulky one would take
thousands. So these use a plain Random, and the suite says what is simpler than a given input.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from random import Random

from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, CaseSource, Generator
from wiregate.engine.link import JsonObject, input_size
from wiregate.engine.probe import Diagnose, Plainer, Probe
from wiregate.engine.properties import SHRINK_CALLS, Property
from wiregate.engine.vectors import Restate, Vectors

SIZES = (1, 2, 3, 5, 8, 16, 32, 64, 128, 256, 1024)
LARGE_SIZES = (*SIZES, *SIZES, 10, 100, 512, 1000, 2048, 4096, 10_000, 65_536)


class Draw(Random):
    """The random numbers for one case's inputs, and what else it needs to make them."""

    op: str
    bindings: Bindings
    large: bool  # Whether inputs that are slow to check are welcome.
    size: int  # For a bulky input, about how many parts this one should have.


# Each gives None for an input that the rules leave open.
Make = Callable[[Draw], Probe | None]
Simpler = Callable[[Probe], Iterable[Probe | None]]


def rules_of(area: str, names: str) -> tuple[str, ...]:
    return tuple(f"{area}.{name}" for name in names.split())


def _outcome(probe: Probe) -> object:
    """What a simpler input must keep, or it might show another fault than the one found."""
    return probe.rule if probe.ok is None else [v for v in probe.ok.values() if type(v) is bool]


@dataclass(frozen=True)
class _Maker:
    make: Make
    op: str
    aim: tuple[str, ...] | None
    simpler: Simpler | None
    bindings: Bindings

    def _probes(self, seed: float, large: bool, sizes: tuple[int, ...]) -> Iterator[Probe]:
        draw = Draw(seed)
        draw.op, draw.bindings, draw.large = self.op, self.bindings, large
        while True:
            for size in draw.sample(sizes, len(sizes)):  # Each comes once before any comes again.
                draw.size = size + (draw.choice((-1, 0, 1, 1, 7)) if size > 8 else 0)
                probe = self.make(draw)
                if probe and (not self.aim or (probe.refusal_breaks or probe.rule) in self.aim):
                    yield probe

    def draws(self, rng: Random, large: bool) -> Iterator[JsonObject]:
        return map(
            Probe.to_json, self._probes(rng.random(), large, LARGE_SIZES if large else SIZES)
        )

    def _drawn_smaller(self, probe: Probe) -> Iterator[Probe]:
        """Other inputs that are shorter, the shortest first."""
        limit = input_size(probe.params)
        sizes = tuple(size for size in SIZES if size < limit)
        others = islice(self._probes(limit, False, sizes), SHRINK_CALLS if sizes else 0)
        shorter = (other for other in others if input_size(other.params) < limit)
        yield from sorted(shorter, key=lambda other: input_size(other.params))

    def smaller(self, value: JsonObject) -> Iterator[JsonObject]:
        probe = Probe(**value)
        for other in chain(self.simpler(probe) if self.simpler else (), self._drawn_smaller(probe)):
            if other and other.params != probe.params and _outcome(other) == _outcome(probe):
                yield other.to_json()


@dataclass
class PureSuite(CaseSource):
    """`aimed` passes over each generated probe that is for none of its case's rules."""

    name: str
    op: str
    diagnose: Diagnose
    plainer: Plainer | None = None
    simpler: Simpler | None = None
    restate: Restate | None = None
    vector_file: str | None = None  # By default, the suite's name.
    aimed: bool = False
    _properties: list[Property] = field(default_factory=list)

    def cases(self, suite: str, bindings: Bindings) -> Iterator[Case]:
        vectors = Vectors(self.vector_file or self.name, self.diagnose, self.restate, self.plainer)
        for source in (vectors, *self._properties) if suite == self.name else ():
            yield from source.cases(suite, bindings)

    def generated(
        self, *rules: str, examples: int = 40, op: str | None = None, simpler: Simpler | None = None
    ) -> Callable[[Make], Make]:
        """Make a case of a function that draws a probe. `op` and `simpler` replace the suite's."""
        op, aim = op or self.op, rules if self.aimed else None

        def generator(make: Make, bindings: Bindings) -> Generator:
            maker = _Maker(make, op, aim, simpler or self.simpler, bindings)
            return Generator(examples, SHRINK_CALLS, None, maker.draws, maker.smaller)

        def add(make: Make) -> Make:
            made = Property(make, rules, op, partial(generator, make), self.diagnose, self.plainer)
            self._properties.append(made)
            return make

        return add
