"""The runner's own costs."""

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

from tests.benchmarks.timing import seconds, speed_ratio
from tests.m1.test_other_designs import DESIGNS
from tests.mutants.mutant import mutant
from tests.support.cli import ROOT, WIREGATE, command_line
from tests.support.node import typescript_example
from wiregate.engine.catalogue import find_suite
from wiregate.engine.config import Options
from wiregate.engine.connect import make_context
from wiregate.engine.link import input_size
from wiregate.engine.runner import run_cases
from wiregate.engine.vectors import expand, load_vectors
from wiregate.live.scene import Scene

ECHO = """require("readline").createInterface({input: process.stdin})
  .on("line", (line) => process.stdout.write(JSON.stringify(JSON.parse(line)) + "\\n"))"""
TIMING_SUITES = ("remote-retry", "remote-watchdog")
SCHEMATHESIS = "schemathesis==4.32.5"


def run(*command):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


async def timed(cases, context):
    results, started = [], time.perf_counter()
    await run_cases(cases, context, results.append)
    assert {result.status for result in results} == {"pass"}
    return time.perf_counter() - started


def adapter_overhead():
    """Vectors under 1 KB, where the harness is the cost; both sides wait for each reply."""
    params = {name: expand(v.params) for name, v in load_vectors("canonical-json").items()}
    small = {f"canonical-json/{name}": p for name, p in params.items() if input_size(p) < 1000}
    context = make_context(Options(adapter=["node", str(typescript_example() / "adapter.js")]))
    cases = [c for c in find_suite("canonical-json").cases(context.bindings) if c.id in small]

    def echo_all(echo):
        for number, each in enumerate(small.values()):
            request = {"id": number, "op": "canonicalize", "params": each}
            echo.stdin.write(json.dumps(request).encode() + b"\n")
            echo.stdin.flush()
            json.loads(echo.stdout.readline())

    async def ratios(echo):
        async with context.target:
            return [
                seconds(partial(echo_all, echo)) / await timed(cases, context) for _ in range(31)
            ]

    with subprocess.Popen(["node", "-e", ECHO], stdin=-1, stdout=-1) as echo:
        ratio = statistics.median(asyncio.run(ratios(echo)))
    yield "vectors through a Node adapter, over a bare JSON-lines echo", ratio, 0.2


def jobs():
    pure = [
        f"--suite={name}"
        for name in ("canonical-json", "digest", "endpoint", "token-file", "retry")
    ]
    for subject, options, target in (
        ("the pure suites at --effort 20", [*pure, "--effort=20"], 1.6),
        ("every suite", [], None),
    ):
        command = [*WIREGATE, "run", "--reference", *options]
        ratio = speed_ratio(
            partial(run, *command, "--jobs=2"), partial(run, *command, "--jobs=1"), rounds=1
        )
        yield f"--jobs 2 over one job, {subject}", ratio, target


def virtual_time():
    context = make_context(Options(reference=True))
    cases = [case for name in TIMING_SUITES for case in find_suite(name).cases(context.bindings)]
    clocks, build = [], Scene.__init__

    def remember_clock(scene, *arguments):
        build(scene, *arguments)
        clocks.append(scene.clock)

    async def wall_seconds():
        async with context.target:
            return await timed(cases, context)

    with patch.object(Scene, "__init__", remember_clock):
        wall = asyncio.run(wall_seconds())
    virtual = sum(clock.elapsed_ms() for clock in clocks) / 1000
    yield f"virtual time over wall time, {' and '.join(TIMING_SUITES)}", virtual / wall, 100


def long_backoff():
    def client(edit):
        adapter = command_line(*mutant("backoff", "", *edit).command())
        selection = ("--profile=m1-client", "--case=m1-*")
        return partial(run, *WIREGATE, "run", "--adapter", adapter, *selection)

    (slow,) = DESIGNS["backs-off-for-30-s"]
    module, backoff, _ = slow
    ratio = speed_ratio(client(slow), client((module, backoff, backoff)), rounds=1)
    yield "an M1 client with a 30 s backoff: times as fast as the quick one", ratio, 1 / 1.5


def start_up():
    scripts = "Scripts" if sys.platform == "win32" else "bin"
    other = ROOT / ".wiregate" / "schemathesis"
    if not any((other / scripts).glob("schemathesis*")):
        run(sys.executable, "-m", "venv", other)
        run(other / scripts / "python", "-m", "pip", "install", SCHEMATHESIS)
    ours = partial(run, Path(sys.executable).parent / "wiregate", "--help")
    theirs = partial(run, other / scripts / "schemathesis", "--help")
    yield "wiregate --help: times as fast as schemathesis --help", speed_ratio(ours, theirs, 11), 2
