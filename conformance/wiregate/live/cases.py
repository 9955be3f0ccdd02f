"""Written live cases."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, get_type_hints

from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, CaseSource, Context, Generator, slug, summary
from wiregate.live.scene import Scene

Script = Callable[..., Awaitable[None]]


@cache
def scene_of(function: Callable[..., Any]) -> type[Scene]:
    scene = next(iter(get_type_hints(function).values()), None)
    if not (isinstance(scene, type) and issubclass(scene, Scene)):
        raise ValueError(f"annotate the first parameter of {function.__name__} with its Scene")
    return scene


@dataclass(frozen=True)
class OnScene(CaseSource):
    """Cases made of a function whose first parameter is annotated with its scene."""

    script: Callable[..., Any]
    rules: tuple[str, ...]
    needs: tuple[str, ...]
    part: str | None

    async def __call__(self, scene: Any, *arguments: Any, **options: Any) -> None:
        """Its steps, as a part of another case or of a scenario."""
        await self.script(scene, *arguments, **options)

    def is_declared_in(self, module: str) -> bool:
        return self.script.__module__ == module

    @property
    def scene(self) -> type[Scene]:
        return scene_of(self.script)

    def case(
        self,
        case_id: str,
        check: Callable[[str, Context, Any], Awaitable[None]],
        generator: Generator | None = None,
    ) -> Case:
        return Case(
            case_id,
            self.rules,
            summary(self.script),
            "scenario" if generator else "live",
            partial(check, case_id),
            frozenset(self.scene.needs + self.needs),
            frozenset(self.scene.needs_without_url),
            generator,
            self.part,
        )


@dataclass(frozen=True)
class LiveCase(OnScene):
    each: Mapping[str, Any] | None
    name: str = ""
    siblings: tuple["LiveCase", ...] = ()  # The same function under other names.

    @property
    def variants(self) -> dict[str, tuple[Any, ...]]:
        """The end of each id, with the arguments that follow the scene."""
        name, spreads = self.name or slug(self.script), self.script.__code__.co_argcount > 2
        rows = {f"{name}/{key}" if key else name: row for key, row in (self.each or {}).items()}
        return {
            end: row if spreads and isinstance(row, tuple) else (row,) for end, row in rows.items()
        } or {name: ()}

    def cases(self, suite: str, bindings: Bindings) -> Iterator[Case]:
        for name, arguments in self.variants.items():
            yield self.case(f"{suite}/{name}", partial(self._check, arguments))
        for sibling in self.siblings:
            yield from sibling.cases(suite, bindings)

    async def _check(
        self, arguments: tuple[Any, ...], name: str, context: Context, _: None
    ) -> None:
        async with self.scene.staged(context, name, self.rules[0]) as scene:
            await self.script(scene, *arguments)


def case(
    rule: str,
    *others: str,
    needs: tuple[str, ...] = (),
    each: Mapping[str, Any] | tuple[str, ...] | None = None,
    part: str | None = None,
) -> Callable[[Script], LiveCase]:
    """Make a case of a function. Its checks break `rule`, unless they name one of `others`.

    With `each`, make one case per entry, passing its value as the second argument, or a tuple as
    several if the function takes more. A name with no value is passed itself.
    """
    rows = dict(zip(each, each, strict=True)) if isinstance(each, tuple) else each
    return lambda script: LiveCase(script, (rule, *others), needs, part, rows)


def also(
    name: str, *rules: str, each: Mapping[str, Any] | None = None, given: Any = None
) -> Callable[[LiveCase], LiveCase]:
    """Above `@case`: more cases of that function, named `name`, and maybe for other rules.

    `given` is the value for a single one.
    """

    def add(first: LiveCase) -> LiveCase:
        rows = each if given is None else {"": given}
        sibling = replace(first, name=name, rules=rules or first.rules, each=rows, siblings=())
        return replace(first, siblings=(sibling, *first.siblings))

    return add
