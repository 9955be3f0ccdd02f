"""Which of a product's values is which of the spec's members: by name, by flow, and by looks."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from wiregate.engine.wiring import Wiring
from wiregate.tools.learning.samples import Leaves

SAME_NAME, NESTED_NAME, SAME_VALUE, SYNONYM, LOOKS, LAST_RESORT = 10, 9, 8, 6, 4, 3
SURE = 7
SHORTEST_TELLING_VALUE = 6

_WORD = re.compile(r"(?!.*\d{3})[A-Za-z][\w.:-]{0,39}", re.A)


@dataclass(frozen=True)
class Match:
    place: str
    value: Any
    score: float


@lru_cache(4096)
def squeezed(name: str) -> str:
    """Without letter case, separators or a unit."""
    bare = re.sub(r"[^a-z0-9]|(?<=.)(_ms|_s|millis|seconds|secs)$", "", name.lower())
    return bare.removesuffix("ms") if name.endswith("Ms") else bare


def is_word(value: object) -> bool:
    return isinstance(value, str) and bool(_WORD.fullmatch(value))


def overlap(one: str, other: str) -> bool:
    return f"{one}/".startswith(f"{other}/") or f"{other}/".startswith(f"{one}/")


class Matcher:
    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self.known: dict[str, str] = {}  # Values seen so far, and the member that each is.

    def synonyms(self, name: str) -> list[str]:
        return self._wiring.synonyms.get(name, "").split()

    def _score(self, member: str, place: str, value: object) -> float:
        structured = member in self._wiring.structured
        if value is not None and isinstance(value, dict | list) != structured:
            return 0
        if place == "bearer":
            return LAST_RESORT if member in self._wiring.may_be_bearer else 0
        steps = re.split("[/:]", re.sub("(?i)^header:x-", "", place))
        name, nested = squeezed(steps[-1]), squeezed("_".join(steps[-2:]))
        synonyms, text = list(map(squeezed, self.synonyms(member))), str(value)
        rank = min((synonyms.index(n) for n in (name, nested) if n in synonyms), default=None)
        looks = self._wiring.looks.get(member)
        scores = (
            SAME_NAME * (name == squeezed(member)),
            NESTED_NAME * (nested == squeezed(member)),
            SAME_VALUE * (self.known.get(text) == member),
            0 if rank is None else SYNONYM - rank / 20 + (nested in synonyms) / 2,
            LOOKS if looks and re.fullmatch(looks, text[:4096]) else 0,
        )
        return max(scores) and max(scores) - place.count("/") / 10

    def members(self, wanted: list[str], leaves: Leaves) -> dict[str, Match]:
        """The surest pairs first, and no value for two members."""
        scored = ((self._score(m, p, v), m, p) for m in wanted for p, v in leaves.items())
        found: dict[str, Match] = {}
        for score, member, place in sorted((s for s in scored if s[0]), key=lambda s: -s[0]):
            if member not in found and not any(overlap(place, m.place) for m in found.values()):
                found[member] = Match(place, leaves[place], score)
        return found

    def remember(self, found: dict[str, Match]) -> None:
        for member, match in found.items():
            if isinstance(match.value, str) and len(match.value) >= SHORTEST_TELLING_VALUE:
                self.known.setdefault(match.value, member)

    def word(self, theirs: object, ours: tuple[str, ...]) -> str | None:
        if not is_word(theirs):
            return None
        text = str(theirs)
        parts = {part.lower() for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)}
        same = (word for word in ours if squeezed(word) == squeezed(text))
        alike = (word for word in ours if parts.intersection(self.synonyms(word)))
        return next(same, None) or next(alike, None)

    def shape(self, member: str, match: Match) -> dict[str, Any]:
        """The keys of a place, other than `at`, that this value calls for."""
        value, spec = match.value, self._wiring.model.vocabulary
        if member in (*spec.moments, *spec.durations):
            ours = "rfc3339" if member in spec.moments else "seconds"
            theirs = _time_unit(match.place, value) or ours
            return {} if theirs == ours else {"time": theirs}
        if member == "keys" and isinstance(value, list) and value and isinstance(value[0], dict):
            texts = [name for name, each in value[0].items() if isinstance(each, str)]
            key = next((name for name in texts if re.search("(?i)id$|name", name)), None)
            held = [n for n in texts if n != key and re.search("(?i)secret|key|val|mater|^k$", n)]
            return {"key": key, "value": held[0]} if key and held else {}
        return {}


def encoding_of(value: object) -> str | None:
    """Of a digest, or of the longest text among keys."""
    text = max(re.findall(r"[\w+/=-]+", str(value)), key=len, default="")
    patterns = {
        "hex": r"[0-9a-fA-F]{64,}",
        "base64": r"[A-Za-z0-9+/]{42,}=+|.{32,}=",
        "base64url": r"[\w-]{43}",
    }
    found = next((name for name, each in patterns.items() if re.fullmatch(each, text)), None)
    return None if found == "base64url" and not isinstance(value, str) else found


def _time_unit(place: str, value: object) -> str | None:
    if isinstance(value, str):
        return "rfc3339" if re.match(r"\d{4}-", value) else None
    if not isinstance(value, int | float):
        return None
    in_ms = re.search(r"(_ms|Ms|illis)$", place)
    if value > 1e9 or re.search(r"(_at|At)(_?[mM]s)?$", place):
        return "unix-ms" if value > 1e11 or in_ms else "unix-seconds"
    return "ms" if in_ms else "seconds"
