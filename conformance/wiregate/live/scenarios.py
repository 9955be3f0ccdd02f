"""Generated live cases: schedules of a table's events, with the table as the oracle."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from random import Random
from typing import Any

from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, Context, Generator, slug
from wiregate.engine.errors import CannotRun, Finding, Violation
from wiregate.engine.rules import highest_level
from wiregate.engine.search import without_chunks
from wiregate.live.cases import OnScene
from wiregate.live.scene import Scene, arranging, blaming
from wiregate.model.explore import explore
from wiregate.model.oracle import Oracle, possible_events
from wiregate.model.table import Move, Row, State, Table, load_table

Outcome = frozenset[str]
# Makes one event happen and returns what the implementation did in answer. It is told the
# outcomes that the table allows only so that it knows what to wait for before its barrier.
Driver = Callable[[str, list[Outcome]], Awaitable[Iterable[str]]]
Start = Callable[[Any], Awaitable[Driver]]

SHRINK_CALLS = 25
STATES_TO_AIM_AT = 1500


def schedules(table: Table, rng: Random, large: bool) -> Iterator[list[str]]:
    """The shortest way into a row that no schedule has taken, then a walk that prefers such rows.

    A walk alone seldom gets deep. Rows are aimed at evenly, however few states they apply in.
    """
    paths, edges = _ways_into_rows(table)
    taken: Counter[Row] = Counter()
    while True:
        aim = min(rng.sample(list(edges), len(edges)), key=taken.__getitem__)
        before, row, state = rng.choice(edges[aim])
        events, here = [*paths[before], row.event], Counter([row])
        for _ in range(24 if large else 10):
            moves = [move for options in table.moves(state).values() for move in options]
            if not moves:
                break
            weights = [8.0 ** -here[row] / (1 + 3 * bool(taken[row])) for row, _ in moves]
            row, state = rng.choices(moves, weights)[0]
            events.append(row.event)
            here[row] += 1
        taken += here
        yield events


@cache
def _ways_into_rows(
    table: Table,
) -> tuple[dict[State, tuple[str, ...]], dict[Row, list[tuple[State, Row, State]]]]:
    found = explore(table, STATES_TO_AIM_AT)
    edges: dict[Row, list[tuple[State, Row, State]]] = {}
    for edge in found.edges:
        edges.setdefault(edge[1], []).append(edge)
    return found.paths, edges


def _show(outcome: Outcome) -> str:
    return " + ".join(sorted(outcome)) or "nothing"


def _blamed(moves: list[Move]) -> str:
    """None of the rows was kept, so the strictest of their rules is broken."""
    rules = [row.rule for row, _ in moves]
    return next(rule for rule in rules if highest_level([rule]) == highest_level(rules))


def _mismatch(done: list[str], oracle: Oracle, moves: list[Move], observed: Outcome) -> Violation:
    allowed = ", or ".join(dict.fromkeys(_show(row.observed) for row, _ in moves))
    return Violation(
        f"on {done[-1]} (step {len(done)}, with {oracle.describe()}), "
        f"it did {_show(observed)}; allowed is {allowed}",
        _blamed(moves),
        expected=allowed,
        actual=_show(observed),
    )


async def _follow(
    schedule: list[str], oracle: Oracle, drive: Driver, scene: Scene, done: list[str]
) -> None:
    """Adds to `done` each event as it starts. One that cannot happen there is passed over."""
    for event in schedule:
        if not (moves := oracle.moves(event)):
            continue
        done.append(event)
        scene.journal.note(f"step {len(done)}: {event}")
        with blaming(_blamed(moves)):
            observed = frozenset(await drive(event, [row.observed for row, _ in moves]))
        if not oracle.advance(event, observed):
            mismatch = _mismatch(done, oracle, moves, observed)
            mismatch.timed_out = any(observed < row.observed for row, _ in moves)
            raise mismatch


@dataclass(frozen=True)
class Scenario(OnScene):
    table_name: str
    examples: int

    def cases(self, suite: str, bindings: Bindings) -> Iterator[Case]:
        table = load_table(self.table_name)
        draws = partial(schedules, table)
        generator = Generator(self.examples, SHRINK_CALLS, None, draws, self._smaller)
        case = self.case(f"{suite}/generated/{slug(self.script)}", self._check, generator)
        yield replace(case, rules=tuple(dict.fromkeys(row.rule for row in table.rows)))

    def _smaller(self, schedule: list[str]) -> Iterator[list[str]]:
        table = load_table(self.table_name)
        return (possible_events(table, shorter) for shorter in without_chunks(schedule))

    async def _check(self, name: str, context: Context, schedule: list[str]) -> None:
        table = load_table(self.table_name)
        if not isinstance(schedule, list):
            raise CannotRun("the saved input of a scenario must be a list of events")
        if unknown := set(schedule) - set(table.events):
            raise CannotRun(f"the table {table.name} has no event named {unknown.pop()!r}")
        done: list[str] = []
        try:
            async with self.scene.staged(context, name) as scene:
                scene.spare_ms = 0  # The table counts the time.
                with arranging(), scene.journal.folding():
                    drive = await self.script(scene)
                await _follow(schedule, Oracle(table), drive, scene, done)
        except Finding as finding:
            finding.input, finding.generated = ", ".join(done) or "(no steps)", done
            raise


def scenario(
    table: str,
    needs: tuple[str, ...] = ("clock.advance",),
    examples: int = 12,
    part: str | None = None,
) -> Callable[[Start], Scenario]:
    """Make a case of a function that prepares its scene and returns a Driver for `table`."""
    return lambda start: Scenario(start, (), needs, part, table, examples)
