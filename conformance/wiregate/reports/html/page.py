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
from wiregate.engine.rules import Rule, catalogue
from wiregate.engine.text import count, printable
from wiregate.reports.html.diff import compare
from wiregate.reports.html.sequence import lay_out
from wiregate.reports.lessons import STATUSES, Lesson, lessons, not_tested, tally, waived_rules
from wiregate.reports.standings import Row, labels, rule_rows, unlinked_text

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
    def undecided(self) -> list[Lesson]:
        """Cases that crashed or could not run, and so say nothing of their rules."""
        return lessons(result for result in self.report.results if not result.broken)

    @property
    def waived(self) -> dict[str, list[Result]]:
        by_reason: dict[str, list[Result]] = {}
        for result in self.report.results:
            if result.status == "waived":
                by_reason.setdefault(result.waiver or "", []).append(result)
        return by_reason

    @property
    def rules_without_a_case(self) -> int:
        named = {rule_id for result in self.report.results for rule_id in result.rules}
        return len(catalogue().keys() - named)


def _visible(value: object) -> object:
    """Escaping keeps tags out; this does the same for control and direction characters."""
    return printable(value) if type(value) is str else value


def _prose(rule: Rule) -> Markup:
    return Markup(_INLINE.renderInline(unlinked_text(rule)))


def _clearest_first(results: list[Result]) -> list[Result]:
    example = next((lesson.example for lesson in lessons(results)), None)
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
    helpers = compare, lay_out, count, tally, not_tested, waived_rules
    environment.globals |= {helper.__name__: helper for helper in helpers}
    environment.filters |= {"prose": _prose, "clearest_first": _clearest_first}
    rows = rule_rows(reports)
    areas: dict[str, list[Row]] = {}
    for row in rows:
        areas.setdefault(row.area, []).append(row)
    style, script = ((HERE / name).read_text("utf-8") for name in ("page.css", "page.js"))
    return environment.get_template("page.html.j2").render(
        columns=list(map(Column, labels(reports), reports)),
        rows=rows,
        areas=areas,
        rules_in_spec=len(catalogue()),
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
