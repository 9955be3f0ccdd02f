"""Options that several commands share. None means that `wiregate.toml` decides."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

Callback = Callable[..., None]

# Each has a type, a word for its value, and its help. One that may be repeated is a plural here.
_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "reference": (bool, "", "Test wiregate's own reference."),
    "adapter": (str, "CMD", "Test through this adapter."),
    "filter": (str, "CMD", "Test a stdin-to-stdout canonicalizer."),
    "trim_newline": (bool, "", "Ignore one newline after a filter's output."),
    "url": (str, "URL", "Test the server at this URL."),
    "start": (str, "CMD", "Start the server, on {port}, and stop it afterwards."),
    "token_file": (Path, "F", "The token for --url."),
    "ca_file": (Path, "F", "Trust this PEM CA for --url."),
    "allow_remote": (bool, "", "Let --url leave loopback."),
    "profiles": (list[str], "P", "Run a role's suites."),
    "suites": (list[str], "S", "Run this suite."),
    "cases": (list[str], "GLOB", "Run only the matching cases."),
    "rules": (list[str], "GLOB", "Run only these rules' cases."),
    "seed": (int, "N", "Seed for generated cases (default 0)."),
    "effort": (float, "X", "Generate X times as many inputs."),
    "timeout": (float, "SECONDS", "For one reply (default 5)."),
    "jobs": (int, "N", "Work in N processes, each with an adapter."),
    "overlap": (int, "N", "Run N live cases at once (default: what fits)."),
    "process_per_case": (bool, "", "Start the adapter anew for each live case."),
    "fail_fast": (bool, "", "Stop at the first mistake."),
    "last_failed": (bool, "", "Run only what failed here last time."),
    "shard": (str, "I/N", "Run part I of N; see `merge`."),
    "strict": (bool, "", "Fail on a broken SHOULD too."),
    "baseline": (Path, "F", "Waive the cases listed here."),
    "regressions": (Path, "DIR", "Also run the replay files in this folder."),
    "replays": (Path, "DIR", "Save replay files here (default .wiregate/replays)."),
    "json": (Path, "F", "Write the report as JSON."),
    "junit": (Path, "F", "Write it as JUnit XML."),
    "html": (Path, "F", "Write it as one HTML page."),
    "verbose": (bool, "", "Show every bad case in full."),
    "brief": (bool, "", "Show only the clearest failure."),
    "config": (Path, "F", "In place of ./wiregate.toml."),
}
EVERY = tuple(_OPTIONS)
TARGET = (
    *("reference", "adapter", "filter", "trim_newline", "url", "start", "token_file", "ca_file"),
    *("allow_remote", "timeout", "process_per_case"),
)
SELECTION = ("profiles", "suites", "cases", "rules")
REPORTS = ("json", "junit", "html")


def flag(name: str) -> str:
    return "--" + (name.removesuffix("s") if name in SELECTION else name).replace("_", "-")


def _option(name: str) -> Any:
    _, word, text = _OPTIONS[name]
    return Option(flag(name), metavar=word or None, help=text, show_default=False)


def _parameter(name: str) -> Parameter:
    annotation = Annotated[_OPTIONS[name][0] | None, _option(name)]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def takes(*names: str) -> Callable[[Callback], Callback]:
    """Give a command these options too, in its `**given`, unless it declares one itself."""

    def add(command: Callback) -> Callback:
        *own, _given = signature(command).parameters.values()
        shared = [
            _parameter(n) for n in _OPTIONS if n in names and n not in command.__annotations__
        ]
        vars(command)["__signature__"] = Signature([*own, *shared])
        command.__annotations__ |= {each.name: each.annotation for each in shared}
        return command

    return add


ConfigFile = Annotated[Path | None, _option("config")]
