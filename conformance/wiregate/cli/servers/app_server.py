"""`serve app-server`."""

import os
import secrets
from pathlib import Path
from typing import Annotated

import typer

from wiregate.engine.errors import CannotRun
from wiregate.engine.text import printable, suggest
from wiregate.serve.app_server_faults import FAULTS


def _token_in(path: Path) -> str:
    from wiregate_ref.refusal import Refusal
    from wiregate_ref.token_file import read_token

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


def app_server(
    token_file: Annotated[
        Path, typer.Option(metavar="F", help="The bearer token. It is made if there is no file.")
    ] = Path(".wiregate/app-server.token"),
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    fault: Annotated[str | None, typer.Option(metavar="NAME", help="One of those below.")] = None,
) -> None:
    """A signed-out Codex app server: the bearer, health routes, initialize and the reads."""
    from wiregate.serve.app_server import run_app_server
    from wiregate.serve.lifetime import serve_until_stopped

    if fault is not None and fault not in FAULTS:
        raise CannotRun(f"no fault is named '{fault}'; {suggest(fault, FAULTS)}")
    path = token_file.absolute()

    def announce(url: str) -> None:
        typer.echo(f"listening on {url}\ntoken file   {printable(str(path))}")
        if fault:
            typer.echo(f"fault        {fault}: {FAULTS[fault]}")

    serve_until_stopped(run_app_server(_token_in(path), port, fault, announce))


def register(app: typer.Typer) -> None:
    faults = "\n".join(f"{name:<17}{about}" for name, about in FAULTS.items())
    app.command("app-server", epilog=f"\b\n{faults}")(app_server)
