"""`serve ahp-host`."""

from pathlib import Path
from typing import Annotated

import typer

from wiregate.areas.ahp.serve.faults import FAULTS
from wiregate.engine.text import printable
from wiregate.live.serve import FaultName, Port, serve_until_stopped, token_in


def serve(
    publish: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep a registry entry in this user-data folder."),
    ] = None,
    token_file: Annotated[
        Path, typer.Option(metavar="F", help="The token for tkn. It is made if there is no file.")
    ] = Path(".wiregate/ahp-host.token"),
    port: Port = 0,
    fault: FaultName = None,
) -> None:
    """An AHP 0.9 and 1.x host with three sessions, which answers each turn with a fixed reply."""
    from wiregate.areas.ahp.serve.server import run_ahp_host

    if fault is not None:
        FAULTS.get(fault)
    path = token_file.absolute()

    def announce(url: str, entry: Path | None) -> None:
        lines = [f"listening on {url}", f"token file   {path}"]
        lines += [f"published    {entry}"] if entry else []
        lines += [f"fault        {fault}: {FAULTS.about()[fault]}"] if fault else []
        typer.echo("\n".join(map(printable, lines)))

    serve_until_stopped(run_ahp_host(token_in(path), port, publish, fault, announce))
