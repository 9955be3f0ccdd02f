"""Generated live cases: schedules of a table's events, with the table as the oracle."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import TYPE_CHECKING, Any

from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, CaseSource, Context, Generator, slug, summary
from wiregate.engine.errors import CannotRun, Finding, Violation
from wiregate.engine.rules import highest_level
from wiregate.engine.search import without_chunks
from wiregate.live.cases import scene_of
from wiregate.live.scene import Scene
from wiregate.model.explore import explore
from wiregate.model.oracle import Oracle, possible_events
from wiregate.model.table import Move, Row, State, Table, load_table

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Outcome = frozenset[str]
# Makes one event happen and returns what the implementation did in answer. It is told the
# outcomes that the table allows only so that it knows what to wait for before its barrier.
Driver = Callable[[str, list[Outcome]], Awaitable[Iterable[str]]]
Start = Callable[[Any], Awaitable[Driver]]

SHRINK_CALLS = 25
STATES_TO_AIM_AT = 1500


def schedules(table: Table, large: bool) -> "SearchStrategy[list[str]]":
    """The shortest way into some row of the table, then a walk that prefers rows not yet taken.

    A walk alone seldom gets deep. Rows are drawn evenly, however few states they apply in.
    """
    from hypothesis import strategies as st

    found = explore(table, STATES_TO_AIM_AT)
    edges: dict[Row, list[tuple[State, Row, State]]] = {}
    for edge in found.edges:
        edges.setdefault(edge[1], []).append(edge)

    def schedule(seed: bytes) -> list[str]:
        rng = Random(seed)
        before, row, state = rng.choice(rng.choice(list(edges.values())))
        events, taken = [*found.paths[before], row.event], Counter([row])
        for _ in range(24 if large else 10):
            moves = [move for options in table.moves(state).values() for move in options]
            if not moves:
                break
            row, state = rng.choices(moves, [8.0 ** -taken[row] for row, _ in moves])[0]
            events.append(row.event)
            taken[row] += 1
        return events

    # Given each step to draw, Hypothesis varies the tail of one schedule and reaches few rows.
    return st.binary(min_size=8, max_size=8).map(schedule)


def _show(outcome: Outcome) -> str:
    return " + ".join(sorted(outcome)) or "nothing"


def _mismatch(event: str, moves: list[Move], observed: Outcome) -> Violation:
    rules = [row.rule for row, _ in moves]
    allowed = dict.fromkeys(_show(row.observed) for row, _ in moves)
    return Violation(
        f"the table does not allow this answer to {event}",
        # None of the rows was kept, so the strictest of their rules is broken.
        next(rule for rule in rules if highest_level([rule]) == highest_level(rules)),
        expected=", or ".join(allowed),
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
        try:
            observed = frozenset(await drive(event, [row.observed for row, _ in moves]))
        except Finding as finding:
            finding.rule = finding.rule or _mismatch(event, moves, frozenset()).rule
            raise
        if not oracle.advance(event, observed):
            raise _mismatch(event, moves, observed)


@dataclass(frozen=True)
class Scenario(CaseSource):
    start: Start
    table_name: str
    needs: tuple[str, ...]
    examples: int

    def cases(self, suite: str, bindings: Bindings) -> Iterator[Case]:
        scene, table = scene_of(self.start), load_table(self.table_name)
        yield Case(
            f"{suite}/generated/{slug(self.start)}",
            tuple(dict.fromkeys(row.rule for row in table.rows)),
            summary(self.start),
            "scenario",
            self._check,
            frozenset(scene.needs + self.needs),
            frozenset(scene.needs_without_url),
            Generator(
                partial(schedules, table), self.examples, SHRINK_CALLS, self._smaller, seeded=True
            ),
        )

    def _smaller(self, schedule: list[str]) -> Iterator[list[str]]:
        table = load_table(self.table_name)
        return (possible_events(table, shorter) for shorter in without_chunks(schedule))

    async def _check(self, context: Context, schedule: list[str]) -> None:
        table = load_table(self.table_name)
        if not isinstance(schedule, list):
            raise CannotRun("the saved input of a scenario must be a list of events")
        if unknown := set(schedule) - set(table.events):
            raise CannotRun(f"the table {table.name} has no event named {unknown.pop()!r}")
        done: list[str] = []
        try:
            async with scene_of(self.start).staged(context) as scene:
                await _follow(schedule, Oracle(table), await self.start(scene), scene, done)
        except Finding as finding:
            finding.input, finding.generated = ", ".join(done) or "(no steps)", done
            raise


def scenario(
    table: str, needs: tuple[str, ...] = ("clock.advance",), examples: int = 12
) -> Callable[[Start], Scenario]:
    """Make a case of a function that prepares its scene and returns a Driver for `table`."""
    return lambda start: Scenario(start, table, needs, examples)
