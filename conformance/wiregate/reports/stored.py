"""Report files: writing each kind that was asked for, and reading JSON back."""

from pathlib import Path

from wiregate.engine.config import Config
from wiregate.engine.files import MIB, read_json, validate, write_text
from wiregate.engine.results import Report
from wiregate.reports.junit import to_junit


def write_reports(report: Report, options: Config) -> None:
    if options.json_report:
        write_text(options.json_report, report.model_dump_json(indent=1, exclude_none=True) + "\n")
    if options.junit:
        write_text(options.junit, to_junit(report))


def load_report(path: Path) -> Report:
    return validate(Report, read_json(path, 256 * MIB), str(path))
