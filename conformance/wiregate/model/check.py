"""The model check. It sees a table as the runner sees an implementation: by events and answers."""

from dataclasses import dataclass, field

from wiregate.model.table import Row, State, Table, Value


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


def _step(table: Table, history: State, row: Row) -> tuple[State, dict[str, object]]:
    """The history after the step, and the scope of its invariants, which see the one before."""
    words = {v: v for values, _ in table.history.values() for v in values if isinstance(v, str)}
    scope: dict[str, object] = {**words, **dict(zip(table.history, history, strict=True))}
    scope |= {"event": row.event, "observed": row.observed}
    return tuple(_within(new(scope), values) for values, new in table.history.values()), scope


def check(table: Table, stop_at_first: bool = False) -> Check:
    start = table.initial, tuple(values[0] for values, _ in table.history.values())
    found, waiting = Check({start: ()}), [start]
    for state, history in waiting:
        for row, after in (move for moves in table.moves(state).values() for move in moves):
            path = (*found.paths[state, history], row.event)
            remembered, scope = _step(table, history, row)
            for name, holds in table.invariants.items():
                if not holds({**table.scope(after), **scope}):
                    found.counterexamples.setdefault(name, path)
            if (after, remembered) not in found.paths:
                found.paths[after, remembered] = path
                waiting.append((after, remembered))
        if stop_at_first and found.counterexamples:
            break
    return found
