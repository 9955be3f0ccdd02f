"""One run from start to end: options, target, plan, results, verdict, reports."""

import gc
import time
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from wiregate import __version__
from wiregate.cli.last_failed import plan_run, remember_failures
from wiregate.cli.rerun import add_replay_command
from wiregate.engine.baseline import apply_baseline, load_baseline
from wiregate.engine.case import Context
from wiregate.engine.catalogue import check_bindings, find_case
from wiregate.engine.config import Options, load_options
from wiregate.engine.connect import make_context
from wiregate.engine.errors import CannotRun, NotRun, first_of
from wiregate.engine.interrupts import run_until_interrupted
from wiregate.engine.machine import cores, working_in_batches
from wiregate.engine.results import Implementation, Report, Result, clean, to_result
from wiregate.engine.runner import run_cases
from wiregate.engine.selection import Plan, named_suites, saved_case
from wiregate.engine.starting import started_server
from wiregate.engine.text import clip, printable
from wiregate.engine.verdict import decide
from wiregate.engine.workers import Claims, Send, helped_by
from wiregate.reports.lessons import tally_counts
from wiregate.reports.stored import write_reports
from wiregate.reports.terminal import print_report, progress

LIVE_CASES_WORTH_MORE_JOBS = 200

Planner = Callable[[Options, Context], Plan]


async def _help_run(options: Options, case_ids: list[str], claims: Claims, send: Send) -> None:
    context = make_context(options)
    async with context.target:
        cases = plan_run(options, context).cases
        if [case.id for case in cases] != case_ids:
            raise CannotRun("the adapter offers other ops when it is started a second time")
        gc.freeze()
        # From the other end, so that each process loads and warms up only part of the areas.
        await run_cases(cases[::-1], context, send, lambda index: claims.claim(-1 - index))


def _never_answered(results: list[Result], plan: Plan) -> str | None:
    """If no live case got anywhere, their errors are not the product's: it was never reached."""
    ids = {case.id for case in plan.cases if case.live}
    live = [result for result in results if result.case in ids]
    errors = [result for result in live if result.status == "error" and result.ran]
    if not errors or any(result.judged for result in live):
        return None
    for result in errors:
        result.ran = False
    return f"no case could be judged against the server at --url: {errors[0].message}"


class Session:
    def __init__(self, given: dict[str, Any], options: Options, planner: Planner) -> None:
        self.given, self.options, self._planner = given, options, planner
        self.context = make_context(options)
        check_bindings(self.context.bindings)
        named_suites(options)  # A typo is refused before anything is started.
        self._baseline = load_baseline(options.baseline) if options.baseline else None
        self.plan = Plan([])
        self.results: dict[str, Result] = {}
        self._advice: list[str] = []  # For a wire that does not fit.
        self._started = time.perf_counter()

    def run(self) -> int:
        """Returns the exit status. Reports are written however it ends."""
        stopped = None
        # A path that cannot be written shows now, and a run that is killed leaves no verdict.
        write_reports(self.report("the run did not finish"), self.options, streams=False)
        try:
            with working_in_batches() if self.options.reference else nullcontext():
                stopped = "interrupted" if run_until_interrupted(self._work()) else None
        except* CannotRun as errors:
            stopped = str(first_of(errors))
            self._advice = getattr(first_of(errors), "lines", [])
        report = self.report(stopped)
        if self._planner is plan_run and not self.options.reference:
            remember_failures(report)
        try:
            problems = ["\n".join([*report.problems[:1], *self._advice]), *report.problems[1:]]
            stored = report.model_copy(update={"problems": problems}) if self._advice else report
            write_reports(stored, self.options)
        finally:
            if self._advice:
                print(*self._advice, sep="\n")
            if self.plan.cases:
                print_report(report, self.options.verbose, brief=self.options.brief)
        if not self.plan.cases:
            raise CannotRun(report.problems[0])
        return report.exit_status

    async def _work(self) -> None:
        async with self.context.target:
            self.plan = self._planner(self.options, self.context)
            gc.freeze()  # Thousands of cases stay alive, and need not be looked at again.
            async with started_server(self.options, self.context):
                await self._preflight()
                await self.execute()

    async def _preflight(self) -> None:
        if not self.options.reference and any(case.live for case in self.plan.cases):
            from wiregate.cli.preflight import preflight

            self.plan.notes += await preflight(self.plan.cases, self.context)

    @property
    def jobs(self) -> int:
        if self.context.server:  # One server has one state.
            return 1
        # Two of a user's adapters might share a port or a file; two of the reference's do not.
        long_run = sum(case.live for case in self.plan.cases) >= LIVE_CASES_WORTH_MORE_JOBS
        by_default = min(cores(), 4) if self.options.reference and long_run else 1
        return self.options.jobs or by_default

    async def execute(self) -> None:
        cases = self.plan.cases
        counts: Counter[str] = Counter()
        with progress(len(cases)) as show:

            def finished(result: Result) -> None:
                self.record(result)
                counts[result.status] += 1
                show(len(self.results), f"{result.suite}: {tally_counts(counts)}")
                if self.options.fail_fast and self._is_mistake(result):
                    raise CannotRun("stopped at the first mistake, as --fail-fast asks")

            if self.jobs == 1:
                await run_cases(cases, self.context, finished)
                return
            claims = Claims(len(cases))
            helper = partial(_help_run, self.options, [case.id for case in cases], claims)
            async with helped_by([helper] * (self.jobs - 1), finished):
                await run_cases(cases, self.context, finished, claims.claim)

    def record(self, result: Result) -> None:
        add_replay_command(result, self.given, self.options)
        self.results[result.case] = result

    def _is_mistake(self, result: Result) -> bool:
        result = result.model_copy()
        if self._baseline:
            apply_baseline(self._baseline, [result], lambda _: True, date.today())
        return result.ran and result.blocks(self.options.strict)

    def _case_exists(self, case_id: str) -> bool:
        return find_case(case_id.partition("@")[0], self.context.bindings) is not None

    def all_results(self) -> list[Result]:
        unreached = NotRun("not run: the run was stopped")
        return [
            self.results.get(case.id) or to_result(case, unreached, self.context.secrets)
            for case in self.plan.cases
        ]

    def report(self, stopped: str | None) -> Report:
        secrets, target = self.context.secrets, self.context.target
        results = [result.model_copy() for result in self.all_results()]
        if self.context.server and (silence := _never_answered(results, self.plan)):
            stopped = stopped or silence
        problems = [clean(stopped, secrets)] if stopped else []
        if self._baseline and results:
            problems += apply_baseline(self._baseline, results, self._case_exists, date.today())
        return Report(
            wiregate=__version__,
            implementation=Implementation(
                name=printable(clip(secrets.mask_known(target.name), 80)),
                version=printable(clip(secrets.mask_known(target.version), 40)),
            ),
            verdict=decide(results, problems, self.options.strict, bool(stopped)),
            seed=self.options.seed,
            strict=self.options.strict,
            seconds=round(time.perf_counter() - self._started, 3),
            suites=self.plan.suites,
            absent=self.plan.absent,
            left_out=self.plan.left_out,
            notes=[printable(secrets.mask_known(note)) for note in self.plan.notes],
            problems=problems,
            shard=self.plan.shard,
            results=results,
        )


def run_session(given: dict[str, Any]) -> int:
    return Session(given, load_options(given), plan_run).run()


def replay_session(path: Path, given: dict[str, Any]) -> int:
    options = load_options(given)
    # One case must not overwrite the reports of a whole run, or be hidden by its baseline.
    options.json_report = given["json"]
    options.junit = options.html = options.baseline = None
    options.jobs = 1
    return Session(
        given, options, lambda _, context: Plan([saved_case(path, context.bindings)])
    ).run()
