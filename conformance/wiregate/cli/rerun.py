"""The command that a report gives for running one case again."""

import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from wiregate.engine.commands import shown_command, shown_url
from wiregate.engine.config import Options
from wiregate.engine.errors import CannotRun
from wiregate.engine.options import TARGET, flag
from wiregate.engine.replay import inline_replay, save_replay
from wiregate.engine.results import Result
from wiregate.engine.text import printable

HANDY_INPUT = 700
MAX_COMMAND = 7000  # cmd.exe takes 8,191 characters.
# What `wiregate.toml` says needs no repeating.
_REPEATED = (*TARGET, "overlap", "strict", "config")
_SHOWN: dict[str, Callable[[Any], str]] = {
    "adapter": shown_command,
    "filter": shown_command,
    "start": shown_command,
    "url": shown_url,
    "timeout": "{:g}".format,
}


def _join(words: Sequence[str]) -> str:
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _selecting(result: Result, options: Options) -> list[str]:
    """It names no file of this run's, which would stay on the machine that ran it."""
    # The suite is named too, since that replaces the selection in wiregate.toml.
    by_id = ["run", "--case", result.case.partition("@")[0], "--suite", result.suite]
    if result.generated is None:
        return by_id
    saved = None
    with suppress(CannotRun):  # A read-only checkout must not cost the verdict.
        saved = None if "@" in result.case else save_replay(options.replays, result)
    inline, from_a_campaign = inline_replay(result), options.replays == options.corpus
    if len(inline) <= (MAX_COMMAND if from_a_campaign or "@" in result.case else HANDY_INPUT):
        return ["replay", inline]
    if "@" in result.case:
        return [*by_id, "--regressions", str(options.regressions or options.corpus)]
    if from_a_campaign and saved:
        return ["replay", str(saved)]
    return [*by_id, "--effort", f"{options.effort:g}"]


def add_replay_command(result: Result, given: dict[str, Any], options: Options) -> None:
    """Saves a replay file if the case's input was generated."""
    if result.status == "pass" or not result.ran:
        return
    words = _selecting(result, options)
    if options.seed and words[0] == "run":
        words += ["--seed", str(options.seed)]
    for name in _REPEATED:
        if value := given.get(name):
            words += [flag(name)] if value is True else [flag(name), _SHOWN.get(name, str)(value)]
    result.replay = printable(_join(["wiregate", *words]))
