"""The report for a person at a terminal, or reading a CI log."""

import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from wiregate.engine.errors import Step
from wiregate.engine.results import Report
from wiregate.engine.text import clip, count, printable
from wiregate.reports.lessons import (
    explained,
    grounds,
    grouped,
    headline,
    not_tested,
    step_line,
    tally,
    telling_steps,
)
from wiregate.reports.mistakes import Mistake, mistakes

MISTAKES_IN_FULL = 8
STEPS_SHOWN = 16
SECONDS_BETWEEN_LOG_LINES = 10
COLOURS = {"pass": "green", "fail": "red", "error": "magenta"}
COLOURS |= dict.fromkeys(("unsupported", "warn"), "yellow")
VERDICT_COLOURS = ("green", "red", "magenta")  # By exit status.


def make_console() -> Console:
    return Console(width=None if sys.stdout.isatty() else 100, highlight=False)


def announce(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


@contextmanager
def progress(total: float) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes how far along the work is, and a few words on it."""
    if not sys.stderr.isatty():
        logged = time.monotonic()

        def log(done: float, words: str) -> None:
            nonlocal logged
            if time.monotonic() - logged >= SECONDS_BETWEEN_LOG_LINES:
                logged = time.monotonic()
                announce(f"{min(done / total, 1):4.0%} {words}")

        yield log
        return
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, words: bar.update(task, completed=done, description=words)


def _line(console: Console, *parts: str | tuple[str, str]) -> None:
    """Never wrapped, so that it can be copied. A stored report may hold anything."""
    safe = [printable(p) if isinstance(p, str) else (printable(p[0]), p[1]) for p in parts]
    console.print(Text.assemble(*safe), soft_wrap=True)


def _title(console: Console, mistake: Mistake) -> None:
    result = mistake.example
    subject = f" {result.broken} ({grounds(mistake)})" if result.broken else ""
    status = (result.status.upper(), f"bold {COLOURS[result.status]}")
    _line(console, status, (subject, "bold"), (f"  {count(len(mistake.results), 'case')}", "dim"))


def _print_timeline(console: Console, steps: list[Step], verbose: bool) -> None:
    for step in steps if verbose else telling_steps(steps, STEPS_SHOWN):
        line = step_line(step) if verbose or step.mark else clip(step_line(step), 150)
        _line(console, "  ", (line, {"broke": "bold red", "led": "bold", None: ""}[step.mark]))


def print_lesson(console: Console, mistake: Mistake, verbose: bool = False) -> None:
    _title(console, mistake)
    if mistake.rule:
        for line in textwrap.wrap(mistake.rule.text, min(console.width, 100) - 2):
            _line(console, "  ", (line, "italic"))
    for label, text in explained(mistake):
        if label == "replay":
            _print_timeline(console, mistake.example.timeline or [], verbose)
        _line(console, (f"  {label:<9} ", "dim"), text)
    console.print()


def _print_suites(console: Console, report: Report) -> None:
    by_suite = grouped(report.results, lambda result: result.suite)
    width = max(map(len, by_suite), default=0)
    for suite, results in by_suite.items() if len(by_suite) > 1 else ():
        colour = "red" if any(result.blocks(report.strict) for result in results) else "green"
        _line(console, (f"{suite:<{width}}  ", colour), tally(results))


def _print_details(console: Console, report: Report, verbose: bool) -> None:
    if verbose:
        found = [one for result in report.results for one in mistakes([result])]
    else:
        found = mistakes(report.results)
    for index, mistake in enumerate(found):
        if verbose or index < MISTAKES_IN_FULL or not mistake.rule:
            print_lesson(console, mistake, verbose)
        else:
            _title(console, mistake)
    if not verbose and len(found) > MISTAKES_IN_FULL:
        _line(console, ("Add --verbose to see every case in full.", "dim"))
    _print_suites(console, report)


def _print_clearest(console: Console, report: Report) -> None:
    for mistake in [m for m in mistakes(report.results) if m.example.blocks(report.strict)][:1]:
        _title(console, mistake)
        for label, text in explained(mistake):
            if label not in ("case", "explains", "also as", "replay"):
                _line(console, (f"  {label:<9} ", "dim"), text)


def print_report(
    report: Report, verbose: bool = False, console: Console | None = None, brief: bool = False
) -> None:
    console = console or make_console()
    if brief:
        _print_clearest(console, report)
    else:
        _print_details(console, report, verbose)
    for line in not_tested(report):
        for part in textwrap.wrap(line, min(console.width, 100), break_on_hyphens=False):
            _line(console, (part, "dim"))
    for problem in report.problems:
        _line(console, ("PROBLEM ", "bold red"), problem)
    verdict = (report.verdict.upper(), f"bold {VERDICT_COLOURS[report.exit_status]}")
    strict = ", strict" if report.strict else ""
    details = f" (seed {report.seed}{strict}, {report.seconds:.1f} s)"
    _line(console, verdict, f"  {headline(report)}", (details, "dim"))
