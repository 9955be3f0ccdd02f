"""`run` and `replay`."""

from pathlib import Path
from typing import Annotated

import typer

from wiregate.engine import options as o


def run(
    reference: o.Reference = None,
    adapter: o.AdapterCommand = None,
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
    seed: o.Seed = None,
    effort: o.Effort = None,
    timeout: o.Timeout = None,
    jobs: o.Jobs = None,
    overlap: o.Overlap = None,
    process_per_case: o.ProcessPerCase = None,
    fail_fast: o.FailFast = None,
    last_failed: o.LastFailed = None,
    shard: o.ShardOf = None,
    strict: o.StrictMode = None,
    baseline: o.BaselineFile = None,
    regressions: o.Regressions = None,
    replays: o.Replays = None,
    json: o.JsonFile = None,
    junit: o.JunitFile = None,
    html: o.HtmlFile = None,
    verbose: o.Verbose = None,
    brief: o.Brief = None,
    config: o.ConfigFile = None,
) -> None:
    """Check an implementation against the spec.

    With no suite or profile, it runs every suite that the adapter's ops allow.
    """
    given = dict(locals())
    from wiregate.cli.session import run_session

    raise typer.Exit(run_session(given))


def replay(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Saved by `run` or `fuzz`.")],
    reference: o.Reference = None,
    adapter: o.AdapterCommand = None,
    filter: o.FilterCommand = None,
    trim_newline: o.TrimNewline = None,
    url: o.Url = None,
    start: o.Start = None,
    token_file: o.TokenFile = None,
    ca_file: o.CaFile = None,
    allow_remote: o.AllowRemote = None,
    timeout: o.Timeout = None,
    overlap: o.Overlap = None,
    process_per_case: o.ProcessPerCase = None,
    strict: o.StrictMode = None,
    json: o.JsonFile = None,
    verbose: o.Verbose = None,
    config: o.ConfigFile = None,
) -> None:
    """Run one saved input or schedule again."""
    given = dict(locals())
    from wiregate.cli.session import replay_session

    raise typer.Exit(replay_session(given.pop("file"), given))


def adapter() -> None:
    """Be the reference's adapter, on standard input and output."""
    from wiregate.engine.reference import main

    main()


def register(app: typer.Typer) -> None:
    for command in (run, replay, adapter):
        app.command()(command)
