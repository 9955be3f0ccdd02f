"""The words that every kind of report shares."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from wiregate.engine.errors import Step
from wiregate.engine.results import Report, Result
from wiregate.engine.rules import catalogue
from wiregate.engine.selection import Plan
from wiregate.engine.text import count
from wiregate.reports.mistakes import STATUSES, Mistake

NOT_COVERED, NOT_REACHED = "not covered", "not reached"
_MARKS = {"broke": "!", "led": "*", None: " "}
MAX_RULES_NAMED = 5
MAX_CASES_NAMED = 12
_TALLY_WORDS = {"fail": "failed", "error": "in error", "warn": "warned", "pass": "passed"}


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


def telling_steps(steps: Sequence[Step], most: int) -> list[Step]:
    """The marked ones, and as many of the last as there is room for."""
    room = max(1, most - sum(bool(step.mark) for step in steps))
    return [step for n, step in enumerate(steps) if step.mark or n >= len(steps) - room]


def grounds(mistake: Mistake) -> str:
    """Such as `MUST; stated in RFC 8785 § 3.2.3`."""
    level = mistake.example.level
    return f"{level}; {mistake.rule.ground}" if mistake.rule else level


def explained(mistake: Mistake) -> Iterator[tuple[str, str]]:
    """A mistake's evidence, with the other cases that it explains."""
    yield from ((label, text) for label, text in evidence(mistake.example) if label != "replay")
    if others := [result.case for result in mistake.results if result is not mistake.example]:
        more = f" and {len(others) - 3} more" * (len(others) > 3)
        yield "explains", ", ".join(others[:3]) + more
    if mistake.also_broken:
        yield "also as", ", ".join(mistake.also_broken)
    if mistake.example.replay:
        yield "replay", mistake.example.replay


def step_line(step: Step) -> str:
    who = f"{step.sender} -> {step.receiver}: " if step.receiver else ""
    return f"{_MARKS[step.mark]}{step.at_ms / 1000:8.3f}s  {who}{step.text}"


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
