"""The ways in which a case or a whole run can stop."""

import errno
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

# What a machine runs out of, or withholds. No implementation is to blame for these.
_MACHINE_ERRORS = (
    *(errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS),
    *(errno.ENOSPC, errno.EDQUOT, errno.EROFS),
)


class CannotRun(Exception):
    """Bad options, a bad file or a target that does not start. Exit status 2."""


def first_of(error: BaseException) -> BaseException:
    """The exception itself, out of however many task groups it passed through."""
    return first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


@dataclass(frozen=True)
class Step:
    """One line of a timeline. Without a receiver it is a note."""

    at_ms: int
    sender: str
    receiver: str
    text: str
    mark: Literal["broke", "led"] | None = None  # It broke the rule, or led to the step that did.


@dataclass(eq=False)
class Finding(Exception):
    """Why a case did not pass, with the evidence."""

    message: str
    rule: str | None = None  # With none, it is an error: no rule is guessed.
    input: str | None = None
    expected: str | None = None
    actual: str | None = None
    cause: str | None = None
    timeline: list[Step] = field(default_factory=list)
    # The entries of a live case's trace that led to it, and last the one that shows it.
    evidence: list[Any] = field(default_factory=list, repr=False)
    generated: Any = None  # The JSON value with which a generated case can be replayed.
    seed: int = 0  # With it, the scene of a generated case picks the same values again.
    masked: bool = False  # Its scene, which knows more words than the run does, has masked it.
    timed_out: bool = False  # Only a deadline says so, and a busy machine can miss one.
    blocks: bool = False  # It casts doubt on other cases too, so it fails a run at any level.
    level: Literal["MUST", "SHOULD"] | None = None  # Of an error, where it is not its case's.

    def __str__(self) -> str:
        return self.message


class Violation(Finding):
    """The implementation broke a rule."""


class Unsupported(Finding):
    """The case cannot be run against this target."""


class NotCovered(Unsupported):
    """This machine cannot host the case, or it needs an op that is newer than the adapter."""


class AdapterError(Finding):
    """An op reported an error, or its reply has the wrong shape. The adapter lives on."""


class AdapterLost(AdapterError):
    """The adapter crashed, hung or broke the framing, and was ended."""


class NotRun(AdapterLost):
    """The run ended before this case. No baseline can waive that."""


def stop_if_machine_fault(error: BaseException | None) -> None:
    """Libraries wrap the system's error, so its causes are looked at too."""
    while error := error and first_of(error):
        if isinstance(error, OSError) and error.errno in _MACHINE_ERRORS:
            raise CannotRun(f"this machine stopped the run: {error.strerror}") from None
        error = error.__cause__ or error.__context__


def as_finding(error: Exception) -> Finding:
    """A case that trips over what an implementation sent is an error; the run goes on."""
    if isinstance(error, Finding):
        return error
    if isinstance(error, CannotRun):
        raise error
    stop_if_machine_fault(error)
    if isinstance(error, NameError | ImportError):  # No message can cause these.
        from wiregate.engine.area import broken, raised_in_pack

        if origin := raised_in_pack(error):
            raise broken(*origin, error) from None
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "wiregate" in Path(frame.filename).parts] or frames
    places = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in ours[:-4:-1]]
    return AdapterError(
        f"the case could not go on: {type(error).__name__}: {error} (at {', '.join(places)})",
        cause="Either a message had a shape that the case did not expect, or wiregate has a bug.",
    )
