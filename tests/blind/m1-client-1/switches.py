"""The one switch that this process runs with."""

import sys
import tomllib
from pathlib import Path

_LISTS = tomllib.loads(Path(__file__).with_name("subject.toml").read_text())
_KNOWN = {"none", *_LISTS["mistakes"], *_LISTS["variants"]}
CHOSEN = sys.argv[-1]
if CHOSEN not in _KNOWN:
    raise SystemExit(f"unknown switch: {CHOSEN}")


def on(name):
    assert name in _KNOWN, name
    return name == CHOSEN
