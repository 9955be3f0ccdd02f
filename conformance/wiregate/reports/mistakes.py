"""A report's bad results, grouped so that one mistake is told once, and the worst first."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from wiregate.engine.results import Result
from wiregate.engine.rules import Rule, catalogue

STATUSES = ("fail", "error", "unsupported", "warn", "waived", "pass")

STOPPED = "not run: the run was stopped"  # The report's problems say why.
_VARYING = re.compile(r"\[hidden \d+\]|\S*\d\S*")


@dataclass(frozen=True)
class Mistake:
    example: Result  # The clearest of its results.
    results: list[Result]

    @property
    def rule(self) -> Rule | None:
        return catalogue().get(self.example.broken or "")

    @property
    def also_broken(self) -> list[str]:
        """The rules of the cases that failed in the same way."""
        others = (result.broken for result in self.results if result.broken != self.example.broken)
        return list(dict.fromkeys(filter(None, others)))


def cause_of(result: Result) -> tuple[str, str]:
    if result.status == "unsupported":
        return result.status, result.message or ""
    return result.status, result.broken or _VARYING.sub("", result.message or "").partition(":")[0]


def _symptom(result: Result) -> str:
    """Equal for two cases that saw the same thing go wrong, whichever rule each was about."""
    if not result.timeline:
        return result.cause or result.case
    return _VARYING.sub("", f"{result.message} {result.expected} {result.actual}")


def _obscurity(result: Result) -> tuple[int, ...]:
    about_another_rule = [result.broken] != result.rules[:1]
    size = len(result.input or ""), len(result.timeline or ())
    return not result.ran, not result.cause, about_another_rule, *size


def _clearest(group: list[Result]) -> Result:
    """Of those with its commonest symptom, so that it stands for the group."""
    symptoms = Counter(map(_symptom, group))
    return min(group, key=lambda each: (-min(symptoms[_symptom(each)], 2), _obscurity(each)))


def mistakes(results: Iterable[Result]) -> list[Mistake]:
    """A mistake breaks most of its own rule's cases, and only some of those of other rules."""
    groups: dict[tuple[str, str], list[Result]] = {}
    kept: Counter[str] = Counter()
    for result in results:
        if result.status == "pass":
            kept.update(result.rules[:1])
        elif result.status != "waived" and not result.not_covered and result.message != STOPPED:
            groups.setdefault(cause_of(result), []).append(result)

    def urgency(group: list[Result]) -> tuple[int, float]:
        # A case that was about another rule names this one only where it saw it broken.
        seen = sum(2 if result.broken != result.rules[0] else 1 for result in group if result.rules)
        share = len(group) / (len(group) + kept[group[0].broken or ""])
        return STATUSES.index(group[0].status), -share * seen**0.5

    found: list[tuple[Mistake, set[str]]] = []
    for group in sorted(groups.values(), key=urgency):
        symptoms = set(map(_symptom, group))
        alike = (m for m, seen in found if symptoms <= seen and m.example.status == group[0].status)
        if group[0].broken and (earlier := next(alike, None)):
            earlier.results.extend(group)
        else:
            found.append((Mistake(_clearest(group), group), symptoms))
    return [mistake for mistake, _ in found]
