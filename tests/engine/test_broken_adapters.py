"""No broken adapter passes, each is told what to fix, and none leaves a process behind."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.adapters import fake
from tests.support.cli import WIREGATE

SUITE = ("--suite", "canonical-json")
FEW = ("--case", "canonical-json/array-o*", "--case", "canonical-json/trailing-*")


def still_running(pid_log):
    def alive(pid):
        state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True).stdout
        return state.strip()[:1] not in (b"", b"Z")

    return [] if sys.platform == "win32" else list(filter(alive, pid_log.read_text().split()))


@pytest.fixture
def watched(tmp_path):
    """An environment in which the fake starts a child of its own; both must be gone at the end."""
    yield os.environ | {"PID_LOG": str(tmp_path / "pids")}
    assert still_running(tmp_path / "pids") == []


@pytest.mark.parametrize(
    ("defect", "status", "advice"),
    [
        ("bare-braces", 2, "repeats the id"),
        ("empty-hello", 2, "must answer hello with"),
        ("no-ops", 2, "no suite can run"),
        ("banner", 2, "banners and logs to stderr"),
        ("empty-results", 1, "'canonical_b64' is a required property"),
        ("refuses-everything", 1, "a valid twin of this input was refused too"),
        ("exits", 1, "fatal: out of cheese"),
        ("floods-one-line", 1, "floods"),
        ("floods-blank-lines", 1, "floods"),
        ("floods-events", 1, "floods"),
        ("wrong-id", 1, "answer each id once"),
        ("ok-and-refused", 1, "exactly one of"),
        ("bad-base64", 1, "not padded base64"),
        ("errors-for-refusals", 1, 'reply with "refused"'),
    ],
)
def test_a_defect_is_named(wiregate, watched, defect, status, advice):
    cases = () if defect == "no-ops" else ("--case", "canonical-json/*infinity")
    run = wiregate("run", "--adapter", fake(defect), *cases, "--timeout", 30, env=watched)
    assert (run.status, run.results("pass")) == (status, [])
    assert advice in run.text


@pytest.mark.parametrize(
    ("defect", "advice"), [("never-flushes", "flush"), ("no-newline", "newline")]
)
def test_a_reply_that_never_ends_is_explained(wiregate, watched, defect, advice):
    run = wiregate("run", "--adapter", fake(defect), "--timeout", 1.5, env=watched)
    assert (run.status, advice in run.stderr) == (2, True)


def test_a_hung_adapter_does_not_cost_a_timeout_per_case(wiregate, watched):
    run = wiregate("run", "--adapter", fake("hangs"), *SUITE, "--timeout", 1.5, env=watched)
    assert run.status == 1
    assert len(run.results("error")) == len(run.results()) > 300
    assert 0 < sum(result["ran"] for result in run.results()) < 10


def test_an_adapter_that_always_dies_is_given_up(wiregate):
    run = wiregate("run", "--adapter", fake("exits"), *SUITE)
    assert run.status == 1
    assert "keeps failing" in run.results()[-1]["message"]


@pytest.mark.parametrize("defect", ["crashes-on-one", "hangs-on-one"])
def test_the_run_goes_on_after_a_crash_or_hang(wiregate, watched, defect):
    run = wiregate("run", "--adapter", fake(defect), *FEW, "--timeout", 4, env=watched)
    assert run.status == 1
    assert [result["case"] for result in run.results("error")] == ["canonical-json/array-order"]
    assert run.results()[-1]["status"] == "pass"


@pytest.mark.parametrize("quirk", ["own-reasons", "floods-stderr"])
def test_a_harmless_quirk_passes(wiregate, quirk):
    assert wiregate("run", "--adapter", fake(quirk), *FEW, "--strict").status == 0


def test_a_missing_command_is_named(wiregate):
    run = wiregate("run", "--adapter", "no-such-adapter-here")
    assert (run.status, "no-such-adapter-here" in run.stderr) == (2, True)
    assert run.report["verdict"] == "could not run"


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize(("number", "jobs"), [(signal.SIGINT, 1), (signal.SIGTERM, 2)])
def test_an_interrupted_run_still_writes_its_reports(tmp_path, watched, number, jobs):
    options = ["--json", "r.json", "--junit", "r.xml", "--timeout", "300", "--jobs", str(jobs)]
    command = [*WIREGATE, "run", "--adapter", fake("stalls-on-one"), *SUITE, *options]
    with subprocess.Popen(command, cwd=tmp_path, env=watched, stdout=subprocess.DEVNULL) as run:
        while not Path(tmp_path, "stalled").exists() and run.poll() is None:
            time.sleep(0.02)
        run.send_signal(number)
    report = json.loads((tmp_path / "r.json").read_text())
    assert (run.returncode, report["problems"]) == (2, ["interrupted"])
    assert {result["status"] for result in report["results"]} == {"pass", "error"}
    assert "interrupted" in (tmp_path / "r.xml").read_text()
