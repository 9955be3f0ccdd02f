"""Live cases whose input is generated, but is a value and not a schedule of a table's events."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_type_hints

from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, Context, Generator, slug
from wiregate.engine.errors import Finding
from wiregate.engine.files import validate
from wiregate.live.cases import OnScene, Script

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Values = Callable[[bool], "SearchStrategy[Any]"]  # Told whether large inputs are welcome.
SHRINK_CALLS = 15


@dataclass(frozen=True)
class Sampled(OnScene):
    values: Values
    examples: int

    def cases(self, suite: str, bindings: Bindings) -> Iterator[Case]:
        generator = Generator(self.examples, SHRINK_CALLS, self._inputs)
        yield self.case(f"{suite}/generated/{slug(self.script)}", self._check, generator)

    def _inputs(self, large: bool) -> "SearchStrategy[Any]":
        return self.values(large).map(lambda value: {"value": json.loads(json.dumps(value))})

    async def _check(self, name: str, context: Context, saved: Any) -> None:
        value = saved.get("value") if isinstance(saved, dict) else None
        kind = list(get_type_hints(self.script).values())[1]
        checked = validate(kind, value, "the saved input")
        try:
            async with self.scene.staged(context, name, self.rules[0]) as scene:
                await self.script(scene, checked)
        except Finding as finding:
            finding.input = repr(checked)
            raise


def sampled(
    *rules: str, values: Values, examples: int, needs: tuple[str, ...] = (), part: str | None = None
) -> Callable[[Script], Sampled]:
    """Make a case of a function that takes its scene and one of `values`, which are JSON."""
    return lambda script: Sampled(script, rules, needs, part, values, examples)
