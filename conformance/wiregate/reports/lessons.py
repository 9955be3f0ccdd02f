"""The words that every kind of report shares."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from wiregate.engine.errors import Step
from wiregate.engine.results import Report, Result
from wiregate.engine.rules import catalogue
from wiregate.engine.selection import Plan
from wiregate.engine.text import count
from wiregate.reports.mistakes import STATUSES, Mistake

T = TypeVar("T")

NOT_COVERED, NOT_REACHED = "not covered", "not reached"
_MARKS = {"broke": "!", "led": "*", None: " "}
MAX_OTHERS_NAMED, MAX_RULES_NAMED, MAX_CASES_NAMED = 3, 5, 12
_TALLY_WORDS = {"fail": "failed", "error": "in error", "warn": "warned", "pass": "passed"}


def grouped(items: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def _standing(result: Result) -> str:
    if result.unreached:
        return NOT_REACHED
    return NOT_COVERED if result.not_covered and result.status != "waived" else result.status


def tally(results: Iterable[Result]) -> str:
    return tally_counts(Counter(map(_standing, results)))


def tally_counts(counts: Counter[str]) -> str:
    return ", ".join(
        f"{counts[status]:,} {_TALLY_WORDS.get(status, status)}"
        for status in (*STATUSES[:3], NOT_COVERED, NOT_REACHED, *STATUSES[3:])
        if counts[status]
    )


def waived_rules(results: Sequence[Result]) -> str:
    """The end of a verdict line: the MUSTs that a baseline lets off, those let off wholly first."""
    waived: Counter[str] = Counter()
    cases: Counter[str] = Counter()
    for result in results:
        rules = [result.broken] if result.broken else result.rules
        cases.update(rules)
        waived.update(rules if result.status == "waived" and result.level == "MUST" else ())
    musts = [r for r in waived if r not in catalogue() or catalogue()[r].level == "MUST"]
    wholly = [rule for rule in musts if waived[rule] == cases[rule]]
    partly = [f"{rule} ({waived[rule]} of {cases[rule]})" for rule in musts if rule not in wholly]
    kinds = (("EVERY CASE WAIVED", wholly), ("MUSTs waived in part", partly))
    return "".join(f"; {kind}: {_some(names, MAX_RULES_NAMED)}" for kind, names in kinds if names)


def name_of(report: Report) -> str:
    return f"{report.implementation.name} {report.implementation.version}".strip()


def headline(report: Report) -> str:
    shard = f", shard {report.shard.index}/{report.shard.total}" if report.shard else ""
    counts = tally(report.results) or count(0, "case")
    counts += f"; declared absent: {', '.join(report.absent)}" if report.absent else ""
    return f"{name_of(report)}{shard}: {counts}{waived_rules(report.results)}"


def not_tested(report: Report | Plan) -> Iterator[str]:
    for reason, suites in grouped(report.left_out, report.left_out.__getitem__).items():
        yield f"Left out ({reason}): {', '.join(suites)}."
    uncovered = [r for r in report.results if r.not_covered] if isinstance(report, Report) else []
    for reason, results in grouped(uncovered, lambda result: result.message or "").items():
        yield f"Not covered ({reason}): {_some([r.case for r in results], MAX_CASES_NAMED)}."
    yield from report.notes


def telling_steps(steps: Sequence[Step], most: int) -> list[Step]:
    """The marked ones, and as many of the last as there is room for."""
    room = max(1, most - sum(bool(step.mark) for step in steps))
    return [step for n, step in enumerate(steps) if step.mark or n >= len(steps) - room]


def grounds(mistake: Mistake) -> str:
    """Such as `MUST; stated in RFC 8785 § 3.2.3`."""
    level = mistake.example.level
    return f"{level}; {mistake.rule.ground}" if mistake.rule else level


def explained(mistake: Mistake) -> list[tuple[str, str]]:
    """Label and text, in the order in which to read them."""
    example = mistake.example
    others = [result.case for result in mistake.results if result is not example]
    fields = {
        "case": example.case,
        "problem": example.message,
        "input": example.input,
        "expected": example.expected,
        "actual": example.actual,
        "cause": example.cause,
        "explains": _some(others, MAX_OTHERS_NAMED) or None,
        "also as": ", ".join(mistake.also_broken) or None,
        "replay": example.replay,
    }
    return [(label, text) for label, text in fields.items() if text is not None]


def step_line(step: Step) -> str:
    who = f"{step.sender} -> {step.receiver}: " if step.receiver else ""
    return f"{_MARKS[step.mark]}{step.at_ms / 1000:8.3f}s  {who}{step.text}"
