"""What `wiregate learn` does with its file."""

import re
from importlib import import_module
from pathlib import Path

from wiregate.engine.errors import CannotRun
from wiregate.engine.files import read_json, read_start, read_text
from wiregate.engine.wiring import wirings
from wiregate.tools.capture.har import read_har
from wiregate.tools.learning.learner import learn
from wiregate.tools.learning.openapi import from_openapi
from wiregate.tools.learning.samples import Sample, from_traffic

_OPENAPI = re.compile(
    rb"""(?m)^["']?(openapi|swagger|paths)["']? *:|"(openapi|swagger|paths)"\s*:"""
)


def _yaml(path: Path) -> object:
    try:
        yaml = import_module("yaml")
    except ImportError:
        raise ValueError("reading YAML needs PyYAML; install it, or give the JSON form") from None
    try:
        return yaml.safe_load(read_text(path))
    except (yaml.YAMLError, RecursionError):
        raise ValueError("it is not valid YAML") from None


def _samples(path: Path) -> list[Sample]:
    start = read_start(path, 1024 * 1024).removeprefix(b"\xef\xbb\xbf").lstrip()
    if re.match(rb'\{\s*"log"', start) or not _OPENAPI.search(start):
        return from_traffic(read_har(path))
    try:
        return from_openapi(read_json(path) if start.startswith(b"{") else _yaml(path))
    except ValueError as error:
        raise CannotRun(f"cannot learn from {path}: {error}") from None


def learn_from(path: Path) -> list[str]:
    """The lines for wiregate.toml."""
    samples = _samples(path)
    drafts = [(learn(samples, wiring, wiring.model()), wiring.table) for wiring in wirings()]
    draft, table = max(drafts, key=lambda pair: pair[0].recognised)
    if not draft.recognised:
        raise CannotRun(
            f"nothing in {path} looks like a call of {' or '.join(t for _, t in drafts)}"
        )
    same = [f"# No [binding.{table}] is needed for what was seen."] * (not draft.lines)
    return same + draft.text(table)
