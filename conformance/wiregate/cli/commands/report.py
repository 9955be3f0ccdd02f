"""`report`: show stored reports again, alone or side by side."""

from pathlib import Path
from typing import Annotated

import typer

from wiregate.engine import options as o
from wiregate.engine.errors import CannotRun


def report(
    files: Annotated[list[Path], typer.Argument(metavar="REPORT...", help="From `run --json`.")],
    html: o.HtmlFile = None,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown, for a job summary.")
    ] = False,
    annotations: Annotated[
        bool, typer.Option("--annotations", help="Print GitHub's workflow commands.")
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Show every bad case; side by side, every rule.")
    ] = False,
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
    if html and html.resolve() in map(Path.resolve, files):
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


def register(app: typer.Typer) -> None:
    app.command()(report)
