"""What earlier messages said, for a wire that says it in another message than the spec does."""

from collections.abc import Iterator, Mapping
from typing import Any

from wiregate.live.mapping.members import dump, plain
from wiregate_ref.wire.vocabulary import Vocabulary

MAX_KEPT = 20_000  # A capture can be long.
MAX_VALUE_CHARACTERS = 4096

Values = Mapping[str, str]  # Members, each as JSON.


def _keep(table: dict[Any, Any], key: object, value: object) -> None:
    table[key] = value
    if len(table) > MAX_KEPT:
        del table[next(iter(table))]


class EarlierValues:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._spec = vocabulary
        self._about: dict[tuple[str, str], dict[str, str]] = {}
        self._latest: dict[str, str] = {}
        self._aliases: dict[tuple[bool, str, str], str] = {}

    def _ids(self, values: Values) -> Iterator[tuple[str, str]]:
        return ((name, plain(values[name])) for name in self._spec.ids if name in values)

    def _record(self, values: Values) -> dict[str, str]:
        return next((self._about[key] for key in self._ids(values) if key in self._about), {})

    def note(self, values: Values) -> None:
        """The first word on a thing stands, so that a hostile message does not rewrite it."""
        small = {name: raw for name, raw in values.items() if len(raw) <= MAX_VALUE_CHARACTERS}
        record = self._record(small)
        record |= small | record
        self._latest |= small
        for key in self._ids(small):
            if key not in self._about:
                _keep(self._about, key, record)

    def knows(self, values: Values) -> bool:
        return bool(self._record(values))

    def recall(self, name: str, about: Values) -> str | None:
        """What was said of the thing that these members name."""
        return self._record({key: raw for key, raw in about.items() if key != name}).get(name)

    def latest(self, name: str, about: Values) -> str | None:
        """But never another thing's id: a wrong code must not decide the newest pairing."""
        of_another = name in self._spec.ids and any(self._ids(about))
        return None if of_another else self._latest.get(name)

    def pair(self, name: str, ours: str, theirs: str) -> None:
        """The wire knows this id by another value."""
        _keep(self._aliases, (True, name, plain(ours)), theirs)
        _keep(self._aliases, (False, name, plain(theirs)), dump(plain(ours)))

    def withhold(self, name: str, ours: str, stand_in: str) -> None:
        """The other end was not told this id, and may use the stand-in for it."""
        if (False, name, plain(stand_in)) not in self._aliases:
            _keep(self._aliases, (False, name, plain(stand_in)), ours)

    def alias(self, name: str, raw: str, to_wire: bool) -> str:
        if name not in self._spec.stand_ins:
            return raw
        return self._aliases.get((to_wire, name, plain(raw)), raw)
