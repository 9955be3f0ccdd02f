"""What has to be done with the raw arguments, since a typo ends their parsing at once."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from wiregate.engine.errors import CannotRun
from wiregate.engine.options import REPORTS

_REPORT_LINE = re.compile(rf"(?m)^[ \t]*(?:{'|'.join(REPORTS)})[ \t]*=.*$")
_OUR_REPORT = re.compile(rb'"verdict"|<testsuites|(?i:<!doctype html)')
# The last would win, and what the first one names would go untested.
_ONLY_ONCE = (
    *("adapter", "filter", "url", "token-file", "ca-file"),
    *("baseline", "regressions", "config", "shard"),
)


def _values(arguments: Sequence[str], option: str) -> Iterator[str]:
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if word == f"--{option}":
            yield following
        elif word.startswith(f"--{option}="):
            yield word.partition("=")[2]


def refuse_repeats(command: str, arguments: Sequence[str]) -> None:
    for option in _ONLY_ONCE:
        if len([*_values(arguments, option)]) > 1 and (command, option) != ("fuzz", "adapter"):
            raise CannotRun(f"give --{option} only once: one run has one")


def _reports_in_config(arguments: Sequence[str]) -> Iterator[Path]:
    """Line by line, so that they are found in a file that has a mistake elsewhere."""
    config = Path([*_values(arguments, "config"), "wiregate.toml"][0])
    with suppress(OSError, ValueError):
        text = config.read_text("utf-8-sig", "replace") if config.is_file() else ""
        for line in _REPORT_LINE.findall(text.partition("\n[")[0]):
            with suppress(ValueError, TypeError):
                ((kind, name),) = tomllib.loads(line).items()
                if not any(_values(arguments, kind)):
                    yield config.parent / name


def remove_old_reports(command: str, arguments: Sequence[str]) -> None:
    """However this command ends, an earlier verdict must not be taken for its own."""
    names = [name for kind in REPORTS for name in _values(arguments, kind)]
    paths = [Path(name) for name in names]
    if command not in ("merge", "report", "replay", "audit"):
        paths += _reports_in_config(arguments)
    inputs = [word for word in arguments if arguments.count(word) > names.count(word)]
    for path in paths:
        with suppress(OSError, ValueError):
            is_input = any(Path(word).resolve() == path.resolve() for word in inputs)
            if path.is_file() and not is_input and not str(path).startswith("/dev/"):
                with path.open("rb") as file:
                    ours = _OUR_REPORT.search(file.read(4096))
                if ours:
                    _remove(path.resolve())


def _remove(path: Path) -> None:
    try:
        path.unlink()
    except OSError:  # Its folder is read-only.
        path.write_bytes(b"")
