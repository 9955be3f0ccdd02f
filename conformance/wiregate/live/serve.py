"""What every `wiregate serve` command shares: its faults, its token file and its lifetime."""

import asyncio
import os
import secrets
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

import typer

from wiregate.engine.errors import CannotRun
from wiregate.engine.interrupts import run_until_interrupted
from wiregate.engine.text import suggest
from wiregate_ref.refusal import Refusal
from wiregate_ref.token_file import read_token

T = TypeVar("T")

Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")]
FaultName = Annotated[str | None, typer.Option(metavar="NAME", help="One of those below.")]


class Faults(Generic[T]):
    """The faults of one server, each made from outside, since the reference has no switches.

    `@FAULTS.add("drop")` registers a function of the kind T; its docstring is its help.
    """

    def __init__(self) -> None:
        self._faults: dict[str, tuple[str, T]] = {}

    def add(self, name: str, about: str | None = None) -> Callable[[T], T]:
        def register(fault: T) -> T:
            self._faults[name] = about or " ".join((fault.__doc__ or "").split()), fault
            return fault

        return register

    def get(self, name: str) -> T:
        if name not in self._faults:
            raise CannotRun(f"no fault is named '{name}'; {suggest(name, self._faults)}")
        return self._faults[name][1]

    def about(self) -> dict[str, str]:
        return {name: about for name, (about, _) in self._faults.items()}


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
    """`server` starts listening, prints where, and then awaits `forever`."""
    try:
        run_until_interrupted(server)
    except OSError as error:
        raise CannotRun(f"cannot serve: {error.strerror or error}") from None


async def forever() -> None:
    await asyncio.Event().wait()
