"""From a case's trace to the few lines that show the cause of a finding."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from wiregate.engine.errors import Finding, Step, Violation
from wiregate.engine.secrets import Secrets
from wiregate.live.trace import Entry

MAX_STEPS_SHOWN = 40
MAX_STEPS_READ = 2000
MAX_STEPS_THAT_LED = 6
LONGEST_REPEAT = 4

_NAME = re.compile(r"(?<![\w/-])(?=[\w./-]*[\d_/])[\w/][\w./-]{2,}\w")  # An id, a path or a method.
_TIME = re.compile(r'\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)"?')


def _guess_evidence(finding: Finding, entries: list[Entry]) -> list[Entry]:
    """The steps that name what the finding names, up to the last of the implementation's."""
    names = set(_NAME.findall(finding.message))
    naming = [e for e in entries if e.receiver and not names.isdisjoint(_NAME.findall(e.line))]
    if finding.timed_out:  # No step broke the rule; one was missing.
        return naming[-MAX_STEPS_THAT_LED:]
    own = [e for e in naming if e.by_subject] or [e for e in entries if e.by_subject]
    if not own:
        return []
    led = naming[: naming.index(own[-1])] if own[-1] in naming else []
    asked = [own[-1].on] if own[-1].on and own[-1].kind in ("response", "reply") else []
    return [*led[-MAX_STEPS_THAT_LED:], *asked, own[-1]]


def _on_the_cases_clock(line: str, start_ms: int) -> str:
    def with_offset(match: re.Match[str]) -> str:
        try:
            seconds = datetime.fromisoformat(match[0].rstrip('"')).timestamp() - start_ms / 1000
        except (ValueError, OverflowError, OSError):
            return match[0]
        return f"{match[0]} (at {seconds:g} s)" if abs(seconds) < 10**6 else match[0]

    return _TIME.sub(with_offset, line)


def _note(at_ms: int, text: str) -> Step:
    return Step(at_ms, "runner", "", f"({text})")


def _without_repeats(steps: list[Step]) -> Iterator[Step]:
    """A poll and its answer stand once, however often they came."""
    keys = [(s.sender, s.receiver, s.text, s.mark and n) for n, s in enumerate(steps, 1)]
    at = 0
    while at < len(steps):
        size = times = 1
        for period in range(1, LONGEST_REPEAT + 1):
            run = 1
            while keys[at + run * period :][:period] == keys[at : at + period]:
                run += 1
            if run > 2 and run * period > size * times:
                size, times = period, run
        yield from steps[at : at + size]
        at += size * times
        if times > 1:
            what = "that step" if size == 1 else f"those {size} steps"
            yield _note(steps[at - 1].at_ms, f"{what} {times - 1} more times")


def _folded(steps: list[Step], folded: Sequence[bool], what: str) -> Iterator[Step]:
    hidden = 0
    for step, fold, fold_next in zip(steps, folded, [*folded[1:], False], strict=False):
        hidden += fold
        if not fold or (hidden == 1 and not fold_next):
            yield step
        elif not fold_next:
            yield _note(step.at_ms, f"{hidden} {what}")
        hidden *= fold and fold_next


def attach_timeline(
    finding: Finding, trace: Sequence[Entry], start_ms: int, secrets: Secrets, of_server: bool
) -> None:
    """It also masks the case's secrets in all of the finding."""
    evidence: list[Entry] = finding.evidence
    entries = [entry for entry in trace if entry.shown or entry in evidence]
    if len(entries) > 2 * MAX_STEPS_READ:
        between = [entry for entry in entries[MAX_STEPS_READ:-MAX_STEPS_READ] if entry in evidence]
        entries[MAX_STEPS_READ:-MAX_STEPS_READ] = between
    for entry in entries:
        if of_server:
            (secrets.server_said if entry.by_subject else secrets.we_said)(entry.line)
        else:
            secrets.said_with_a_client(entry.line, entry.by_subject)
    if evidence and evidence[-1] in entries and not finding.timed_out:
        entries = entries[: entries.index(evidence[-1]) + 1]
    if isinstance(finding, Violation) and not evidence:
        evidence = _guess_evidence(finding, [e for e in entries if not e.arranging] or entries)
    marks = {id(entry): "led" for entry in evidence}
    marks |= {id(entry): "broke" for entry in evidence[-1:] if not finding.timed_out}

    steps = [
        Step(e.at_ms - start_ms, e.sender, e.receiver, e.line, marks.get(id(e)))  # type: ignore[arg-type]
        for e in entries
    ]
    set_up = [entry.arranging and id(entry) not in marks for entry in entries]
    steps = list(_without_repeats(list(_folded(steps, set_up, "steps of set-up"))))
    early = [n < len(steps) - MAX_STEPS_SHOWN and not step.mark for n, step in enumerate(steps)]
    finding.timeline = [
        replace(step, text=_on_the_cases_clock(secrets.mask(step.text), start_ms))
        for step in _folded(steps, early, "earlier steps")
    ]
    for name in ("message", "expected", "actual", "cause", "input"):
        if text := getattr(finding, name):
            setattr(finding, name, secrets.mask(text))
    if isinstance(finding, Violation):
        at_ms = steps[-1].at_ms if steps else 0
        finding.timeline.append(Step(at_ms, "runner", "", f"BROKEN: {finding.message}"))
    finding.evidence, finding.masked = [], True
