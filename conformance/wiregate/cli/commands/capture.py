"""`record` and `audit`: real traffic."""

from pathlib import Path
from typing import Annotated

import typer

from wiregate.engine import options as o
from wiregate.engine.errors import CannotRun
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
    strict: o.StrictMode = None,
    json: o.JsonFile = None,
    junit: o.JunitFile = None,
    html: o.HtmlFile = None,
    verbose: o.Verbose = None,
    config: o.ConfigFile = None,
) -> None:
    """Look for broken rules in a capture of real traffic, under the binding in wiregate.toml.

    Exit status: 0 no fault seen, 1 a fault, 2 could not run.
    """
    from wiregate.engine.bindings import Bindings
    from wiregate.engine.catalogue import check_bindings
    from wiregate.engine.config import Config, load_options
    from wiregate.engine.files import read_key_ring
    from wiregate.reports.stored import write_reports
    from wiregate.reports.terminal import print_report
    from wiregate.tools.capture.audit import audit_capture

    if file.resolve() in (path.resolve() for path in (json, junit, html) if path):
        raise CannotRun(f"a report would overwrite {file}")
    options = load_options({"config": config, "strict": strict})
    check_bindings(bindings := Bindings(options.binding))
    keys = read_key_ring(keys_file) if keys_file else {}
    report = audit_capture(file, profiles or [], bindings, keys, options.strict)
    try:
        write_reports(report, Config.model_validate({"json": json, "junit": junit, "html": html}))
    finally:
        print_report(report, bool(verbose))
    raise typer.Exit(report.exit_status)


def register(app: typer.Typer) -> None:
    app.command()(record)
    app.command()(audit)
