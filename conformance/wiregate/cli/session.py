"""One run from start to end: options, target, plan, results, verdict, reports."""

import time
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

from wiregate import __version__
from wiregate.cli.rerun import add_replay_command
from wiregate.engine.baseline import apply_baseline, load_baseline
from wiregate.engine.case import Context
from wiregate.engine.config import Options, load_options
from wiregate.engine.connect import make_context
from wiregate.engine.errors import CannotRun, NotRun
from wiregate.engine.interrupts import run_until_interrupted
from wiregate.engine.results import Implementation, Report, Result, clean, to_result
from wiregate.engine.runner import run_cases
from wiregate.engine.verdict import decide
from wiregate.reports.lessons import tally
from wiregate.reports.stored import write_reports
from wiregate.reports.terminal import print_report, progress
from wiregate.suites.catalogue import check_bindings, find_case
from wiregate.suites.selection import Plan, make_plan, named_suites, saved_case

Planner = Callable[[Options, Context], Plan]


class Session:
    def __init__(self, given: dict[str, Any], options: Options, planner: Planner) -> None:
        self.given, self.options, self._planner = given, options, planner
        self.context = make_context(options)
        check_bindings(self.context.bindings)
        named_suites(options)  # A typo is refused before anything is started.
        self._baseline = load_baseline(options.baseline) if options.baseline else None
        self.plan = Plan([])
        self.results: dict[str, Result] = {}
        self._started = time.perf_counter()

    def run(self) -> int:
        """Returns the exit status. Reports are written however it ends."""
        stopped = None
        try:
            if run_until_interrupted(self._work()):
                stopped = "interrupted"
        except* CannotRun as errors:
            stopped = str(errors.exceptions[0])
        report = self.report(stopped)
        try:
            write_reports(report, self.options)
        finally:
            if self.plan.cases:
                print_report(report, self.options.verbose)
        if not self.plan.cases:
            raise CannotRun(report.problems[0])
        return report.exit_status

    async def _work(self) -> None:
        try:
            await self.context.target.start()
            self.plan = self._planner(self.options, self.context)
            await self.execute()
        finally:
            await self.context.target.close()

    async def execute(self) -> None:
        with progress(len(self.plan.cases)) as show:

            def finished(result: Result) -> None:
                self.record(result)
                show(len(self.results), f"{result.suite}: {tally(self.results.values())}")

            await run_cases(self.plan.cases, self.context, finished)

    def record(self, result: Result) -> None:
        add_replay_command(result, self.given, self.options, self.context.secrets)
        self.results[result.case] = result

    def _case_exists(self, case_id: str) -> bool:
        return find_case(case_id.partition("@")[0], self.context.bindings) is not None

    def report(self, stopped: str | None) -> Report:
        secrets, target = self.context.secrets, self.context.target
        unreached = NotRun("not run: the run was stopped")
        results = [
            self.results.get(case.id) or to_result(case, unreached, secrets)
            for case in self.plan.cases
        ]
        problems = [clean(stopped, secrets)] if stopped else []
        if self._baseline and results:
            problems += apply_baseline(self._baseline, results, self._case_exists, date.today())
        return Report(
            wiregate=__version__,
            implementation=Implementation(
                name=clean(target.name, secrets, 80), version=clean(target.version, secrets, 40)
            ),
            verdict="could not run" if stopped else decide(results, problems, self.options.strict),
            seed=self.options.seed,
            strict=self.options.strict,
            seconds=round(time.perf_counter() - self._started, 3),
            suites=self.plan.suites,
            left_out=self.plan.left_out,
            notes=[clean(note, secrets) for note in self.plan.notes],
            problems=problems,
            results=results,
        )


def run_session(given: dict[str, Any]) -> int:
    return Session(given, load_options(given), make_plan).run()


def replay_session(path: Path, given: dict[str, Any]) -> int:
    options = load_options(given)
    # One case must not overwrite the reports of a whole run, or be hidden by its baseline.
    options.json_report = given["json"]
    options.junit = options.html = options.baseline = None
    options.jobs = 1
    return Session(
        given, options, lambda _, context: Plan([saved_case(path, context.bindings)])
    ).run()
