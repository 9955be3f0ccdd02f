"""Every interleaving of a table's events, breadth first."""

from dataclasses import dataclass, field

from wiregate.model.table import Row, State, Table


@dataclass
class Exploration:
    # The shortest run of events that reaches each state.
    paths: dict[State, tuple[str, ...]]
    edges: list[tuple[State, Row, State]] = field(default_factory=list)


def explore(table: Table, max_states: int | None = None) -> Exploration:
    found = Exploration({table.initial: ()})
    states = [table.initial]
    for index, state in enumerate(states):
        if max_states and index >= max_states:
            break
        for event, moves in table.moves(state).items():
            for row, after in moves:
                found.edges.append((state, row, after))
                if after not in found.paths:
                    found.paths[after] = (*found.paths[state], event)
                    states.append(after)
    return found
