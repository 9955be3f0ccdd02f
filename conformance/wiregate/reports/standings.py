"""How each rule fared, in one report or in several side by side."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from wiregate.engine.results import Report, Result
from wiregate.engine.rules import Rule, catalogue
from wiregate.engine.text import clip
from wiregate.reports.lessons import STATUSES

UNDECIDED = "undecided"  # Each of its cases broke another rule first.
NOT_RUN = "not run"
_WORST_FIRST = (*STATUSES, UNDECIDED, NOT_RUN)
_LINK = re.compile(r"\[([^\]]+)\]\([^)]+\)")


@dataclass(eq=False)
class Standing:
    """One rule in one report."""

    rule_id: str
    results: list[Result] = field(default_factory=list)

    def status_of(self, result: Result) -> str:
        return result.status if result.broken in (None, self.rule_id) else UNDECIDED

    @property
    def status(self) -> str:
        return min(map(self.status_of, self.results), key=_WORST_FIRST.index, default=NOT_RUN)

    @property
    def share(self) -> str:
        """How many of its cases have that status."""
        alike = list(map(self.status_of, self.results)).count(self.status)
        return f"{alike:,}/{len(self.results):,}" if self.results else ""

    @property
    def breaches(self) -> list[Result]:
        return [result for result in self.results if result.broken == self.rule_id]


@dataclass(eq=False)
class Row:
    """One rule in every report. A report from another version may name a rule that we lack."""

    rule_id: str
    standings: list[Standing]

    @property
    def rule(self) -> Rule | None:
        return catalogue().get(self.rule_id)

    @property
    def area(self) -> str:
        return self.rule.page.partition("/")[0].removesuffix(".md") if self.rule else "other"

    @property
    def level(self) -> str:
        return self.rule.level if self.rule else ""

    @property
    def kept(self) -> bool:
        return all(standing.status in ("pass", NOT_RUN) for standing in self.standings)

    @property
    def differs(self) -> bool:
        return len({standing.status for standing in self.standings}) > 1


def rule_rows(reports: Sequence[Report]) -> list[Row]:
    """The rules that any of the reports has a case for, in the spec's order."""
    rows: dict[str, Row] = {}
    for column, report in enumerate(reports):
        for result in report.results:
            for rule_id in dict.fromkeys(filter(None, (*result.rules, result.broken))):
                if rule_id not in rows:
                    rows[rule_id] = Row(rule_id, [Standing(rule_id) for _ in reports])
                rows[rule_id].standings[column].results.append(result)
    return [rows[rule_id] for rule_id in dict.fromkeys([*catalogue(), *rows]) if rule_id in rows]


def labels(reports: Sequence[Report]) -> list[str]:
    """Column headings, numbered where two implementations share a name and version."""
    names = [
        clip(f"{report.implementation.name} {report.implementation.version}".strip(), 120)
        for report in reports
    ]
    return [
        f"{name} ({number})" if names.count(name) > 1 else name
        for number, name in enumerate(names, 1)
    ]


def unlinked_text(rule: Rule) -> str:
    """The rule's Markdown without its links, which lead nowhere outside the spec."""
    return _LINK.sub(r"\1", rule.text)
