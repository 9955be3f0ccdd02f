"""A transition table, read from its page. `spec/README.md` describes the format."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache

from wiregate.engine.area import packs
from wiregate.engine.rules import catalogue
from wiregate.engine.specfiles import area_of, reading, spec_files, spec_text
from wiregate.model.expressions import Expression, Scope, assignments, expression

Value = str | int
State = tuple[Value, ...]

COLUMNS = {
    "Variables": ("Variable", "Values", "Meaning"),
    "Transitions": ("Event", "When", "Then", "Observed", "Rule"),
    "History": ("Variable", "Values", "Becomes"),
    "Invariants": ("Invariant", "Holds"),
}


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
    # What the model check remembers of events and observations, and how each step changes it.
    history: dict[str, tuple[tuple[Value, ...], Expression]]
    invariants: dict[str, Expression]
    _moves: dict[State, dict[str, list[Move]]] = field(default_factory=dict, init=False, repr=False)

    @property
    def initial(self) -> State:
        return tuple(values[0] for values in self.variables.values())

    @property
    def events(self) -> list[str]:
        return list(dict.fromkeys(row.event for row in self.rows))

    def scope(self, state: State) -> Scope:
        return _symbols(self.variables.values()) | dict(zip(self.variables, state, strict=True))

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


def _symbols(domains: Iterable[tuple[Value, ...]]) -> dict[str, Value]:
    return {value: value for values in domains for value in values if isinstance(value, str)}


def cells(markdown: str, section: str) -> Iterator[list[str]]:
    body = markdown.partition(f"\n## {section}\n")[2].partition("\n## ")[0]
    lines = [line for line in body.splitlines() if line.startswith("|")]
    for line in lines[2:]:
        if line.count("|") != len(COLUMNS[section]) + 1:
            raise ValueError(f"a row of {section} needs {', '.join(COLUMNS[section])}: {line}")
        yield [cell.replace("`", "").strip() for cell in line.strip()[1:-1].split("|")]


def _words(cell: str) -> list[str]:
    return [word.strip() for word in cell.split(",") if word.strip()]


def _values(cell: str) -> tuple[Value, ...]:
    low, dots, high = cell.partition("..")
    return tuple(range(int(low), int(high) + 1)) if dots else tuple(_words(cell))


def parse_table(name: str, markdown: str) -> Table:
    variables = {line[0]: _values(line[1]) for line in cells(markdown, "Variables")}
    symbols = set(_symbols(variables.values()))
    if clash := symbols & variables.keys():
        raise ValueError(f"{name}: {clash.pop()} is both a variable and a value")
    names = symbols | variables.keys()
    rows = tuple(
        Row(event, expression(when, names), assignments(then, names), frozenset(_words(seen)), rule)
        for event, when, then, seen, rule in cells(markdown, "Transitions")
    )
    if unknown := {target for row in rows for target in row.then} - variables.keys():
        raise ValueError(f"{name}: {unknown.pop()} is assigned, but is no variable")
    remembered = {line[0]: (_values(line[1]), line[2]) for line in cells(markdown, "History")}
    seen = {"event", "observed", *remembered, *_symbols(v for v, _ in remembered.values())}
    history = {n: (values, expression(text, seen)) for n, (values, text) in remembered.items()}
    invariants = {
        text: expression(holds, seen | names) for text, holds in cells(markdown, "Invariants")
    }
    return Table(name, variables, rows, history, invariants)


def table_names() -> list[str]:
    return sorted(path.stem for path in spec_files("tables/", ".md").values())


def table_page(name: str) -> str:
    return spec_text(f"tables/{name}.md")


def _check_unseen(table: Table) -> None:
    """A wrong table would fail a correct implementation. The tests check the built-in ones."""
    from wiregate.model.check import check

    if not table.rows:
        raise ValueError("it has no row under '## Transitions'")
    for rule in sorted({row.rule for row in table.rows} - catalogue().keys()):
        raise ValueError(f"'{rule}' is not a rule of any spec page")
    for invariant, events in check(table, stop_at_first=True).counterexamples.items():
        raise ValueError(f"the invariant '{invariant}' is broken by: {', '.join(events)}")


@cache
def load_table(name: str) -> Table:
    with reading(file := f"tables/{name}.md"):
        table = parse_table(name, spec_text(file))
        if area_of(file) in packs():
            _check_unseen(table)
    return table
