"""Live cases whose input is generated, but is a value and not a schedule of a table's events."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_type_hints

from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, CaseSource, Context, Generator, slug, summary
from wiregate.engine.errors import Finding
from wiregate.engine.files import validate
from wiregate.live.cases import Script, scene_of

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Values = Callable[[bool], "SearchStrategy[Any]"]  # Told whether large inputs are welcome.
SHRINK_CALLS = 15


@dataclass(frozen=True)
class Sampled(CaseSource):
    script: Script
    rules: tuple[str, ...]
    values: Values
    examples: int
    needs: tuple[str, ...]

    def cases(self, suite: str, bindings: Bindings) -> Iterator[Case]:
        scene = scene_of(self.script)
        yield Case(
            f"{suite}/generated/{slug(self.script)}",
            self.rules,
            summary(self.script),
            "scenario",
            self._check,
            frozenset(scene.needs + self.needs),
            frozenset(scene.needs_without_url),
            Generator(self._inputs, self.examples, SHRINK_CALLS),
        )

    def _inputs(self, large: bool) -> "SearchStrategy[Any]":
        return self.values(large).map(lambda value: {"value": json.loads(json.dumps(value))})

    async def _check(self, context: Context, saved: Any) -> None:
        value = saved.get("value") if isinstance(saved, dict) else None
        kind = list(get_type_hints(self.script).values())[1]
        checked = validate(kind, value, "the saved input")
        try:
            async with scene_of(self.script).staged(context) as scene:
                await self.script(scene, checked)
        except Finding as finding:
            finding.input = repr(checked)
            raise


def sampled(
    *rules: str, values: Values, examples: int, needs: tuple[str, ...] = ()
) -> Callable[[Script], Sampled]:
    """Make a case of a function that takes its scene and one of `values`, which are JSON."""
    return lambda script: Sampled(script, rules, values, examples, needs)
