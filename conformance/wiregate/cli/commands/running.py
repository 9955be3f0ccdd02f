"""The commands that start an implementation, and the one that is the reference's adapter."""

from pathlib import Path
from typing import Annotated, Any

import typer

from wiregate.engine.errors import CannotRun
from wiregate.engine.options import EVERY, REPORTS, SELECTION, TARGET, takes
from wiregate.engine.text import count

_COLOURS = {"ok": "green", "note": "cyan", "todo": "yellow", "fix": "red"}


@takes(*EVERY)
def run(**given: Any) -> None:
    """Check an implementation against the spec.

    With no suite or profile, it runs every suite that the adapter's ops allow.
    """
    from wiregate.cli.session import run_session

    raise typer.Exit(run_session(given))


@takes(*TARGET, "overlap", "strict", "json", "verbose", "config")
def replay(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Saved by `run` or `fuzz`.")],
    **given: Any,
) -> None:
    """Run one saved input or schedule again."""
    from wiregate.cli.session import replay_session

    raise typer.Exit(replay_session(file, given))


@takes(*TARGET, *SELECTION, *REPORTS, "jobs", "strict", "baseline", "verbose", "config")
def fuzz(
    adapter: Annotated[
        list[str] | None, typer.Option(metavar="CMD", help="Give it twice to compare two, as well.")
    ] = None,
    duration: Annotated[float, typer.Option(metavar="SECONDS", help="How long to go on.")] = 60,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Start this seed's inputs; else resume.")
    ] = None,
    corpus: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep findings here (.wiregate/corpus).")
    ] = None,
    **given: Any,
) -> None:
    """Search for faults with generated inputs and schedules, for a set time."""
    from wiregate.cli.fuzzing import FuzzSession

    if not 0 < duration < float("inf"):
        raise CannotRun("--duration must be a number of seconds above 0")
    if len(adapter or ()) > 2:
        raise CannotRun("give --adapter once, or twice to compare two")
    first, second, *_ = [*(adapter or []), None, None]
    given |= {"adapter": first, "seed": seed, "corpus": corpus}
    raise typer.Exit(FuzzSession(given, second, duration).run())


@takes("reference", "adapter", "profiles", "suites", "timeout", "config")
def doctor(**given: Any) -> None:
    """Check an adapter's plumbing, and say what to fix.

    It tries starting, flushing, framing, the ops' schemas and the clock, and exits 1 on a fault
    in those. Only `run` says whether the rules are kept.
    """
    from wiregate.engine.config import load_options
    from wiregate.engine.interrupts import run_until_interrupted
    from wiregate.tools.doctor.examination import examine_adapter

    kinds = []

    def show(kind: str, topic: str, text: str) -> None:
        kinds.append(kind)
        typer.echo(f"{typer.style(f'{kind:<5}', _COLOURS[kind], bold=True)} {topic:<9} {text}")

    if run_until_interrupted(examine_adapter(load_options(given), show)):
        raise CannotRun("interrupted")
    if faults := kinds.count("fix"):
        typer.echo(f"\n{count(faults, 'thing')} to fix.")
        raise typer.Exit(1)
    unfilled = " Cases that need what is marked todo are unsupported." * ("todo" in kinds)
    typer.echo(f"\nThe plumbing works.{unfilled} Next: wiregate run")


def adapter() -> None:
    """Be the reference's adapter, on standard input and output."""
    from wiregate.engine.reference import main

    main()


def register(app: typer.Typer) -> None:
    for command in (run, replay, fuzz, doctor, adapter):
        app.command()(command)
