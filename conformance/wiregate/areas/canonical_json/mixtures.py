"""Every combination of serializers' traits that writes one value in a way of its own."""

import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

from wiregate.areas.canonical_json.dialects import (
    RECIPES,
    RFC_8785,
    TRAITS,
    Dialect,
    Rewrite,
    escaping,
)

WHY = "RFC 8785 does none of that"
# Each is a name, and what it writes as a `\u` escape.
_NON_ASCII = {
    "": "",
    "escapes for all that is not ASCII": r"[^\x00-\x7f]",
    "escapes from U+007F up": r"[^\x00-\x7e]",
    "escapes for U+2028 and U+2029": "[\u2028\u2029]",
}
_MARKUP = {
    "": "",
    "escapes for < > &": "[<>&]",
    "escapes for < > & = '": "[<>&=']",
    "escapes for \" & ' + < > `": "[\"&'+<>`]",
}
# A trait, with how many habits it stands for.
_Option = tuple[tuple[str, ...], dict[str, Any]]


def _composing(write: Rewrite) -> Rewrite:
    return lambda text: write(unicodedata.normalize("NFC", text))


def _string_options() -> Iterator[_Option]:
    either = (False, True)
    for beyond, markup, upper, slash, composed in product(
        _NON_ASCII, _MARKUP, either, either, either
    ):
        pattern = "|".join(filter(None, (_NON_ASCII[beyond], _MARKUP[markup]))) or "(?!)"
        write = escaping(pattern, str.upper if upper else str.lower, slash)
        names = [beyond, markup, "upper-case hex in escapes" * upper, "an escaped /" * slash]
        names.append("Unicode normalization" * composed)
        yield tuple(filter(None, names)), {"string": _composing(write) if composed else write}


def _options(trait: str) -> Iterator[_Option]:
    yield (), {}
    for dialect in (*TRAITS, *RECIPES):
        differing = [n for n, v in vars(dialect).items() if v != vars(RFC_8785)[n]]
        if differing == ["name", "why", trait]:
            yield (dialect.name,), {trait: vars(dialect)[trait]}


def _distinct(options: Iterable[_Option], effect: Callable[[Dialect], Hashable]) -> list[_Option]:
    """Of the options that have one effect, the simplest."""
    kept: dict[Hashable, _Option] = {}
    for option in sorted(options, key=lambda option: len(option[0])):
        kept.setdefault(effect(replace(RFC_8785, **option[1])), option)
    return list(kept.values())


def parts_of(value: Any) -> Iterator[Any]:
    """The value, and every name and value in it."""
    parts = [value]
    for part in parts:
        yield part
        parts += [*part, *part.values()] if isinstance(part, dict) else []
        parts += part if isinstance(part, list) else []


def mixtures(value: Any) -> list[tuple[int, Dialect]]:
    """Each with the number of its traits. `value` comes from `read_as_spelled`."""
    parts = list(parts_of(value))
    texts = [part for part in parts if type(part) is str]
    numbers = {part for part in parts if isinstance(part, str) and type(part) is not str}
    objects = [list(part) for part in parts if isinstance(part, dict)]
    # One of each ASCII character, and of each kind of other, tells the ways of escaping apart.
    kinds = {c if c.isascii() or c in "\u2028\u2029" else "é" for c in set("".join(texts))}
    decomposed = not all(unicodedata.is_normalized("NFC", text) for text in texts)
    sample = "".join(kinds) + "e\u0301" * decomposed
    strings = [
        (names, {"string": cache(traits["string"])})
        for names, traits in _distinct(_string_options(), lambda d: d.string(sample))
    ]
    axes = (
        _distinct(_options("order"), lambda d: tuple(tuple(d.order(each)) for each in objects)),
        strings,
        _distinct(_options("number"), lambda d: tuple(map(d.number, numbers))),
        list(_options("spaces")),
        list(_options("ending")),
    )
    found = []
    for choice in product(*axes):
        if names := [name for option in choice for name in option[0]]:
            traits = {name: trait for option in choice for name, trait in option[1].items()}
            found.append(
                (len(names), Dialect(f"a serializer with {'; '.join(names)}", WHY, **traits))
            )
    return found
