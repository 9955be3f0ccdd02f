"""`serve app-server`."""

from pathlib import Path
from typing import Annotated

import typer

from wiregate.engine.text import printable
from wiregate.serve.app_server_faults import FAULTS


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
    from wiregate.serve.options import check_fault, token_in

    check_fault(fault, FAULTS)
    path = token_file.absolute()

    def announce(url: str) -> None:
        typer.echo(f"listening on {url}\ntoken file   {printable(str(path))}")
        if fault:
            typer.echo(f"fault        {fault}: {FAULTS[fault]}")

    serve_until_stopped(run_app_server(token_in(path), port, fault, announce))


def register(app: typer.Typer) -> None:
    faults = "\n".join(f"{name:<17}{about}" for name, about in FAULTS.items())
    app.command("app-server", epilog=f"\b\n{faults}")(app_server)
