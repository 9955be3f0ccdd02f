"""`serve app-server`."""

from pathlib import Path
from typing import Annotated

import typer

from wiregate.areas.remote.serve.faults import FAULTS
from wiregate.engine.text import printable


def serve(
    token_file: Annotated[
        Path, typer.Option(metavar="F", help="The bearer token. It is made if there is no file.")
    ] = Path(".wiregate/app-server.token"),
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    fault: Annotated[str | None, typer.Option(metavar="NAME", help="One of those below.")] = None,
) -> None:
    """A signed-out Codex app server: the bearer, health routes, initialize and the reads."""
    from wiregate.areas.remote.serve.server import run_app_server
    from wiregate.live.serve import check_fault, serve_until_stopped, token_in

    check_fault(fault, FAULTS)
    path = token_file.absolute()

    def announce(url: str) -> None:
        typer.echo(f"listening on {url}\ntoken file   {printable(str(path))}")
        if fault:
            typer.echo(f"fault        {fault}: {FAULTS[fault]}")

    serve_until_stopped(run_app_server(token_in(path), port, fault, announce))
