"""`serve ahp-host`."""

from pathlib import Path
from typing import Annotated

import typer

from wiregate.areas.ahp.serve.faults import FAULTS
from wiregate.engine.text import printable


def serve(
    publish: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep a registry entry in this user-data folder."),
    ] = None,
    token_file: Annotated[
        Path, typer.Option(metavar="F", help="The token for tkn. It is made if there is no file.")
    ] = Path(".wiregate/ahp-host.token"),
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    fault: Annotated[str | None, typer.Option(metavar="NAME", help="One of those below.")] = None,
) -> None:
    """An AHP 0.9.0 host with three sessions, which answers each turn with a fixed reply."""
    from wiregate.areas.ahp.serve.server import run_ahp_host
    from wiregate.live.serve import check_fault, serve_until_stopped, token_in

    check_fault(fault, FAULTS)
    path = token_file.absolute()

    def announce(url: str, entry: Path | None) -> None:
        lines = [f"listening on {url}", f"token file   {path}"]
        lines += [f"published    {entry}"] if entry else []
        lines += [f"fault        {fault}: {FAULTS[fault]}"] if fault else []
        typer.echo("\n".join(map(printable, lines)))

    serve_until_stopped(run_ahp_host(token_in(path), port, publish, fault, announce))
