"""`check`: the reference's answer for one endpoint, token file or message."""

from pathlib import Path
from typing import Annotated, NoReturn

import typer

from wiregate.engine.errors import CannotRun
from wiregate.engine.text import clip, printable, suggest

HOST_KINDS = {
    "localhost": "localhost, which a client must resolve and verify before it connects",
    "loopback": "a loopback address",
    "address": "an address that is not loopback",
    "name": "a DNS name",
}


def _refuse(line: str) -> NoReturn:
    typer.echo(printable(line))
    raise typer.Exit(1)


def endpoint(url: Annotated[str, typer.Argument(metavar="URL")]) -> None:
    """Say whether a client may send its token to this URL. It is never contacted."""
    from wiregate_ref.endpoint import check_endpoint
    from wiregate_ref.refusal import Refusal

    try:
        checked = check_endpoint(url)
    except Refusal as refusal:
        _refuse(f"refused ({refusal.reason}): {refusal}")
    scheme = "wss" if checked.secure else "ws"
    typer.echo(f"accepted: {scheme}, port {checked.port}; the host is {HOST_KINDS[checked.kind]}")


def token_file(file: Annotated[str, typer.Argument(metavar="FILE")]) -> None:
    """Say whether a client can use this token file. The token is never printed."""
    from wiregate_ref.refusal import Refusal
    from wiregate_ref.token_file import read_token

    try:
        token = read_token(Path(file).absolute())
    except Refusal as refusal:
        # The argument is not repeated, in case it is the token itself.
        line = f"refused ({refusal.reason}): {refusal}"
        if refusal.reason != "invalid":
            raise CannotRun(f"token file {line}") from None
        _refuse(line)
    typer.echo(f"accepted: a token of {len(token):,} characters")


def message(
    schema: Annotated[str, typer.Argument(metavar="SCHEMA", help="A name such as `report`.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSON; - is standard input.")],
) -> None:
    """Check a JSON message against one of the spec's schemas.

    An adapter op's schemas are named OP.params and OP.ok, as in endpoint.check.ok.
    """
    from wiregate.engine.files import read_json
    from wiregate.engine.schemas import op_problem, schema_names, schema_problem
    from wiregate.engine.specfiles import op_areas

    messages = {name.lower(): name for name in schema_names()}
    op_parts = {
        f"{op}.{part}".lower(): (op, part) for op in op_areas() for part in ("params", "ok")
    }
    name = schema.lower().removesuffix(".json")
    if name not in messages and name not in op_parts:
        known = op_parts if "." in name else messages
        raise CannotRun(f"no schema is named '{schema}'; {suggest(name, known)}")
    value = read_json(file)
    try:
        if name in messages:
            problem = schema_problem(messages[name], value)
        else:
            problem = op_problem(*op_parts[name], value)
    except RecursionError:
        raise CannotRun(f"{file} is nested too deeply to check") from None
    if problem:
        _refuse(f"does not fit {name}: {clip(problem)}")
    typer.echo(f"fits {name}")


def register(app: typer.Typer) -> None:
    check = typer.Typer(
        help="Check one endpoint, token file or message.\n\n"
        "Exit status: 0 accepted, 1 refused, 2 could not check.",
        no_args_is_help=True,
        rich_markup_mode=None,
    )
    for command in (endpoint, token_file, message):
        check.command()(command)
    app.add_typer(check, name="check")
