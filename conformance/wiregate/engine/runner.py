"""Runs a fixed list of cases against a started target."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from wiregate.engine.case import Case, Context
from wiregate.engine.errors import AdapterLost, Finding, NotRun, Unsupported
from wiregate.engine.machine import cores, most_cases_at_once
from wiregate.engine.patience import StallWatch
from wiregate.engine.results import Result, to_result
from wiregate.engine.search import attempt, search
from wiregate.engine.target import lacking

REAL_TIME_OVERLAP = 64  # These cases mostly wait.
TRIES_ON_A_STALLING_MACHINE = 3
PATIENCE_FOR_OVERLAP = 3  # Times the usual, before a time-out is put down to overlap itself.

OnResult = Callable[[Result], None]


def missing_ops(case: Case, context: Context) -> list[str]:
    needs = case.needs if context.server else case.needs | case.needs_without_url
    return sorted(needs - context.target.ops)


async def examine(case: Case, context: Context) -> Finding | None:
    if missing := missing_ops(case, context):
        return lacking(*missing)
    if case.generator:
        return await search(case, case.generator, context)
    return await attempt(case, context, None)


def _in_real_time(context: Context) -> bool:
    return "clock.advance" not in context.target.ops


@dataclass
class _Trial:
    case: Case
    finding: Finding | None
    seconds: float
    stalled: bool  # The machine stood still while real time mattered.
    neighbours: tuple[Case, ...] = ()

    @property
    def crashed(self) -> bool:
        return isinstance(self.finding, AdapterLost) and not self.finding.timed_out

    @property
    def cause(self) -> object:
        return self.finding and (self.finding.rule, self.finding.message)


class _Runner:
    """Reports a finding at once if the machine cannot have caused it, and else once confirmed."""

    def __init__(self, context: Context, report: OnResult) -> None:
        self._context, self._report = context, report
        self._watch = StallWatch()

    def close(self) -> None:
        self._watch.close()

    async def _try(self, case: Case, context: Context) -> _Trial:
        started = time.monotonic()
        finding = await examine(case, context)
        timed = case.live and _in_real_time(context) and not isinstance(finding, Unsupported)
        stalled = bool(finding) and timed and self._watch.stalled_since(started)
        return _Trial(case, finding, time.monotonic() - started, stalled)

    def _tell(self, trial: _Trial) -> None:
        self._report(to_result(trial.case, trial.finding, self._context.secrets, trial.seconds))

    async def _overlap(
        self, cases: Iterable[Case], context: Context, overlap: int, hear: Callable[[_Trial], None]
    ) -> None:
        waiting, door, recent = iter(cases), asyncio.Lock(), deque[Case](maxlen=3)

        async def work() -> None:
            while True:
                async with door:  # No faster than the adapter takes them in.
                    if overlap > context.target.live_overlap:
                        await context.target.catch_up()
                    if (case := next(waiting, None)) is None:
                        return
                earlier = tuple(recent)
                recent.append(case)
                trial = await self._try(case, context)
                trial.neighbours = tuple(each for each in (*earlier, *recent) if each is not case)
                hear(trial)

        async with asyncio.TaskGroup() as group:
            for _ in range(overlap):
                group.create_task(work())

    async def _alone(self, case: Case) -> _Trial:
        for _ in range(TRIES_ON_A_STALLING_MACHINE):
            if not (trial := await self._try(case, self._context)).stalled:
                return trial
        return replace(trial, finding=NotRun("not run: this machine kept standing still"))

    async def run(self, cases: Iterable[Case], overlap: int) -> None:
        doubted: list[_Trial] = []

        def hear(trial: _Trial) -> None:
            found = None if isinstance(trial.finding, NotRun) else trial.finding
            # A crash takes the overlapping cases with it.
            shared = found and (found.timed_out or (trial.crashed and trial.case.live))
            if found and not found.blocks and (trial.stalled or (shared and overlap > 1)):
                doubted.append(trial)
            else:
                self._tell(trial)

        waiting, few = iter(cases), self._context.target.live_overlap

        def until_doubt() -> Iterator[Case]:  # On a real clock, alone is too slow to do often.
            while not (doubted and overlap <= few and self._context.fail_fast):
                if (case := next(waiting, None)) is None:
                    return
                yield case

        while True:
            await self._overlap(until_doubt(), self._context, overlap, hear)
            if not doubted:
                return
            cleared = await self._confirm_alone(doubted)
            await self._confirm_overlapping(cleared, min(overlap, few))
            doubted.clear()

    async def _confirm_alone(self, doubted: list[_Trial]) -> list[_Trial]:
        """Returns the trials whose cases pass alone."""
        confirmed: set[object] = set()
        cleared, crashes_alone = [], False
        for trial in doubted:
            # Once a rule's own time-out is confirmed, more of the same would only cost time.
            if trial.cause in confirmed and not isinstance(trial.finding, AdapterLost):
                self._tell(trial)
            elif (alone := await self._alone(trial.case)).finding:
                confirmed.add(alone.cause)
                crashes_alone |= isinstance(alone.finding, AdapterLost)
                self._tell(alone)
            else:
                cleared.append(trial)
        for trial in cleared if crashes_alone else ():
            if isinstance(trial.finding, AdapterLost):  # The culprit is known.
                trial.finding = None
        if not crashes_alone:
            self._context.target.forgive_hangs()
        return cleared

    async def _confirm_overlapping(self, cleared: list[_Trial], overlap: int) -> None:
        """A fault that only overlap shows is still a fault, unless more patience ends it."""
        crash = next((trial for trial in cleared if trial.crashed), None)
        late = {t.case.id: t for t in cleared if t.finding and not t.crashed and overlap > 1}
        again: dict[str, _Trial] = {}
        if late:
            beside = next(iter(late.values())).neighbours if len(late) < overlap else ()
            cases = {case.id: case for case in (*beside, *(t.case for t in late.values()))}
            patient = replace(self._context, patience=PATIENCE_FOR_OVERLAP * self._context.patience)
            await self._overlap(
                cases.values(), patient, overlap, lambda t: again.update({t.case.id: t})
            )
        for trial in cleared:
            final = again.get(trial.case.id) if trial.case.id in late else None
            final = trial if trial is crash else final
            if final and final.finding and not final.stalled:
                final.finding.message = f"only while cases overlap, {final.finding.message}"
                final.finding.blocks = isinstance(final.finding, AdapterLost)
                self._tell(final)
            else:
                self._tell(replace(trial, finding=None))


def _live_overlap(context: Context) -> int:
    if context.server:
        return 1  # Cases would move each other's clock and keys.
    usual = REAL_TIME_OVERLAP if _in_real_time(context) else context.target.live_overlap
    usual = min(usual, 4 * cores()) if context.spawn else usual
    return context.overlap or min(usual, most_cases_at_once())


async def run_cases(
    cases: Sequence[Case],
    context: Context,
    report: OnResult,
    claim: Callable[[int], bool] = lambda _index: True,
) -> None:
    """Calls `report` once for each case, as soon as it has a result.

    `claim` is asked just before each case, so that several processes can share the list.
    """
    pure_overlap = min(context.target.overlap, context.overlap or context.target.overlap)
    with closing(_Runner(context, report)) as runner:
        for live, overlap in ((False, pure_overlap), (True, _live_overlap(context))):
            # The long ones start first, or the run would end with one of them running alone.
            first = live and not context.fail_fast
            order = sorted(enumerate(cases), key=lambda pair: bool(pair[1].generator) != first)
            claimed = (case for n, case in order if case.live == live and claim(n))
            await runner.run(claimed, overlap)


async def run_case(case: Case, context: Context) -> Result:
    results: list[Result] = []
    with closing(_Runner(context, results.append)) as runner:
        await runner.run([case], 1)
    return results[0]
