"""Filling the page's templates."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from wiregate.engine.results import Report, Result
from wiregate.engine.text import count, printable
from wiregate.reports.html.diff import compare
from wiregate.reports.html.sequence import lay_out
from wiregate.reports.lessons import grounds, grouped, not_tested, tally, waived_rules
from wiregate.reports.mistakes import STATUSES, Mistake, mistakes
from wiregate.reports.standings import NOT_RUN, UNDECIDED, WORST_FIRST, labels, rule_rows, unlinked
from wiregate.reports.untested import never_tested

HERE = Path(__file__).parent
_INLINE = MarkdownIt("zero").enable(["backticks", "emphasis", "escape"])


@dataclass(frozen=True)
class Column:
    """One implementation."""

    label: str
    report: Report

    @property
    def counts(self) -> list[tuple[str, int]]:
        found: Counter[str] = Counter(result.status for result in self.report.results)
        return [(status, found[status]) for status in STATUSES if found[status]]

    @property
    def mistakes(self) -> list[Mistake]:
        return [each for each in mistakes(self.report.results) if each.example.broken]

    @property
    def unjudged(self) -> list[Mistake]:
        """Cases that crashed or could not run, and so say nothing of their rules."""
        return mistakes(result for result in self.report.results if not result.broken)

    @property
    def waived(self) -> dict[str, list[Result]]:
        waived = (result for result in self.report.results if result.status == "waived")
        return grouped(waived, lambda result: result.waiver or "")

    @property
    def never_tested(self) -> dict[str, list[str]]:
        return never_tested(rule for result in self.report.results for rule in result.rules)


def _visible(value: object) -> object:
    """Escaping keeps tags out; this does the same for control and direction characters."""
    return printable(value) if type(value) is str else value


def _prose(markdown: str) -> Markup:
    """Only for the spec's own text."""
    return Markup(_INLINE.renderInline(unlinked(markdown)))


def _clearest_first(results: list[Result]) -> list[Result]:
    example = next((mistake.example for mistake in mistakes(results)), None)
    return sorted(results, key=lambda result: result is not example)


def to_html(reports: Sequence[Report]) -> str:
    environment = Environment(
        loader=FileSystemLoader(HERE),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = compare, lay_out, count, grounds, tally, not_tested, waived_rules
    environment.globals |= {helper.__name__: helper for helper in helpers}
    environment.filters |= {"prose": _prose, "clearest_first": _clearest_first}
    rows = rule_rows(reports, every_rule=True)
    style, script = ((HERE / name).read_text("utf-8") for name in ("page.css", "page.js"))
    return environment.get_template("page.html.j2").render(
        columns=list(map(Column, labels(reports), reports)),
        rows=rows,
        areas=grouped(rows, lambda row: row.area),
        statuses={s: n for s in WORST_FIRST if (n := sum(s in row.statuses for row in rows))},
        lacking={NOT_RUN: "with no case in this run", UNDECIDED: "whose cases broke another first"},
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
