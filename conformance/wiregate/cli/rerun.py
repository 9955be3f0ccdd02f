"""The command that a report gives for running one case again."""

import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any

from wiregate.engine.commands import shown_command, shown_url
from wiregate.engine.config import Options
from wiregate.engine.errors import CannotRun
from wiregate.engine.replay import save_replay
from wiregate.engine.results import Result
from wiregate.engine.text import printable

# What `wiregate.toml` says needs no repeating.
_REPEATED = (
    *("reference", "adapter", "filter", "trim_newline", "url", "token_file", "ca_file"),
    *("allow_remote", "timeout", "overlap", "process_per_case", "strict", "config"),
)
_SHOWN: dict[str, Callable[[Any], str]] = {
    "adapter": shown_command,
    "filter": shown_command,
    "url": shown_url,
}


def _join(words: Sequence[str]) -> str:
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def add_replay_command(result: Result, given: dict[str, Any], options: Options) -> None:
    """Saves a replay file if the case's input was generated."""
    if result.status == "pass" or not result.ran:
        return
    words = ["run", "--case", result.case]
    if result.generated is not None:
        try:
            words = ["replay", str(save_replay(options.replays, result))]
        except CannotRun:  # A read-only checkout must not cost the verdict.
            words += ["--seed", str(options.seed), "--effort", f"{options.effort:g}"]
    elif "@" in result.case and options.regressions:
        words += ["--regressions", str(options.regressions)]
    for name in _REPEATED:
        if value := given.get(name):
            flag = f"--{name.replace('_', '-')}"
            words += [flag] if value is True else [flag, _SHOWN.get(name, str)(value)]
    result.replay = printable(_join(["wiregate", *words]))
