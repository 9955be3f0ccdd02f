"""`wiregate fuzz`: a session whose results come from a campaign."""

import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from wiregate.cli.rerun import add_replay_command
from wiregate.cli.session import Session
from wiregate.engine.campaign import Lane, News, run_campaign
from wiregate.engine.case import Case, Context
from wiregate.engine.config import Options, load_options
from wiregate.engine.connect import make_context
from wiregate.engine.corpus import load_progress, save_progress
from wiregate.engine.errors import CannotRun, NotRun
from wiregate.engine.probe import Probe, compare_probe
from wiregate.engine.replay import replay_path
from wiregate.engine.results import Result, to_result
from wiregate.engine.runner import missing_ops, run_cases
from wiregate.engine.selection import Plan, make_plan, saved_cases
from wiregate.engine.text import count
from wiregate.engine.workers import Send, helped_by
from wiregate.reports.mistakes import cause_of
from wiregate.reports.stored import write_reports
from wiregate.reports.terminal import announce, progress

FIRST, SECOND, BOTH = "first adapter", "second adapter", "both adapters"


def _plan(options: Options, context: Context) -> Plan:
    plan = make_plan(options, context)
    if not (generated := {case.id for case in plan.cases if case.generator}):
        raise CannotRun("no selected case is a generated one, so there is nothing to fuzz")
    saved = saved_cases(options.corpus, context.bindings) if options.corpus.is_dir() else []
    chosen = [case for case in plan.cases if case.kind != "live"]
    chosen += [case for case in saved if case.id.partition("@")[0] in generated]
    if len(generated) < sum(case.live for case in plan.cases):
        plan.notes.append("A campaign leaves out the written live cases; `wiregate run` has them.")
    plan.cases = list({case.id: case for case in chosen}.values())
    return plan


@asynccontextmanager
async def _lanes(
    cases: list[Case], context: Context, options: Options, second: str | None
) -> AsyncIterator[list[Lane]]:
    cases = [case for case in cases if case.generator]
    lanes = [Lane(case, context, FIRST if second else "") for case in cases]
    async with AsyncExitStack() as stack:
        if second:
            other = make_context(options.model_copy(update={"adapter": second}))
            await stack.enter_async_context(other.target)

            async def compare(_: Context, value: Any) -> None:
                await compare_probe(context.target, other.target, Probe(**value))

            lanes += [Lane(case, other, SECOND) for case in cases]
            lanes += [
                Lane(replace(case, check=compare), context, BOTH)
                for case in cases
                if not (case.live or missing_ops(case, other))
            ]
        yield lanes


async def _help_fuzz(
    options: Options, second: str | None, rounds: list[int], end: float, job: int, send: Send
) -> None:
    context = make_context(options)
    async with (
        context.target,
        _lanes(make_plan(options, context).cases, context, options, second) as lanes,
    ):
        for lane, next_round in zip(lanes, rounds, strict=True):
            lane.next_round = next_round
        await run_campaign(lanes, end - time.time(), send, job, options.jobs or 1)


class FuzzSession(Session):
    def __init__(self, given: dict[str, Any], second: str | None, seconds: float) -> None:
        options = load_options(given)
        options.replays, options.jobs = options.corpus, options.jobs or 1
        super().__init__(given, options, _plan)
        self._second, self._seconds = second, seconds
        self._progress = load_progress(options.corpus)
        self._lanes: list[Lane] = []
        self._of_second: list[Result] = []
        self._inputs: Counter[int] = Counter()
        self._findings: dict[tuple[int, object], Result] = {}

    async def execute(self) -> None:
        end = time.time() + self._seconds
        save_progress(self.options.corpus, self._progress)  # Fails now if nothing can be saved.
        async with _lanes(self.plan.cases, self.context, self.options, self._second) as lanes:
            self._lanes = lanes
            # An explicit seed means its own inputs from the start; otherwise go on where we were.
            for lane in lanes if self.given["seed"] is None else ():
                lane.next_round = self._progress.rounds.get(lane.case.id, 0)
            rounds = [lane.next_round for lane in lanes]
            helper = partial(_help_fuzz, self.options, self._second, rounds, end)
            with progress(self._seconds) as show:

                def hear(news: News) -> None:
                    self._hear(news)
                    found = count(len(self._findings), "finding")
                    words = f"{count(self._inputs.total(), 'input')}, {found}"
                    show(self._seconds - (end - time.time()), words)

                async with helped_by([partial(helper, n) for n in range(1, self.jobs)], hear):
                    await self._run_fixed_cases()
                    left = max(end - time.time(), self._seconds / 2)
                    await run_campaign(lanes, left, hear, 0, self.jobs)
        self.plan.notes.append(
            f"{count(self._inputs.total(), 'generated input')} tried. Findings are kept in "
            f"{self.options.corpus}; `wiregate run --regressions` runs them."
        )

    async def _run_fixed_cases(self) -> None:
        fixed = [case for case in self.plan.cases if not case.generator]
        told: set[object] = set()

        def record(result: Result) -> None:
            self.record(result)
            if result.status != "pass" and result.ran and cause_of(result) not in told:
                told.add(cause_of(result))
                self._save_and_tell(result)

        await run_cases(fixed, self.context, record)
        if other := next((lane.context for lane in self._lanes if lane.label == SECOND), None):
            await run_cases(fixed, other, self._of_second.append)
            for label, results in ((FIRST, self.results.values()), (SECOND, self._of_second)):
                for result in results:
                    self._attribute(result, label)
        self._save_and_tell(None)

    def _save_and_tell(self, found: Result | None) -> None:
        """The campaign may be killed at any time."""
        write_reports(self.report("the campaign had not finished"), self.options, streams=False)
        if found:
            announce(f"found: {found.broken or found.message} ({found.case})")

    def _attribute(self, result: Result, label: str) -> None:
        """Say which adapter it was, and save it with the command that replays it."""
        if label and result.message:
            result.message = f"{label}: {result.message}"
        given = self.given | {"adapter": self._second} if label == SECOND else self.given
        add_replay_command(result, given, self.options)

    def _hear(self, news: News) -> None:
        lane = self._lanes[news.lane]
        self._inputs[news.lane] += news.inputs
        rounds = self._progress.rounds
        if self.given["seed"] is None and news.next_round > rounds.get(lane.case.id, 0):
            rounds[lane.case.id] = news.next_round
            save_progress(self.options.corpus, self._progress)
        if news.result is None:
            return
        result = news.result
        unshrunk = self._findings.pop((news.lane, None), None)
        key = news.lane, (result.status, result.broken, result.cause) if news.shrunk else None
        if key not in self._findings:
            self._attribute(result, lane.label)
            self._findings[key] = result
            self._save_and_tell(result if news.shrunk and result.ran else None)
        if unshrunk:
            self._forget(unshrunk)

    def _forget(self, unshrunk: Result) -> None:
        """Remove its replay file, unless another finding has the same one."""
        path = replay_path(self.options.corpus, unshrunk)
        others = (*self._findings.values(), *self.results.values())
        if all(r.generated is None or replay_path(self.options.corpus, r) != path for r in others):
            path.unlink(missing_ok=True)

    def all_results(self) -> list[Result]:
        planned = zip(self.plan.cases, super().all_results(), strict=True)
        results = [result for case, result in planned if not case.generator] + self._of_second
        for index, lane in enumerate(self._lanes):
            found = [result for (n, _), result in self._findings.items() if n == index]
            untried = None if self._inputs[index] else NotRun("not run: the run was stopped")
            results += found or [to_result(lane.case, untried, self.context.secrets)]
        return results
