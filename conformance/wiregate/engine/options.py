"""Options that several commands share. None means that `wiregate.toml` decides."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option


def _option(name: str, metavar: str | None, text: str) -> Any:
    return Option(name, metavar=metavar, help=text, show_default=False)


Reference = Annotated[bool | None, _option("--reference", None, "Test wiregate's own reference.")]
AdapterCommand = Annotated[str | None, _option("--adapter", "CMD", "Test through this adapter.")]
FilterCommand = Annotated[
    str | None, _option("--filter", "CMD", "Test a stdin-to-stdout canonicalizer.")
]
TrimNewline = Annotated[
    bool | None, _option("--trim-newline", None, "Ignore one newline after a filter's output.")
]
Url = Annotated[str | None, _option("--url", "URL", "Test the server at this URL.")]
Start = Annotated[
    str | None, _option("--start", "CMD", "Start the server, on {port}, and stop it afterwards.")
]
TokenFile = Annotated[Path | None, _option("--token-file", "F", "The token for --url.")]
CaFile = Annotated[Path | None, _option("--ca-file", "F", "Trust this PEM CA for --url.")]
AllowRemote = Annotated[bool | None, _option("--allow-remote", None, "Let --url leave loopback.")]
Profiles = Annotated[list[str] | None, _option("--profile", "P", "Run a role's suites.")]
Suites = Annotated[list[str] | None, _option("--suite", "S", "Run this suite.")]
Cases = Annotated[list[str] | None, _option("--case", "GLOB", "Run only the matching cases.")]
Rules = Annotated[list[str] | None, _option("--rule", "GLOB", "Run only these rules' cases.")]
Seed = Annotated[int | None, _option("--seed", "N", "Seed for generated cases (default 0).")]
Effort = Annotated[float | None, _option("--effort", "X", "Generate X times as many inputs.")]
Timeout = Annotated[float | None, _option("--timeout", "SECONDS", "For one reply (default 5).")]
Jobs = Annotated[int | None, _option("--jobs", "N", "Work in N processes, each with an adapter.")]
Overlap = Annotated[
    int | None, _option("--overlap", "N", "Run N live cases at once (default: what fits).")
]
ProcessPerCase = Annotated[
    bool | None, _option("--process-per-case", None, "Start the adapter anew for each live case.")
]
FailFast = Annotated[bool | None, _option("--fail-fast", None, "Stop at the first mistake.")]
LastFailed = Annotated[
    bool | None, _option("--last-failed", None, "Run only what failed here last time.")
]
ShardOf = Annotated[str | None, _option("--shard", "I/N", "Run part I of N; see `merge`.")]
StrictMode = Annotated[bool | None, _option("--strict", None, "Fail on a broken SHOULD too.")]
BaselineFile = Annotated[Path | None, _option("--baseline", "F", "Waive the cases listed here.")]
Regressions = Annotated[
    Path | None, _option("--regressions", "DIR", "Also run the replay files in this folder.")
]
Replays = Annotated[
    Path | None, _option("--replays", "DIR", "Save replay files here (default .wiregate/replays).")
]
JsonFile = Annotated[Path | None, _option("--json", "F", "Write the report as JSON.")]
JunitFile = Annotated[Path | None, _option("--junit", "F", "Write it as JUnit XML.")]
HtmlFile = Annotated[Path | None, _option("--html", "F", "Write it as one HTML page.")]
Verbose = Annotated[bool | None, _option("--verbose", None, "Show every bad case in full.")]
Brief = Annotated[bool | None, _option("--brief", None, "Show only the clearest failure.")]
ConfigFile = Annotated[Path | None, _option("--config", "F", "In place of ./wiregate.toml.")]
