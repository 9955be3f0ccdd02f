"""`learn`: a binding from a product's traffic."""

from pathlib import Path
from typing import Annotated

import typer


def learn(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A HAR, or an OpenAPI document.")],
) -> None:
    """Print the binding for the wire in a capture or an OpenAPI document.

    Add it to wiregate.toml. Each guess, and all that could not be told, is marked CHECK.
    """
    from wiregate.tools.learning.command import learn_from

    typer.echo("\n".join(learn_from(file)))


def register(app: typer.Typer) -> None:
    app.command()(learn)
