"""Finds how a digest was made, by trying the ways in which implementations differ.

A way is a dialect, a scheme and a reading of the key. The search takes those nearest to the spec
first, and stops after a fixed amount of work.
"""

import base64
import hmac
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from typing import Any, TypeVar

from wiregate.areas.canonical_json.dialects import (
    RECIPES,
    RFC_8785,
    TRAITS,
    Dialect,
    read_as_spelled,
)
from wiregate.areas.canonical_json.mixtures import mixtures, parts_of
from wiregate.areas.digest.schemes import Scheme, schemes
from wiregate_ref.digest import Binding, write_digest
from wiregate_ref.digest.binding import V1_FIELDS

T = TypeVar("T")

DIALECTS = tuple(dict.fromkeys((RFC_8785, *RECIPES, *TRAITS)))
# Work is counted in short messages that are built and signed.
MAX_WORK = 100_000
BYTES_PER_WORK, PARTS_PER_WORK = 4_000, 10


@dataclass(frozen=True)
class Choice:
    """A reading of the key or the digest: settings of the binding, or a mistake to be mended."""

    settings: tuple[tuple[str, Any], ...] = ()
    mistake: str | None = None


@dataclass(frozen=True)
class Guess:
    dialect: Dialect
    scheme: Scheme
    signed: bytes
    by_the_spec: bytes  # The same message in canonical JSON.
    settings: dict[str, Any]
    mistakes: list[str]

    @property
    def binding(self) -> Binding:
        """Only for a guess without mistakes."""
        return Binding(**self.settings)


def _setting(**settings: Any) -> Choice:
    return Choice(tuple(settings.items()))


def _keys(text: str) -> Iterator[tuple[int, tuple[Choice, bytes]]]:
    yield 0, (_setting(key_encoding="utf8"), text.encode())
    with suppress(ValueError):
        yield 0, (_setting(key_encoding="hex"), base64.b16decode(text, casefold=True))
    try:
        yield 0, (_setting(key_encoding="base64"), base64.b64decode(text, validate=True))
    except ValueError:
        with suppress(ValueError):
            key = base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
            yield 1, (Choice(mistake="the key is read as base64url; hand it out as base64"), key)
    for ending in ("\n", "\r\n"):
        mistake = "the key still has its file's line ending"
        yield 2, (Choice(mistake=mistake), (text + ending).encode())
    yield 2, (Choice(mistake="the key is encoded as UTF-16"), text.encode("utf-16-le"))


def _macs(claimed: str) -> dict[bytes, Choice]:
    """Each HMAC that the digest's text may hold."""
    found = {}
    for text in re.findall(r"(?=([0-9a-f]{64}))", claimed.lower().replace("-", "")):
        found[bytes.fromhex(text)] = Choice(mistake="the digest must end in lower-case hex")
    for text in re.findall(r"(?=([\w+/-]{43}))", claimed, re.A):
        mistake = "the digest must end in base64 with padding, or base64url without"
        found[base64.urlsafe_b64decode(text + "=")] = Choice(mistake=mistake)
    for mac, encoding in product(found, ("base64url", "base64", "hex")):
        text = write_digest(mac, Binding(digest_encoding=encoding))  # type: ignore[arg-type]
        if claimed.endswith(text):
            found[mac] = _setting(digest_encoding=encoding, digest_prefix=claimed[: -len(text)])
    return found


def _by_cost(options: Iterable[tuple[int, T]]) -> dict[int, list[T]]:
    grouped = defaultdict(list)
    for cost, option in options:
        grouped[cost].append(option)
    return grouped


class _DigestSearch:
    def __init__(self, action: dict[str, Any], effort: float) -> None:
        self.action = action
        self._writing = sum(1 for _ in parts_of(action)) // PARTS_PER_WORK
        self._work_left = effort * MAX_WORK + 2 * len(DIALECTS) * self._writing
        self._writers: dict[int, Callable[[str], str]] = {}

    def _write(self, dialect: Dialect, name: str) -> str:
        self._work_left -= self._writing if name == "args" else 0
        return dialect.text(self.action[name], V1_FIELDS)

    def message(self, scheme: Scheme, dialect: Dialect) -> bytes:
        if id(dialect) not in self._writers:
            self._writers[id(dialect)] = cache(partial(self._write, dialect))
        return scheme.message(self.action, dialect, self._writers[id(dialect)])

    def _dialects(self) -> Iterator[tuple[int, Dialect]]:
        """A whole serializer counts as one step from the spec, however many traits it has."""
        sample = Scheme()
        named = {self.message(sample, dialect): dialect for dialect in reversed(RECIPES)}
        yield 0, RFC_8785
        yield from ((1, dialect) for dialect in named.values())
        yield from mixtures(self.action | {"": dict.fromkeys(V1_FIELDS)})

    def find(
        self, ways: Mapping[Scheme, int], key: str, macs: Mapping[bytes, Choice]
    ) -> tuple[Scheme, Dialect, tuple[Choice, Choice]] | None:
        dialects, keys = _by_cost(self._dialects()), _by_cost(_keys(key))
        layouts = _by_cost((cost, scheme) for scheme, cost in ways.items())
        for costs in sorted(product(layouts, dialects, keys), key=lambda c: (sum(c), c[1])):
            for dialect, scheme in product(dialects[costs[1]], layouts[costs[0]]):
                message = self.message(scheme, dialect)
                for reading, secret in keys[costs[2]]:
                    if spelling := macs.get(hmac.digest(secret, message, "sha256")):
                        return scheme, dialect, (reading, spelling)
                self._work_left -= 1 + len(message) * len(keys[costs[2]]) // BYTES_PER_WORK
                if self._work_left < 0:
                    return None
        return None


def guesses(
    action: bytes,
    key: str,
    claimed: str,
    beside: Mapping[str, str] | None = None,
    effort: float = 1,
) -> list[Guess]:
    """One for each known dialect that gives `claimed`. `action` must be one that can be signed.

    `beside` holds the texts that travel with it, by where they were found.
    """
    if not (macs := _macs(claimed[:1000])):
        return []
    search = _DigestSearch(read_as_spelled(action), effort)
    stamps = dict(beside or {})
    if stamp := re.match(r"\D{0,12}(\d{10,13})[^\da-zA-Z]", claimed):
        stamps["the time in the digest's text"] = stamp[1]
    if not (found := search.find(schemes(search.action, stamps), key, macs)):
        return []
    scheme, dialect, choices = found
    guess = Guess(
        dialect,
        scheme,
        search.message(scheme, dialect),
        search.message(scheme, RFC_8785),
        scheme.settings() | dict(pair for choice in choices for pair in choice.settings),
        [*scheme.mistakes(search.action), *(each.mistake for each in choices if each.mistake)],
    )
    named = [each for each in DIALECTS if search.message(scheme, each) == guess.signed]
    return [replace(guess, dialect=each) for each in named] or [guess]
