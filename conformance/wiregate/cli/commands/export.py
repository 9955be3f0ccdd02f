"""`export`: the spec as files."""

from pathlib import Path
from typing import Annotated

import typer

from wiregate.engine.text import printable


def export(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write the spec, its schemas and its vectors to a folder.

    They need no Python, so your own unit tests can use them. It overwrites nothing.
    """
    from wiregate.tools.export import export_spec

    files = export_spec(folder)
    typer.echo(printable(f"{folder} has the spec's {files} files. Start at its README.md."))


def register(app: typer.Typer) -> None:
    app.command()(export)
