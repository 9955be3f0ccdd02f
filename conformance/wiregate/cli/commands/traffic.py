"""The commands for real traffic."""

from pathlib import Path
from typing import Annotated, Any

import typer

from wiregate.engine.errors import CannotRun
from wiregate.engine.options import REPORTS, takes
from wiregate.engine.text import printable


def record(
    to: Annotated[str, typer.Option(metavar="URL", help="The server's scheme, host and port.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="F")] = Path("capture.har"),
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    tls: Annotated[
        bool | None,
        typer.Option(help="Serve https, under a throwaway CA. By default, if the server does."),
    ] = None,
    ca_file: Annotated[Path | None, typer.Option(metavar="F", help="Trust this PEM CA.")] = None,
    allow_remote: Annotated[
        bool, typer.Option("--allow-remote", help="Let --to leave loopback.")
    ] = False,
) -> None:
    """Stand between a real client and its server, and write their traffic as HAR.

    Each token and key is replaced by a stand-in, so that the file can be shared.
    """
    from wiregate.live.serve import serve_until_stopped
    from wiregate.tools.capture.record import origin_of, record

    origin = origin_of(to, allow_remote)
    if output.is_file() and output.stat().st_size:
        raise CannotRun(f"{output} exists; remove it, or name another file with --output")
    secure = origin.scheme == "https" if tls is None else tls
    serve_until_stopped(
        record(origin, output, port, secure, ca_file, lambda line: typer.echo(printable(line)))
    )


@takes(*REPORTS, "strict", "verbose", "config")
def audit(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="HAR: ours, or another tool's.")],
    profiles: Annotated[
        list[str] | None,
        typer.Option(
            "--profile", metavar="P", help="Judge this role. By default, each that shows."
        ),
    ] = None,
    keys_file: Annotated[
        Path | None, typer.Option(metavar="F", help="JSON: kid to key, to verify digests.")
    ] = None,
    **given: Any,
) -> None:
    """Look for broken rules in a capture of real traffic, under the binding in wiregate.toml.

    Exit status: 0 no fault seen, 1 a fault, 2 could not run.
    """
    from wiregate.engine.bindings import Bindings
    from wiregate.engine.catalogue import check_bindings
    from wiregate.engine.config import load_options
    from wiregate.engine.files import read_key_ring
    from wiregate.reports.stored import publish
    from wiregate.tools.capture.audit import audit_capture

    if file.resolve() in (given[kind].resolve() for kind in REPORTS if given[kind]):
        raise CannotRun(f"a report would overwrite {file}")
    options = load_options({"config": given["config"], "strict": given["strict"]})
    check_bindings(bindings := Bindings(options.binding))
    keys = read_key_ring(keys_file) if keys_file else {}
    report = audit_capture(file, profiles or [], bindings, keys, options.strict)
    raise typer.Exit(publish(report, given))


def learn(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A HAR, or an OpenAPI document.")],
) -> None:
    """Print the binding for the wire in a capture or an OpenAPI document.

    Add it to wiregate.toml. Each guess, and all that could not be told, is marked CHECK.
    """
    from wiregate.tools.learning.command import learn_from

    typer.echo("\n".join(learn_from(file)))


def register(app: typer.Typer) -> None:
    for command in (record, audit, learn):
        app.command()(command)
