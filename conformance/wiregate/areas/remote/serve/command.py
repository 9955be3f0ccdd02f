"""`serve app-server`."""

from pathlib import Path
from typing import Annotated

import typer

from wiregate.areas.remote.serve.server import FAULTS, FaultyAppServer
from wiregate.engine.text import printable
from wiregate.live.serve import FaultName, Port, forever, serve_until_stopped, token_in


def serve(
    token_file: Annotated[
        Path, typer.Option(metavar="F", help="The bearer token. It is made if there is no file.")
    ] = Path(".wiregate/app-server.token"),
    port: Port = 0,
    fault: FaultName = None,
) -> None:
    """A signed-out Codex app server: the bearer, health routes, initialize and the reads."""
    if fault is not None:
        FAULTS.get(fault)  # A wrong name is refused before a token file is made.
    path = token_file.absolute()

    async def run(server: FaultyAppServer) -> None:
        async with server.listening(port) as url:
            typer.echo(f"listening on {url}\ntoken file   {printable(str(path))}")
            if fault:
                typer.echo(f"fault        {fault}: {FAULTS.about()[fault]}")
            await forever()

    serve_until_stopped(run(FaultyAppServer(token_in(path), fault)))
