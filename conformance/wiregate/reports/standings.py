"""How each rule fared, in one report or in several side by side."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from wiregate.engine.results import Report, Result
from wiregate.engine.rules import Rule, catalogue
from wiregate.engine.text import clip
from wiregate.reports.lessons import NOT_COVERED, name_of
from wiregate.reports.mistakes import STATUSES

UNDECIDED = "undecided"  # Each of its cases broke another rule first.
NOT_RUN = "not run"
WORST_FIRST = (*STATUSES, UNDECIDED, NOT_COVERED, NOT_RUN)
_LINK = re.compile(r"\[([^\]]+)\]\([^)]+\)")


@dataclass(eq=False)
class Standing:
    """One rule in one report."""

    rule_id: str
    results: list[Result] = field(default_factory=list)

    def status_of(self, result: Result) -> str:
        if result.not_covered and result.status != "waived":
            return NOT_COVERED
        return result.status if result.broken in (None, self.rule_id) else UNDECIDED

    @property
    def status(self) -> str:
        return min(map(self.status_of, self.results), key=WORST_FIRST.index, default=NOT_RUN)

    @property
    def share(self) -> str:
        """How many of its cases have that status."""
        alike = list(map(self.status_of, self.results)).count(self.status)
        return f"{alike:,}/{len(self.results):,}" if self.results else ""

    def __str__(self) -> str:
        return f"{self.status} {self.share}".strip()

    @property
    def breaches(self) -> list[Result]:
        return [result for result in self.results if result.broken == self.rule_id]


@dataclass(eq=False)
class RuleRow:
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
        return self.statuses == {"pass"}

    @property
    def wanting(self) -> bool:
        return bool(self.statuses - {"pass", NOT_RUN})

    @property
    def statuses(self) -> set[str]:
        return {standing.status for standing in self.standings}

    @property
    def differs(self) -> bool:
        """A rule that one of them was not tried on is no difference between them."""
        return len(self.statuses - {NOT_RUN, NOT_COVERED, UNDECIDED}) > 1


def rule_rows(reports: Sequence[Report], every_rule: bool = False) -> list[RuleRow]:
    """The rules that any of the reports has a case for, or else all, in the spec's order."""
    listed = catalogue() if every_rule else ()
    rows = {rule_id: RuleRow(rule_id, [Standing(rule_id) for _ in reports]) for rule_id in listed}
    for column, report in enumerate(reports):
        for result in report.results:
            for rule_id in dict.fromkeys(filter(None, (*result.rules, result.broken))):
                if rule_id not in rows:
                    rows[rule_id] = RuleRow(rule_id, [Standing(rule_id) for _ in reports])
                rows[rule_id].standings[column].results.append(result)
    return [rows[rule_id] for rule_id in dict.fromkeys([*catalogue(), *rows]) if rule_id in rows]


def labels(reports: Sequence[Report]) -> list[str]:
    """Column headings, numbered where two implementations share a name and version."""
    names = [clip(name_of(report), 120) for report in reports]
    return [
        f"{name} ({number})" if names.count(name) > 1 else name
        for number, name in enumerate(names, 1)
    ]


def unlinked(markdown: str) -> str:
    """Links lead nowhere outside the spec."""
    return _LINK.sub(r"\1", markdown)
