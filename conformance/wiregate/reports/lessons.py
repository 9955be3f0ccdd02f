"""A report's bad results, grouped so that one mistake is told once."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from wiregate.engine.errors import Step
from wiregate.engine.results import Report, Result
from wiregate.engine.rules import Rule, catalogue
from wiregate.engine.text import count
from wiregate.suites.selection import Plan

STATUSES = ("fail", "error", "unsupported", "warn", "waived", "pass")
_TALLY_WORDS = {"fail": "failed", "error": "in error", "warn": "warned", "pass": "passed"}


@dataclass(frozen=True)
class Lesson:
    example: Result  # The one with the smallest input.
    results: list[Result]

    @property
    def rule(self) -> Rule | None:
        return catalogue().get(self.example.broken or "")


def cause_of(result: Result) -> tuple[str, str]:
    return result.status, result.broken or (result.message or "").partition(":")[0]


def _size(result: Result) -> tuple[bool, bool, int, int]:
    return not result.ran, not result.cause, len(result.input or ""), len(result.timeline or ())


def _urgency(result: Result) -> tuple[object, ...]:
    # A wrong answer to valid input comes before a missed refusal: it is what breaks today.
    return (
        STATUSES.index(result.status),
        (result.expected or "").startswith("refused"),
        _size(result),
    )


def lessons(results: Iterable[Result]) -> list[Lesson]:
    groups: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        if result.status == "unsupported":
            groups.setdefault((result.status, result.message or ""), []).append(result)
        elif result.status not in ("pass", "waived"):
            groups.setdefault(cause_of(result), []).append(result)
    found = [Lesson(min(group, key=_size), group) for group in groups.values()]
    return sorted(found, key=lambda lesson: _urgency(lesson.example))


def tally(results: Iterable[Result]) -> str:
    return tally_counts(Counter(result.status for result in results))


def tally_counts(counts: Counter[str]) -> str:
    return ", ".join(
        f"{counts[status]:,} {_TALLY_WORDS.get(status, status)}"
        for status in STATUSES
        if counts[status]
    )


def headline(report: Report) -> str:
    name = f"{report.implementation.name} {report.implementation.version}".strip()
    shard = f", shard {report.shard.index}/{report.shard.total}" if report.shard else ""
    return f"{name}{shard}: {tally(report.results) or count(0, 'case')}"


def not_tested(report: Report | Plan) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for suite, reason in report.left_out.items():
        by_reason.setdefault(reason, []).append(suite)
    for reason, suites in by_reason.items():
        yield f"Left out ({reason}): {', '.join(suites)}."
    yield from report.notes


def step_line(step: Step) -> str:
    who = f"{step.sender} -> {step.receiver}: " if step.receiver else ""
    return f"{step.at_ms / 1000:9.3f}s  {who}{step.text}"


def evidence(result: Result) -> Iterator[tuple[str, str]]:
    """Label and text, in the order in which to read them."""
    fields = {
        "case": result.case,
        "problem": result.message,
        "input": result.input,
        "expected": result.expected,
        "actual": result.actual,
        "cause": result.cause,
        "replay": result.replay,
    }
    return ((label, text) for label, text in fields.items() if text is not None)
