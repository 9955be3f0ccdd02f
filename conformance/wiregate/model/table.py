"""A transition table, read from its page. `spec/README.md` describes the format."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from wiregate.model.expressions import Expression, Scope, assignments, expression

Value = str | int
State = tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Row:
    event: str
    when: Expression
    then: dict[str, Expression]
    observed: frozenset[str]
    rule: str


Move = tuple[Row, State]


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    variables: dict[str, tuple[Value, ...]]  # The first value is the initial one.
    rows: tuple[Row, ...]
    invariants: dict[str, Expression]
    _moves: dict[State, dict[str, list[Move]]] = field(default_factory=dict, init=False, repr=False)

    @property
    def initial(self) -> State:
        return tuple(values[0] for values in self.variables.values())

    @property
    def events(self) -> list[str]:
        return list(dict.fromkeys(row.event for row in self.rows))

    def scope(self, state: State) -> Scope:
        symbols = {v: v for values in self.variables.values() for v in values if isinstance(v, str)}
        return symbols | dict(zip(self.variables, state, strict=True))

    def moves(self, state: State) -> dict[str, list[Move]]:
        """What each possible event may do. One that passes a counter's bound is left out."""
        if state not in self._moves:
            scope = self.scope(state)
            moves: dict[str, list[Move]] = {}
            for row in self.rows:
                if row.when(scope):
                    after = tuple(
                        row.then[name](scope) if name in row.then else scope[name]
                        for name in self.variables
                    )
                    moves.setdefault(row.event, []).append((row, after))
            self._moves[state] = {
                event: options
                for event, options in moves.items()
                if all(self._within_bounds(after) for _, after in options)
            }
        return self._moves[state]

    def _within_bounds(self, state: State) -> bool:
        outside = [
            (name, value)
            for (name, values), value in zip(self.variables.items(), state, strict=True)
            if value not in values
        ]
        for name, value in outside:
            if isinstance(value, str):
                raise ValueError(f"{self.name}: {name} cannot be {value}")
        return not outside


def _cells(markdown: str, section: str) -> Iterator[list[str]]:
    body = markdown.partition(f"\n## {section}\n")[2].partition("\n## ")[0]
    lines = [line for line in body.splitlines() if line.startswith("|")]
    for line in lines[2:]:
        yield [cell.replace("`", "").strip() for cell in line.strip()[1:-1].split("|")]


def _words(cell: str) -> list[str]:
    return [word.strip() for word in cell.split(",") if word.strip()]


def _values(cell: str) -> tuple[Value, ...]:
    low, dots, high = cell.partition("..")
    return tuple(range(int(low), int(high) + 1)) if dots else tuple(_words(cell))


def parse_table(name: str, markdown: str) -> Table:
    variables = {cells[0]: _values(cells[1]) for cells in _cells(markdown, "Variables")}
    symbols = {v for values in variables.values() for v in values if isinstance(v, str)}
    if clash := symbols & variables.keys():
        raise ValueError(f"{name}: {clash.pop()} is both a variable and a value")
    names = symbols | variables.keys()
    rows = tuple(
        Row(event, expression(when, names), assignments(then, names), frozenset(_words(seen)), rule)
        for event, when, then, seen, rule in _cells(markdown, "Transitions")
    )
    if unknown := {target for row in rows for target in row.then} - variables.keys():
        raise ValueError(f"{name}: {unknown.pop()} is assigned, but is no variable")
    invariants = {text: expression(holds, names) for text, holds in _cells(markdown, "Invariants")}
    return Table(name, variables, rows, invariants)


def table_names() -> list[str]:
    pages = (page.name for page in (files("wiregate_spec") / "tables").iterdir())
    return sorted(page.removesuffix(".md") for page in pages if page.endswith(".md"))


def table_page(name: str) -> str:
    return (files("wiregate_spec") / "tables" / f"{name}.md").read_text(encoding="utf-8")


@cache
def load_table(name: str) -> Table:
    return parse_table(name, table_page(name))
