"""Written cases once more: from a used state, beside a neighbour, with rude peers, other values."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from random import Random
from typing import Any

from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, CaseSource, Context, Generator
from wiregate.engine.errors import CannotRun, Finding, NotCovered, Unsupported
from wiregate.engine.files import Strict, validate
from wiregate.engine.runner import missing_ops
from wiregate.live.cases import LiveCase
from wiregate.live.manners import MANNERS
from wiregate.live.scene import arranging

# It gets the scene after `setup`, and leaves it used, yet as a written case expects to find it.
Past = Callable[[Any], Awaitable[object]]

SHRINK_CALLS = 6


class Variation(Strict):
    case: str
    pasts: list[str] = []
    manners: list[str] = []
    values: int = 0  # The seed of what the scene picks.


@dataclass(frozen=True)
class Varied(CaseSource):
    """A generated case named `name`. Its inputs take the written cases, pasts and manners in turn,
    so `examples` of them cover the most; a campaign goes on to every combination."""

    name: str
    about: str
    written: Sequence[LiveCase]
    pasts: Mapping[str, Past]
    manners: Sequence[str] = MANNERS
    examples: int | None = None  # By default, one for each written case.
    needs: tuple[str, ...] = ()  # Ops that the pasts need.

    @property
    def _scripts(self) -> dict[str, tuple[LiveCase, tuple[Any, ...]]]:
        named = (each for first in self.written for each in (first, *first.siblings))
        return {n: (each, values) for each in named for n, values in each.variants.items()}

    def cases(self, suite: str, bindings: Bindings) -> Iterator[Case]:
        case_id, first = f"{suite}/generated/{self.name}", self.written[0]
        examples = self.examples or len(self._scripts)
        generator = Generator(examples, SHRINK_CALLS, None, self._draws, self._smaller)
        yield replace(
            first.case(case_id, self._check, generator),
            about=self.about,
            rules=tuple(
                dict.fromkeys(rule for each, _ in self._scripts.values() for rule in each.rules)
            ),
            needs=frozenset(first.scene.needs + self.needs),
            part=first.part if all(each.part == first.part for each in self.written) else None,
        )

    def _draws(self, rng: Random, large: bool) -> Iterator[dict[str, Any]]:
        names, pasts, manners = (
            rng.sample([*each], len(each)) for each in (self._scripts, self.pasts, self.manners)
        )
        for number in count():
            lap = number // len(names)  # Each lap pairs them otherwise.
            chosen = [
                [each[(number + lap * step) % len(each)], *rng.sample(each, large or lap > 0)]
                if each
                else []
                for each, step in ((pasts, 1), (manners, 2))
            ]
            name, values = names[number % len(names)], rng.getrandbits(31)
            yield {"case": name, "pasts": chosen[0], "manners": chosen[1], "values": values}

    def _smaller(self, value: dict[str, Any]) -> Iterator[dict[str, Any]]:
        for key in ("manners", "pasts"):
            for index in range(len(value[key])):
                yield value | {key: value[key][:index] + value[key][index + 1 :]}

    async def _check(self, name: str, context: Context, saved: Any) -> None:
        chosen = validate(Variation, saved, "the saved input")
        known = {*self._scripts, *self.pasts, *MANNERS}
        if unknown := {chosen.case, *chosen.pasts, *chosen.manners} - known:
            raise CannotRun(f"{name} has no case, past or manner named {unknown.pop()!r}")
        written, arguments = self._scripts[chosen.case]
        if written.part in context.absent or missing_ops(written.case("", self._check), context):
            return  # The written case itself reports that.
        varied = replace(context, seed=chosen.values)
        try:
            async with written.scene.staged(
                varied, name, written.rules[0], chosen.manners
            ) as scene:
                for past in chosen.pasts:
                    scene.journal.note(f"its past: {past}")
                    with arranging(), scene.journal.folding():
                        await self.pasts[past](scene)
                await written.script(scene, *arguments)
        except Unsupported as lack:
            raise NotCovered(lack.message) from None
        except Finding as finding:
            after = f", after {' and '.join(chosen.pasts)}" if chosen.pasts else ""
            peer = f", with a peer that is: {', '.join(chosen.manners)}" if chosen.manners else ""
            finding.input = chosen.case + after + peer
            raise
