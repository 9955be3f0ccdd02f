"""What the `serve` commands' options have in common."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path

from wiregate.engine.errors import CannotRun
from wiregate.engine.text import suggest
from wiregate_ref.refusal import Refusal
from wiregate_ref.token_file import read_token


def token_in(path: Path) -> str:
    """The token in a file, which is made, readable by its owner alone, if it is not there."""
    try:
        if not os.path.lexists(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                file.write(f"{secrets.token_urlsafe(32)}\n")
        return read_token(path)
    except OSError as error:
        raise CannotRun(f"cannot write {path}: {error.strerror}") from None
    except Refusal as refusal:
        raise CannotRun(f"cannot use {path} as a token file: {refusal}") from None


def check_fault(fault: str | None, faults: Mapping[str, object]) -> None:
    if fault is not None and fault not in faults:
        raise CannotRun(f"no fault is named '{fault}'; {suggest(fault, faults)}")
