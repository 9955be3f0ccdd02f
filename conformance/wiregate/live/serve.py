"""What every `wiregate serve` command shares: its faults, its token file and its lifetime."""

import asyncio
import os
import secrets
from collections.abc import Callable, Coroutine, Mapping
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, ParamSpec

import typer

from wiregate.engine.errors import CannotRun
from wiregate.engine.interrupts import run_until_interrupted
from wiregate.engine.text import printable, suggest
from wiregate_ref.refusal import Refusal
from wiregate_ref.token_file import read_token

P = ParamSpec("P")

Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")]
FaultName = Annotated[str | None, typer.Option(metavar="NAME", help="One of those below.")]


def say(*lines: str) -> None:
    typer.echo("\n".join(map(printable, lines)))


def describe_fault(name: str | None, faults: Mapping[str, str]) -> list[str]:
    """What to say of it, or a refusal. `faults` says what each one does."""
    if name is not None and name not in faults:
        raise CannotRun(f"no fault is named '{name}'; {suggest(name, faults)}")
    return [f"fault        {name}: {faults[name]}"] if name else []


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


def serve_until_stopped(server: Coroutine[Any, Any, None]) -> None:
    """`server` starts listening, says where, and never returns."""
    try:
        run_until_interrupted(server)
    except OSError as error:
        raise CannotRun(f"cannot serve: {error.strerror or error}") from None


def until_stopped(server: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    """Makes a command of it."""
    return wraps(server)(lambda *given, **options: serve_until_stopped(server(*given, **options)))


async def announce(*lines: str) -> None:
    """Say where it listens, and go on serving."""
    say(*lines)
    await asyncio.Event().wait()
