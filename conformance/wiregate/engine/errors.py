"""The ways in which a case or a whole run can stop."""

from dataclasses import dataclass, field
from typing import Any


class CannotRun(Exception):
    """Bad options, a bad file or a target that does not start. Exit status 2."""


@dataclass(frozen=True)
class Step:
    """One line of a timeline. Without a receiver it is a note."""

    at_ms: int
    sender: str
    receiver: str
    text: str


@dataclass(eq=False)
class Finding(Exception):
    """Why a case did not pass, with the evidence."""

    message: str
    rule: str | None = None  # Which of the case's rules broke; by default its first.
    input: str | None = None
    expected: str | None = None
    actual: str | None = None
    cause: str | None = None
    timeline: list[Step] = field(default_factory=list)
    generated: Any = None  # The JSON value with which a generated case can be replayed.

    def __str__(self) -> str:
        return self.message


class Violation(Finding):
    """The implementation broke a rule."""


class Unsupported(Finding):
    """The case cannot be run against this target."""


class AdapterError(Finding):
    """An op reported an error, or its reply has the wrong shape. The adapter lives on."""


class AdapterLost(AdapterError):
    """The adapter crashed, hung or broke the framing, and was ended."""


class NotRun(AdapterLost):
    """The run ended before this case. No baseline can waive that."""
