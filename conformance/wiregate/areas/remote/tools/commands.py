"""`probe`: the reference client as a diagnosis."""

import json
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wiregate.engine.errors import CannotRun
from wiregate.engine.text import printable

if TYPE_CHECKING:
    from wiregate.areas.remote.tools.probe import Diagnosis


def _read_ca(path: Path) -> str:
    import ssl

    from wiregate.engine.files import read_text

    pem = read_text(path)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (OSError, ValueError, TypeError):
        raise CannotRun(f"{path} does not hold a CA certificate in PEM") from None
    return pem


def _show(diagnosis: "Diagnosis") -> None:
    for stage in diagnosis.stages.values():
        took = "" if stage.milliseconds is None else f"{stage.milliseconds:,.1f} ms"
        line = f"{stage.name:<11}{stage.outcome:<8}{took:>11}  {printable(stage.detail)}"
        typer.echo(line.rstrip())
    if diagnosis.failure is None:
        return typer.echo("\nREADY")
    for line in diagnosis.log:
        typer.echo(f"log        {printable(line)}")
    cause = textwrap.fill(f"Likely cause: {diagnosis.cause}", 96)
    return typer.echo(f"\nFAILED ({diagnosis.failure})\n{cause}")


def probe(
    url: Annotated[str, typer.Argument(metavar="URL", help="The app server's ws or wss URL.")],
    token_file: Annotated[Path, typer.Option(metavar="F", help="The file with its token.")],
    ca_file: Annotated[Path | None, typer.Option(metavar="F", help="Trust this PEM CA.")] = None,
    allow_remote: Annotated[
        bool, typer.Option("--allow-remote", help="Let the URL leave loopback.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the diagnosis as JSON.")] = False,
) -> None:
    """Connect to a Codex app server, and say which stage fails and why.

    It sends initialize, account/read and the two health requests. Exit status: 0 ready, 1 not.
    """
    from wiregate.areas.remote.tools.probe import Attempt, endpoint_of
    from wiregate.engine.interrupts import run_until_interrupted

    endpoint = endpoint_of(url)
    if endpoint and endpoint.kind in ("name", "address") and not allow_remote:
        raise CannotRun(
            f"{endpoint.host} is not loopback; to send it the token, add --allow-remote"
        )
    attempt = Attempt(url, token_file.absolute(), _read_ca(ca_file) if ca_file else None)
    if run_until_interrupted(attempt.run()):
        raise CannotRun("interrupted")
    if as_json:
        typer.echo(json.dumps(asdict(attempt.diagnosis), indent=1))
    else:
        _show(attempt.diagnosis)
    raise typer.Exit(1 if attempt.diagnosis.failure else 0)


def register(app: typer.Typer) -> None:
    app.command()(probe)
