"""`doctor`: find what is wrong with an adapter's plumbing."""

import typer

from wiregate.engine import options as o
from wiregate.engine.errors import CannotRun
from wiregate.engine.text import count

_COLOURS = {"ok": "green", "note": "cyan", "todo": "yellow", "fix": "red"}


def doctor(
    reference: o.Reference = None,
    adapter: o.AdapterCommand = None,
    profiles: o.Profiles = None,
    suites: o.Suites = None,
    timeout: o.Timeout = None,
    config: o.ConfigFile = None,
) -> None:
    """Check an adapter's plumbing, and say what to fix.

    It tries starting, flushing, framing, the ops' schemas and the clock, and exits 1 on a fault
    in those. Only `run` says whether the rules are kept.
    """
    given = dict(locals())
    from wiregate.engine.config import load_options
    from wiregate.engine.interrupts import run_until_interrupted
    from wiregate.tools.doctor.examination import examine_adapter
    from wiregate.tools.doctor.remark import Remark

    kinds = []

    def show(remark: Remark) -> None:
        kinds.append(remark.kind)
        kind = typer.style(f"{remark.kind:<5}", _COLOURS[remark.kind], bold=True)
        typer.echo(f"{kind} {remark.topic:<9} {remark.text}")

    if run_until_interrupted(examine_adapter(load_options(given), show)):
        raise CannotRun("interrupted")
    if faults := kinds.count("fix"):
        typer.echo(f"\n{count(faults, 'thing')} to fix.")
        raise typer.Exit(1)
    unfilled = " Cases that need what is marked todo are unsupported." * ("todo" in kinds)
    typer.echo(f"\nThe plumbing works.{unfilled} Next: wiregate run")


def register(app: typer.Typer) -> None:
    app.command()(doctor)
