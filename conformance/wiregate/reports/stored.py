"""Report files: writing each kind that was asked for, and reading JSON back."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from wiregate.engine.config import Config
from wiregate.engine.errors import CannotRun
from wiregate.engine.files import MIB, is_stream, read_json, validate, write_text
from wiregate.engine.options import REPORTS
from wiregate.engine.results import Report
from wiregate.engine.text import printable
from wiregate.reports.junit import to_junit
from wiregate.reports.terminal import print_report


def write_reports(report: Report, options: Config, streams: bool = True) -> None:
    """A file that cannot be written costs no other, and then none of them says "conforms".

    A pipe or a device keeps every version that it is given, so `streams` is for the last one.
    """
    writers: list[tuple[Path | None, Callable[[Report, Path], None]]] = [
        (options.json_report, _write_json),
        (options.junit, lambda report, path: write_text(path, to_junit(report))),
        (options.html, lambda report, path: write_html([report], path)),
    ]
    written, failures = [], []
    for path, write in writers:
        if path and (streams or not is_stream(path)):
            try:
                write(report, path)
                written += [] if is_stream(path) else [(path, write)]
            except CannotRun as failure:
                failures.append(str(failure))
    if failures:
        report.problems += map(printable, failures)
        report.verdict = "could not run"
        for path, write in written:
            try:
                write(report, path)
            except CannotRun:
                path.unlink()
        raise CannotRun("; ".join(failures))


def publish(report: Report, given: Mapping[str, Any]) -> int:
    """Write and print it as the command line alone asks. Returns the exit status."""
    try:
        write_reports(report, Config.model_validate({kind: given[kind] for kind in REPORTS}))
    finally:
        print_report(report, bool(given["verbose"]))
    return report.exit_status


def _write_json(report: Report, path: Path) -> None:
    write_text(path, report.model_dump_json(indent=1, exclude_none=True) + "\n")


def write_html(reports: Sequence[Report], path: Path) -> None:
    from wiregate.reports.html.page import to_html  # Most runs need no template engine.

    write_text(path, to_html(reports))


def load_report(path: Path) -> Report:
    return validate(Report, read_json(path, 256 * MIB), str(path))


def load_believable_report(path: Path) -> Report:
    """For showing a report that may have been edited since its run."""
    report = load_report(path)
    blocked = any(result.blocks(report.strict) for result in report.results)
    if not report.exit_status and (blocked or report.problems):
        raise CannotRun(f"{path} says that it conforms, but its results do not")
    if any(abs(step.at_ms) > 2**53 for result in report.results for step in result.timeline or ()):
        raise CannotRun(f"{path} has a timeline with an impossible time")
    return report
