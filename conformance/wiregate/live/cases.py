"""Written live cases."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, get_type_hints

from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, CaseSource, Context, slug, summary
from wiregate.live.scene import Scene

Script = Callable[..., Awaitable[None]]


def scene_of(function: Callable[..., Any]) -> type[Scene]:
    scene: type[Scene] = next(iter(get_type_hints(function).values()))
    return scene


@dataclass(frozen=True)
class LiveCase(CaseSource):
    script: Script
    rules: tuple[str, ...]
    needs: tuple[str, ...]
    each: Mapping[str, Any] | None

    def cases(self, suite: str, bindings: Bindings) -> Iterator[Case]:
        scene = scene_of(self.script)
        variants = {f"/{name}": (value,) for name, value in (self.each or {}).items()}
        for suffix, arguments in (variants or {"": ()}).items():
            yield Case(
                f"{suite}/{slug(self.script)}{suffix}",
                self.rules,
                summary(self.script),
                "live",
                partial(self._check, scene, arguments),
                frozenset(scene.needs + self.needs),
                frozenset(scene.needs_without_url),
            )

    async def _check(
        self, stage: type[Scene], arguments: tuple[Any, ...], context: Context, _: None
    ) -> None:
        async with stage.staged(context) as scene:
            await self.script(scene, *arguments)


def case(
    *rules: str, needs: tuple[str, ...] = (), each: Mapping[str, Any] | None = None
) -> Callable[[Script], LiveCase]:
    """Make a case of a function whose first parameter is annotated with its scene.

    With `each`, make one case per entry, passing its value as the second argument.
    """
    return lambda script: LiveCase(script, rules, needs, each)
