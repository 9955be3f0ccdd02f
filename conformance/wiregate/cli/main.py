"""The entry point: gathers the commands, and turns errors into messages and exit statuses."""

import errno
import gc
import pkgutil
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer

from wiregate import __version__
from wiregate.cli import commands
from wiregate.cli.arguments import refuse_repeats, remove_old_reports
from wiregate.cli.streams import protect_streams
from wiregate.engine.area import areas, blame, broken, packs, raised_in_pack
from wiregate.engine.errors import CannotRun, stop_if_machine_fault
from wiregate.engine.text import printable

_WRITE_REPORTS = ("run", "replay", "fuzz", "merge", "report", "audit")
_INTERRUPTED = 130


def _group(help_text: str) -> typer.Typer:
    return typer.Typer(
        help=help_text,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def _servers(wanted: bool) -> typer.Typer:
    """Their modules are heavy, so they are loaded only for `serve`."""
    app = _group("Run a reference server on loopback.")
    app.callback()(lambda: None)
    for owner, area in areas().items() if wanted else ():
        for name, path in area.servers.items():
            with blame(owner, path):
                module = import_module(path)
                about = getattr(module, "FAULTS", {})
                listing = "\n".join(f"{fault:<17}{text}" for fault, text in about.items())
                app.command(name, epilog=listing and f"\b\n{listing}")(module.serve)
    return app


def _command_names(app: typer.Typer) -> list[str]:
    names = [c.name or getattr(c.callback, "__name__", "") for c in app.registered_commands]
    return names + [group.name or "" for group in app.registered_groups]


def _app(command: str) -> typer.Typer:
    app = _group(
        "Check a client or server against the security rules that its peers rely on.\n\n"
        "Exit status: 0 conforms, 1 does not, 2 could not run."
    )
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        import_module(module.name).register(app)
    app.add_typer(_servers(command == "serve"), name="serve")
    for owner, path in ((name, path) for name, area in areas().items() for path in area.commands):
        with blame(owner, path):
            import_module(path).register(app)
            names = _command_names(app)
            for name in (name for name in names if names.count(name) > 1):
                raise ValueError(f"the command {name} is taken")
    app.callback()(_options)
    if packs():
        from wiregate.engine.packs import check_shared

        check_shared()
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


def _masked(message: str) -> str:
    from wiregate.engine.secrets import Secrets  # A key may have been typed in the wrong place.

    try:
        return Secrets().mask(message)
    except CannotRun as broken_area:  # Masking needs the words of every area's spec.
        return str(broken_area)


def _complain(message: str) -> int:
    typer.echo(f"wiregate: {printable(_masked(message))}", err=True)
    return 2


def run_command(arguments: Sequence[str]) -> int:
    """The exit status."""
    command, *rest = arguments or [""]
    app = None
    try:
        try:
            app = _app(command)
        finally:  # A broken area must not leave an old verdict behind either.
            misspelled = app and command not in _command_names(app) and command[:1].isalpha()
            if "--help" not in arguments and (command in _WRITE_REPORTS or misspelled):
                remove_old_reports(command, rest)
                refuse_repeats(command, rest)
        return int(app(list(arguments), prog_name="wiregate", standalone_mode=False) or 0)
    except CannotRun as error:
        return _complain(str(error))
    except Exception as error:  # Python's own status would be 1, which blames the implementation.
        return _explain(error)


def _explain(error: Any) -> int:
    if hasattr(error, "format_message"):  # A usage error; typer does not export their class.
        if type(error).__name__ != "NoArgsIsHelpError":
            error.message = _masked(error.message)
        error.show()
        return 2
    try:
        stop_if_machine_fault(error)
    except CannotRun as fault:
        return _complain(str(fault))
    if origin := raised_in_pack(error):
        return _complain(str(broken(*origin, error)))
    traceback.print_exc()
    return _complain("that is a bug in wiregate, not in what it was testing")


def main() -> None:
    gc.set_threshold(20_000)  # Thousands of cases stay alive; looking at them less saves a tenth.
    stdout = protect_streams()
    status = run_command(sys.argv[1:])
    sys.stdout.flush()
    # A reader may leave early, as `head` does. Any other loss of output has to show.
    if stdout.failure and stdout.failure.errno not in (errno.EPIPE, errno.EINVAL) and not status:
        status = _complain(f"cannot write standard output: {stdout.failure.strerror}")
    sys.exit(2 if status == _INTERRUPTED else status)
