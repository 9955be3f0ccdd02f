"""The commands that read the JSON reports of earlier runs."""

from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from wiregate.engine.errors import CannotRun
from wiregate.engine.options import REPORTS, takes


@takes("html")
def report(
    files: Annotated[list[Path], typer.Argument(metavar="REPORT...", help="From `run --json`.")],
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown, for a job summary.")
    ] = False,
    annotations: Annotated[
        bool, typer.Option("--annotations", help="Print GitHub's workflow commands.")
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Show every bad case; side by side, every rule.")
    ] = False,
    **given: Any,
) -> None:
    """Show a report again, or several side by side.

    It is not a gate: it exits 0 whatever their verdicts.
    """
    from wiregate.reports.annotations import to_annotations
    from wiregate.reports.markdown import to_markdown
    from wiregate.reports.side_by_side import print_side_by_side
    from wiregate.reports.stored import load_believable_report, write_html
    from wiregate.reports.terminal import print_report

    if markdown and annotations:
        raise CannotRun("give only one of --markdown and --annotations")
    if (html := given["html"]) and html.resolve() in map(Path.resolve, files):
        raise CannotRun(f"--html {html} would overwrite a report that was given")
    reports = [load_believable_report(path) for path in files]
    if html:
        write_html(reports, html)
    if markdown or annotations:
        text = to_markdown(reports) if markdown else "".join(map(to_annotations, reports))
        typer.echo(text.encode(), nl=False)  # UTF-8, whatever the console's code page.
    elif len(reports) == 1:
        print_report(reports[0], verbose)
    else:
        print_side_by_side(reports, verbose)


@takes(*REPORTS, "verbose")
def merge(
    reports: Annotated[list[Path], typer.Argument(metavar="REPORT...", help="One per shard.")],
    **given: Any,
) -> None:
    """Join the JSON reports of `run --shard` into one verdict. A missing shard fails it."""
    from wiregate.engine.shards import merge_shards
    from wiregate.reports.stored import load_believable_report, publish

    merged = merge_shards({str(path): load_believable_report(path) for path in reports})
    raise typer.Exit(publish(merged, given))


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
    for command in (report, merge, baseline):
        app.command()(command)
