"""A summary in Markdown, for a CI job or a pull request.

Whatever comes from a report stands in code, where no link, mention or tag is made of it.
"""

import re
from collections.abc import Iterator, Sequence

from wiregate.engine.results import Report
from wiregate.engine.text import clip, count, printable
from wiregate.reports.lessons import (
    explained,
    grounds,
    not_tested,
    step_line,
    tally,
    telling_steps,
    waived_rules,
)
from wiregate.reports.mistakes import Mistake, mistakes
from wiregate.reports.standings import labels, rule_rows, unlinked

# GitHub drops a job summary that is over 1 MiB.
MAX_MISTAKES = 20
MAX_LINES = 50
MAX_COMMAND = 8000
STEPS_SHOWN = 12
_MARKS = ("✅", "❌", "⚠️")


def _ticks(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    # Renderers disagree on how a bar is escaped inside a table, so it is spelled out.
    text = clip(printable(text), 300).replace("|", "<U+007C>")
    return f"{_ticks(text, 1)} {text} {_ticks(text, 1)}"


def _block(lines: Sequence[str], width: int = 1000) -> str:
    shown = [clip(printable(line), width) for line in lines[:MAX_LINES]]
    text = "\n".join(shown + ["..."] * (len(lines) > MAX_LINES))
    return f"{_ticks(text, 3)}text\n{text}\n{_ticks(text, 3)}"


def _mistake(mistake: Mistake) -> Iterator[str]:
    result = mistake.example
    subject = f" {_code(result.broken)} ({grounds(mistake)})" if result.broken else ""
    yield f"### {result.status.upper()}{subject}: {count(len(mistake.results), 'case')}"
    if mistake.rule:
        yield f"> {unlinked(mistake.rule.text)}"
    yield _block([f"{label:<9} {text}" for label, text in explained(mistake)], MAX_COMMAND)
    if result.timeline:
        yield _block([step_line(step) for step in telling_steps(result.timeline, STEPS_SHOWN)])


def _summary(report: Report, label: str) -> Iterator[str]:
    yield f"## {_MARKS[report.exit_status]} {_code(label)} {report.verdict}"
    strict = ", strict" if report.strict else ""
    shard = f", shard {report.shard.index}/{report.shard.total}" if report.shard else ""
    yield f"{tally(report.results) or 'No cases'} (seed {report.seed}{strict}{shard})."
    if waived := waived_rules(report.results):
        yield _block(waived.split("; ")[1:])
    for title, lines in (("Problems", report.problems), ("Not tested", [*not_tested(report)])):
        if lines:
            yield f"**{title}**"
            yield _block(lines)


def _table(reports: Sequence[Report]) -> str:
    lines = [["Rule", "Level", *map(_code, labels(reports))], ["---"] * (len(reports) + 2)]
    for row in rule_rows(reports):
        if row.wanting:
            lines.append([_code(row.rule_id), row.level, *map(str, row.standings)])
    if len(lines) == 2:
        return "All keep every rule that was run."
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def to_markdown(reports: Sequence[Report]) -> str:
    pairs = zip(reports, labels(reports), strict=True)
    parts = [part for report, label in pairs for part in _summary(report, label)]
    if len(reports) > 1:
        parts += ["## Side by side", _table(reports)]
    else:
        found = mistakes(reports[0].results)
        parts += [part for mistake in found[:MAX_MISTAKES] for part in _mistake(mistake)]
        if len(found) > MAX_MISTAKES:
            parts.append(f"{len(found) - MAX_MISTAKES} more are in the HTML and JSON reports.")
    return "\n\n".join(parts) + "\n"
