"""The model check. It sees a table as the runner sees an implementation: by events and answers."""

from dataclasses import dataclass, field
from functools import cache

from wiregate.model.table import State, Table, Value

MAX_STATES = 20_000


@dataclass
class Check:
    # The shortest run of events that reaches each state, with each history.
    paths: dict[tuple[State, State], tuple[str, ...]]
    # For each invariant that does not hold, the shortest run that breaks it.
    counterexamples: dict[str, tuple[str, ...]] = field(default_factory=dict)


def _within(value: Value, values: tuple[Value, ...]) -> Value:
    """A counter stays at the ends of its range."""
    if isinstance(value, str):
        if value not in values:
            raise ValueError(f"a history variable cannot be {value}")
        return value
    return max(int(values[0]), min(int(values[-1]), int(value)))


def check(table: Table, stop_at_first: bool = False) -> Check:
    start = table.initial, tuple(values[0] for values, _ in table.history.values())
    found, waiting = Check({start: ()}), [start]
    words = {v: v for values, _ in table.history.values() for v in values if isinstance(v, str)}
    scope_of = cache(table.scope)
    for state, history in waiting:
        before = words | dict(zip(table.history, history, strict=True))
        for row, after in (move for moves in table.moves(state).values() for move in moves):
            path = (*found.paths[state, history], row.event)
            scope = {**scope_of(after), **before, "event": row.event, "observed": row.observed}
            remembered = tuple(_within(new(scope), kind) for kind, new in table.history.values())
            for name, holds in table.invariants.items():
                if not holds(scope):
                    found.counterexamples.setdefault(name, path)
            if (after, remembered) not in found.paths:
                found.paths[after, remembered] = path
                waiting.append((after, remembered))
        if stop_at_first and found.counterexamples:
            break
        if len(waiting) > MAX_STATES:
            raise ValueError(f"it has over {MAX_STATES:,} states; narrow its ranges")
    return found
