"""`serve relay`."""

from typing import Annotated

import typer

from wiregate.areas.pairing.serve.faults import FAULTS
from wiregate.engine.errors import CannotRun
from wiregate.engine.options import ConfigFile
from wiregate.engine.text import printable
from wiregate.live.serve import FaultName, Port, serve_until_stopped


def serve(
    owner: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An owner, who gets a sign-in link (default: alice)."),
    ] = None,
    port: Port = 0,
    lifetime: Annotated[int, typer.Option(min=1, max=86_400, help="A pairing's, in s.")] = 600,
    interval: Annotated[int, typer.Option(min=1, max=3600, help="Between claims, in s.")] = 5,
    fault: FaultName = None,
    config: ConfigFile = None,
) -> None:
    """A pairing relay, with its approval page. It follows [binding.pairing] in wiregate.toml."""
    from wiregate.areas.pairing.serve.server import run_relay
    from wiregate.engine.bindings import Bindings
    from wiregate.engine.config import load_options
    from wiregate_ref.pairing.binding import Binding
    from wiregate_ref.pairing.ledger import Terms

    faulty = None if fault is None else FAULTS.get(fault)
    owners = owner or ["alice"]
    if not all(name.strip() and name.isprintable() for name in owners):
        raise CannotRun("--owner needs a name of printable characters")
    if interval >= lifetime:
        raise CannotRun("--interval must be shorter than --lifetime, or no claim comes in time")
    binding = Bindings(load_options({"config": config}).binding).get("pairing", Binding)
    terms = Terms(lifetime, interval, binding.guess_limit)

    def announce(url: str, links: dict[str, str]) -> None:
        typer.echo(f"listening on {url}")
        for name, link in links.items():
            typer.echo(f"sign in as {printable(name)}: {link}")
        if fault:
            typer.echo(f"fault {fault}: it {FAULTS.about()[fault]}")

    serve_until_stopped(run_relay(owners, binding, terms, port, faulty, announce))
