"""Follows an implementation through a table, allowing every outcome that the table allows."""

from collections.abc import Iterable

from wiregate.model.table import Move, State, Table


class Oracle:
    """Holds each state that the implementation may be in, given what has been seen of it."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._states: list[State] = [table.initial]

    def moves(self, event: str) -> list[Move]:
        """Empty unless the event is possible in every one of those states."""
        options = [self._table.moves(state).get(event, []) for state in self._states]
        return [move for moves in options for move in moves] if all(options) else []

    def describe(self) -> str:
        """The state, or the first of those that it may be in."""
        pairs = zip(self._table.variables, self._states[0], strict=True)
        return ", ".join(f"{name} = {value}" for name, value in pairs)

    def advance(self, event: str, observed: frozenset[str]) -> bool:
        """False if the table does not allow what was observed."""
        after = [state for row, state in self.moves(event) if row.observed == observed]
        self._states = list(dict.fromkeys(after)) or self._states
        return bool(after)


def possible_events(table: Table, events: Iterable[str]) -> list[str]:
    """`events` without those that cannot happen there, whatever the implementation chose."""
    states, kept = {table.initial}, []
    for event in events:
        after = {after for state in states for _, after in table.moves(state).get(event, ())}
        if after:
            states = after
            kept.append(event)
    return kept
