"""Telling from an implementation's standard error that it crashed. A crash shows no rule."""

import re
from collections.abc import Iterable

from wiregate.engine.errors import AdapterError, Finding, Violation
from wiregate.engine.rules import highest_level
from wiregate.live.trace import Entry

_TYPO = r"\b(?:Name|UnboundLocal|Reference)Error: "
_UNCAUGHT = (
    r"Task exception was never retrieved|connection handler failed|Unhandled exception"
    r"|Exception in (?:ASGI application|callback|thread)"
)
_CRASH = re.compile(rf"(?m)^.*(?:{_TYPO}|{_UNCAUGHT}).*")
# Only where a runtime prints it: a log line may quote what some other program said.
_TYPO_RAISED = re.compile(rf"(?m)^[ |]*{_TYPO}.*")
# Starlette logs a caller's hanging up as an uncaught exception, and cases do hang up.
_HANG_UP = re.compile(r"(?s)Exception in ASGI(?:(?!Exception in ).)*?\n[\w.]*ClientDisconnect")


def after_crashes(
    findings: list[Finding], trace: Iterable[Entry], broken_by_a_crash: tuple[str, ...]
) -> list[Finding]:
    """Whatever fails to happen after a crash is an error. So is a typo that no check noticed."""
    logs = "\n".join(entry.text for entry in trace if entry.name == "stderr")
    crashes = _CRASH.findall(_HANG_UP.sub("", logs)) if findings else []
    found = [
        _as_error(finding, crashes[-1].strip())
        if crashes and isinstance(finding, Violation) and finding.rule not in broken_by_a_crash
        else finding
        for finding in findings
    ]
    if typo := _TYPO_RAISED.search(logs):
        found.append(AdapterError(f"it crashed ({typo[0].strip(' |')})"))
    return found


def _as_error(violation: Violation, crash: str) -> AdapterError:
    level = highest_level([violation.rule]) if violation.rule else None
    message = f"it crashed ({crash}), and then: {violation.message}"
    return AdapterError(message, timed_out=violation.timed_out, level=level)
