"""Several reports as one table in the terminal."""

from collections.abc import Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from wiregate.engine.results import Report
from wiregate.engine.text import count, printable
from wiregate.reports.lessons import not_tested, tally
from wiregate.reports.standings import labels, rule_rows
from wiregate.reports.terminal import COLOURS, VERDICT_COLOURS, make_console


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def print_side_by_side(reports: Sequence[Report], every_rule: bool) -> None:
    console, rows = make_console(), rule_rows(reports)
    shown = [row for row in rows if every_rule or row.wanting]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("", overflow="fold")
    for label in labels(reports):
        table.add_column(_text(label), overflow="fold")
    verdicts = (_text(r.verdict.upper(), f"bold {VERDICT_COLOURS[r.exit_status]}") for r in reports)
    table.add_row("Verdict", *verdicts)
    table.add_row("Cases", *(_text(tally(report.results)) for report in reports))
    table.add_row()
    for row in shown:
        cells = (_text(str(each), COLOURS.get(each.status, "dim")) for each in row.standings)
        table.add_row(_text(row.rule_id + (" (SHOULD)" if row.level == "SHOULD" else "")), *cells)
    console.print(table)
    if hidden := len(rows) - len(shown):
        kept = sum(row.kept for row in rows)
        partly = f", and {hidden - kept} were run on only some" * (hidden > kept)
        line = f"All keep {count(kept, 'more rule')}{partly}; --verbose lists them."
        console.print(_text(line, "dim"))
    for label, report in zip(labels(reports), reports, strict=True):
        for line in not_tested(report):
            console.print(_text(f"{label}: {line}", "dim"))
        for problem in report.problems:
            console.print(_text(f"PROBLEM {label}: {problem}", "red"))
