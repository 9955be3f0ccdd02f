"""`discover`: the agent hosts that editors on this machine have published."""

import json
from pathlib import Path
from typing import Annotated

import typer


def discover(
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="[DIR]",
            help="A user-data folder. By default, VS Code's: Stable, Insiders and portable.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List local agent hosts, with why each record was taken or skipped. It connects to none."""
    from wiregate.areas.ahp.tools.discover import as_lines, folders_to_search, survey

    found = survey(folders_to_search(folder))
    typer.echo(json.dumps(found, indent=1) if as_json else "\n".join(as_lines(found)))


def register(app: typer.Typer) -> None:
    app.command()(discover)
