"""`baseline`: waive what a report shows to be failing."""

from datetime import date, datetime
from pathlib import Path
from typing import Annotated

import typer

from wiregate.engine.errors import CannotRun


def baseline(
    report: Annotated[Path, typer.Argument(metavar="REPORT", help="From `run --json`.")],
    reason: Annotated[str, typer.Option(help="Why the new entries are waived.")],
    expires: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Their last day.")
    ] = None,
    output: Annotated[Path, typer.Option(metavar="F")] = Path("wiregate-baseline.toml"),
) -> None:
    """Write a baseline that waives a report's failures.

    Entries already in the file keep their reasons; those whose cases pass now are removed.
    """
    from wiregate.engine.baseline import Baseline, Waiver, load_baseline, save_baseline, waivable
    from wiregate.engine.files import validate
    from wiregate.reports.stored import load_report

    last_day = expires.date() if expires else None
    if last_day and last_day < date.today():
        raise CannotRun(f"--expires {last_day} is in the past")
    run = load_report(report)
    if run.verdict == "could not run":
        raise CannotRun(f"{report} is of a run that did not finish; there is nothing to waive")
    earlier = load_baseline(output).waive if output.exists() else []
    waivers = {waiver.case: waiver for waiver in earlier}
    for result in run.results:
        known = waivers.get(result.case)
        if result.status == "pass":
            waivers.pop(result.case, None)
        elif known and (result.status == "waived" or not known.mismatch(result)):
            known.rule = known.rule or result.broken
        elif known and result.not_covered:
            continue
        elif result.blocks(run.strict) and waivable(result):
            entry = {"case": result.case, "status": result.status, "rule": result.broken}
            terms = {"reason": reason, "expires": last_day}
            waivers[result.case] = validate(Waiver, entry | terms, "the options")
        else:
            waivers.pop(result.case, None)
    save_baseline(output, Baseline(format=1, waive=list(waivers.values())))
    typer.echo(f"{output} waives {len(waivers)} cases. Use it with: --baseline {output}")


def register(app: typer.Typer) -> None:
    app.command()(baseline)
