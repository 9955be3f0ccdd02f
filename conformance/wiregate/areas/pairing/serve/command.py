"""`serve relay`."""

from typing import Annotated

import typer

from wiregate.areas.pairing.serve.faults import FAULTS
from wiregate.engine.errors import CannotRun
from wiregate.engine.options import ConfigFile
from wiregate.engine.text import printable


def serve(
    owner: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An owner, who gets a sign-in link (default: alice)."),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    lifetime: Annotated[int, typer.Option(min=1, max=86_400, help="A pairing's, in s.")] = 600,
    interval: Annotated[int, typer.Option(min=1, max=3600, help="Between claims, in s.")] = 5,
    fault: Annotated[str | None, typer.Option(metavar="NAME", help="One of those below.")] = None,
    config: ConfigFile = None,
) -> None:
    """A pairing relay, with its approval page. It follows [binding.pairing] in wiregate.toml."""
    from wiregate.areas.pairing.serve.server import run_relay
    from wiregate.engine.bindings import Bindings
    from wiregate.engine.config import load_options
    from wiregate.live.serve import serve_until_stopped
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
        lines = [f"listening on {url}"]
        lines += [f"sign in as {printable(name)}: {link}" for name, link in links.items()]
        typer.echo(
            "\n".join(lines + ([f"fault {fault}: it {FAULTS.about()[fault]}"] if fault else []))
        )

    serve_until_stopped(run_relay(owners, binding, terms, port, faulty, announce))
