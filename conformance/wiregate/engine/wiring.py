"""What an area tells the engine about products that have a wire of their own."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from wiregate.engine.area import areas
from wiregate.engine.case import Context
from wiregate_ref.wire.binding import WireBinding

Surroundings = Callable[[Context, set[str]], AbstractAsyncContextManager[dict[str, str]]]


@dataclass(frozen=True)
class Wiring:
    """The `WIRING` of a module that `Area.wiring` names."""

    table: str
    model: type[WireBinding]
    words_key: str  # The binding's keys for its words, and for forms that travel as JSON.
    body_key: str
    # For each profile, the cases that any product passes once its wire fits, shortest first.
    happy_paths: Mapping[str, tuple[str, ...]]
    # For a call, words in its path; for a member, a word or a type, what products call it.
    synonyms: Mapping[str, str]
    # For a member, a pattern that its value fits, whatever it is called.
    looks: Mapping[str, str] = field(default_factory=dict)
    structured: tuple[str, ...] = ()  # The members that are objects or lists.
    # The encoding of the keys and digests in these members is this key of `[binding.digest]`.
    encodings: Mapping[str, str] = field(default_factory=dict)
    may_be_bearer: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()  # The members whose value is the binding's key of that name.
    polled: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # With its error codes.
    # For each profile, lines to try for what the product expects and so never shows.
    guesses: Mapping[str, tuple[Mapping[tuple[str, ...], Any], ...]] = field(default_factory=dict)
    # Serves what a server needs in order to start. It gets the `{names}` in the command.
    surroundings: Surroundings | None = None


def wirings() -> Iterator[Wiring]:
    for area in areas().values():
        yield from (import_module(module).WIRING for module in area.wiring.values())
