"""The entry point: gathers the commands, and turns errors into messages and exit statuses."""

import gc
import io
import pkgutil
import sys
import traceback
from importlib import import_module
from types import ModuleType
from typing import Annotated

import typer

from wiregate import __version__
from wiregate.cli import commands, servers
from wiregate.engine.errors import CannotRun
from wiregate.engine.text import printable


def _gather(package: ModuleType, help_text: str) -> typer.Typer:
    app = typer.Typer(
        help=help_text,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        import_module(module.name).register(app)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"wiregate {__version__}")
        raise typer.Exit


def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(20_000)  # Thousands of cases stay alive; looking at them less saves a tenth.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A Windows code page lacks most characters.
            stream.reconfigure(errors="backslashreplace")
    app = _gather(
        commands,
        "Check a client or server against the security rules that its peers rely on.\n\n"
        "Exit status: 0 conforms, 1 does not, 2 could not run.",
    )
    app.callback()(_options)
    app.add_typer(_gather(servers, "Run a reference server on loopback."), name="serve")
    try:
        app(prog_name="wiregate")
    except CannotRun as error:
        typer.echo(f"wiregate: {printable(str(error))}", err=True)
        sys.exit(2)
    except Exception:  # Python's own status would be 1, which blames the implementation.
        traceback.print_exc()
        typer.echo("wiregate: that is a bug in wiregate, not in what it was testing", err=True)
        sys.exit(2)
