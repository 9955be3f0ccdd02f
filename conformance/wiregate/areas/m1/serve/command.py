"""`serve m1`."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from wiregate.engine.errors import CannotRun
from wiregate.engine.options import ConfigFile
from wiregate.engine.text import printable
from wiregate.live.serve import Port, serve_until_stopped
from wiregate_ref.loopback import is_loopback_host


def _usable_issuer(issuer: str) -> bool:
    try:
        url = urlsplit(issuer)
        local = url.scheme == "http" and is_loopback_host(url.hostname or "")
        return bool(url.hostname) and url.port != 0 and (local or url.scheme == "https")
    except ValueError:
        return False


def serve(
    port: Port = 0,
    folder: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to write ca.pem, which clients must trust.")
    ] = Path(".wiregate/m1"),
    issuer: Annotated[
        str | None, typer.Option(metavar="URL", help="Trust this realm, not the built-in one.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """m1-agents and a Keycloak-shaped realm, over TLS, with the bindings of wiregate.toml.

    Type commands to propose, approve, deny, rotate or inject a fault; `help` lists them.
    """
    from wiregate.areas.m1.serve.server import run_m1
    from wiregate.engine.bindings import Bindings
    from wiregate.engine.catalogue import check_bindings
    from wiregate.engine.config import load_options

    if issuer is not None and not _usable_issuer(issuer):
        raise CannotRun("--issuer must be an https URL, or an http URL on loopback")
    bindings = Bindings(load_options({"config": config}).binding)
    check_bindings(bindings)
    serve_until_stopped(
        run_m1(port, folder.absolute(), issuer, bindings, lambda line: typer.echo(printable(line)))
    )
