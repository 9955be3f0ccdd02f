"""Report files: writing each kind that was asked for, and reading JSON back."""

from collections.abc import Sequence
from pathlib import Path

from wiregate.engine.config import Config
from wiregate.engine.errors import CannotRun
from wiregate.engine.files import MIB, read_json, validate, write_text
from wiregate.engine.results import Report
from wiregate.reports.junit import to_junit


def write_reports(report: Report, options: Config) -> None:
    if options.json_report:
        write_text(options.json_report, report.model_dump_json(indent=1, exclude_none=True) + "\n")
    if options.junit:
        write_text(options.junit, to_junit(report))
    if options.html:
        write_html([report], options.html)


def write_html(reports: Sequence[Report], path: Path) -> None:
    from wiregate.reports.html.page import to_html  # Most runs need no template engine.

    write_text(path, to_html(reports))


def load_report(path: Path) -> Report:
    return validate(Report, read_json(path, 256 * MIB), str(path))


def load_believable_report(path: Path) -> Report:
    """For showing a report that may have been edited since its run."""
    report = load_report(path)
    blocked = any(result.blocks(report.strict) for result in report.results)
    if report.verdict == "conforms" and (blocked or report.problems):
        raise CannotRun(f"{path} says that it conforms, but its results do not")
    if any(abs(step.at_ms) > 2**53 for result in report.results for step in result.timeline or ()):
        raise CannotRun(f"{path} has a timeline with an impossible time")
    return report
