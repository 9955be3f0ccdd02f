"""`init`: start an adapter."""

from pathlib import Path
from typing import Annotated, Any

import typer

from wiregate.engine.options import takes
from wiregate.engine.text import printable


@takes("profiles", "suites")
def init(
    lang: Annotated[str, typer.Option(metavar="L", help="typescript, csharp or python.")],
    source: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Where CI installs wiregate from: git+URL, or a path."),
    ] = None,
    system: Annotated[
        str, typer.Option(metavar="OS", help="What CI runs on: linux, windows or macos.")
    ] = "linux",
    **given: Any,
) -> None:
    """Write an adapter to fill in, with its kit, wiregate.toml and a CI workflow.

    Run it at the root of your repository. It overwrites nothing.
    """
    from wiregate.engine.config import Options
    from wiregate.tools.init.scaffold import WORKFLOW, find_language, scaffold
    from wiregate.tools.new_files import create, holds_something_else

    language = find_language(lang)
    chosen = Options(profiles=given["profiles"] or [], suites=given["suites"] or [])
    files = scaffold(language, chosen, printable(Path.cwd().name), source, system)
    for name, data in files.items():
        if create(Path(name), data):
            typer.echo(f"wrote  {name}")
        else:
            differs = holds_something_else(Path(name), data)
            typer.echo(f"kept   {name}" + (" (yours differs; remove it to get ours)" * differs))
    steps = [
        f"Fill in the TODOs in {language.adapter}; one op is enough to start.",
        *filter(None, [language.prepare]),
        "wiregate doctor",
        "wiregate run",
        "Add .wiregate/ to your .gitignore.",
    ]
    if source is None:
        steps.append(f"For {WORKFLOW}, set the repository variable WIREGATE_SOURCE.")
    typer.echo("\nNext:")
    for number, step in enumerate(steps, 1):
        typer.echo(f"  {number}. {step}")


def register(app: typer.Typer) -> None:
    app.command()(init)
