"""This checkout beside the released version."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import tomli_w

from tests.support.cli import WIREGATE
from tests.support.release import RELEASE, released_environment

ROUNDS = 3


def _run(folder, *options, env=os.environ):
    started = time.perf_counter()
    command = [*WIREGATE, "run", "--reference", "--json", "r.json", *options]
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
    return time.perf_counter() - started


def measure():
    released, same, whole = released_environment(), [], []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(ROUNDS):
            before = _run(folder, env=released)
            cases = [r["case"] for r in json.loads(Path(folder, "r.json").read_bytes())["results"]]
            Path(folder, "same.toml").write_text(tomli_w.dumps({"cases": cases}))
            same.append(before / _run(folder, "--config", "same.toml"))
            whole.append(before / _run(folder))
    yield f"the reference: times as fast as at {RELEASE}, on its cases", statistics.median(same), 2
    yield "the same, with all of today's cases", statistics.median(whole), 0.8
