"""`fuzz` and `merge`."""

from pathlib import Path
from typing import Annotated

import typer

from wiregate.engine import options as o


def fuzz(
    reference: o.Reference = None,
    adapters: Annotated[
        list[str] | None,
        typer.Option("--adapter", metavar="CMD", help="Give it twice to compare two, as well."),
    ] = None,
    filter: o.FilterCommand = None,
    trim_newline: o.TrimNewline = None,
    url: o.Url = None,
    start: o.Start = None,
    token_file: o.TokenFile = None,
    ca_file: o.CaFile = None,
    allow_remote: o.AllowRemote = None,
    profiles: o.Profiles = None,
    suites: o.Suites = None,
    cases: o.Cases = None,
    rules: o.Rules = None,
    duration: Annotated[float, typer.Option(metavar="SECONDS", help="How long to go on.")] = 60,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Start this seed's inputs; else resume.")
    ] = None,
    corpus: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep findings here (.wiregate/corpus).")
    ] = None,
    timeout: o.Timeout = None,
    jobs: o.Jobs = None,
    process_per_case: o.ProcessPerCase = None,
    strict: o.StrictMode = None,
    baseline: o.BaselineFile = None,
    json: o.JsonFile = None,
    junit: o.JunitFile = None,
    html: o.HtmlFile = None,
    verbose: o.Verbose = None,
    config: o.ConfigFile = None,
) -> None:
    """Search for faults with generated inputs and schedules, for a set time."""
    given = dict(locals())
    from wiregate.cli.fuzzing import fuzz_session

    raise typer.Exit(fuzz_session(given))


def merge(
    reports: Annotated[list[Path], typer.Argument(metavar="REPORT...", help="One per shard.")],
    json: o.JsonFile = None,
    junit: o.JunitFile = None,
    html: o.HtmlFile = None,
    verbose: o.Verbose = None,
) -> None:
    """Join the JSON reports of `run --shard` into one verdict. A missing shard fails it."""
    from wiregate.engine.config import Config
    from wiregate.engine.shards import merge_shards
    from wiregate.reports.stored import load_believable_report, write_reports
    from wiregate.reports.terminal import print_report

    merged = merge_shards({str(path): load_believable_report(path) for path in reports})
    try:
        write_reports(merged, Config.model_validate({"json": json, "junit": junit, "html": html}))
    finally:
        print_report(merged, bool(verbose))
    raise typer.Exit(merged.exit_status)


def register(app: typer.Typer) -> None:
    app.command()(fuzz)
    app.command()(merge)
