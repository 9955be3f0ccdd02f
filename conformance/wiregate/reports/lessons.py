"""A report's bad results, grouped so that one mistake is told once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from wiregate.engine.errors import Step
from wiregate.engine.results import Report, Result
from wiregate.engine.rules import Rule, catalogue
from wiregate.engine.selection import Plan
from wiregate.engine.text import count

STATUSES = ("fail", "error", "unsupported", "warn", "waived", "pass")
NOT_COVERED = "not covered"
MAX_RULES_NAMED = 5
MAX_CASES_NAMED = 12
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
        if result.not_covered:
            continue
        if result.status == "unsupported":
            groups.setdefault((result.status, result.message or ""), []).append(result)
        elif result.status not in ("pass", "waived"):
            groups.setdefault(cause_of(result), []).append(result)
    found = [Lesson(min(group, key=_size), group) for group in groups.values()]
    return sorted(found, key=lambda lesson: _urgency(lesson.example))


def _standing(result: Result) -> str:
    return NOT_COVERED if result.not_covered and result.status != "waived" else result.status


def tally(results: Iterable[Result]) -> str:
    return tally_counts(Counter(map(_standing, results)))


def tally_counts(counts: Counter[str]) -> str:
    return ", ".join(
        f"{counts[status]:,} {_TALLY_WORDS.get(status, status)}"
        for status in (*STATUSES[:3], NOT_COVERED, *STATUSES[3:])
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
    musts = [
        rule for rule in waived if rule not in catalogue() or catalogue()[rule].level == "MUST"
    ]
    wholly = [rule for rule in musts if waived[rule] == cases[rule]]
    partly = [f"{rule} ({waived[rule]} of {cases[rule]})" for rule in musts if rule not in wholly]
    text = ""
    for label, names in (("EVERY CASE WAIVED", wholly), ("MUSTs waived in part", partly)):
        more = f" and {len(names) - MAX_RULES_NAMED} more" * (len(names) > MAX_RULES_NAMED)
        text += f"; {label}: {', '.join(names[:MAX_RULES_NAMED])}{more}" if names else ""
    return text


def headline(report: Report) -> str:
    name = f"{report.implementation.name} {report.implementation.version}".strip()
    shard = f", shard {report.shard.index}/{report.shard.total}" if report.shard else ""
    counts = tally(report.results) or count(0, "case")
    counts += f"; declared absent: {', '.join(report.absent)}" if report.absent else ""
    return f"{name}{shard}: {counts}{waived_rules(report.results)}"


def not_tested(report: Report | Plan) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for suite, reason in report.left_out.items():
        by_reason.setdefault(reason, []).append(suite)
    for reason, suites in by_reason.items():
        yield f"Left out ({reason}): {', '.join(suites)}."
    uncovered: dict[str, list[str]] = {}
    for result in report.results if isinstance(report, Report) else ():
        if result.not_covered:
            uncovered.setdefault(result.message or "", []).append(result.case)
    for reason, cases in uncovered.items():
        more = f" and {len(cases) - MAX_CASES_NAMED} more" * (len(cases) > MAX_CASES_NAMED)
        yield f"Not covered ({reason}): {', '.join(cases[:MAX_CASES_NAMED])}{more}."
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
