"""Exit 1 is never the machine's doing."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.engine.test_broken_adapters import still_running
from tests.support.adapters import fake, in_real_time
from tests.support.cli import WIREGATE, command_line

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")

ONE = ("--case", "canonical-json/array-order")
TOKEN_FILES = ("--case", "remote-token/*-file/*")


def start(folder, *arguments, **options):
    command = [*WIREGATE, *map(str, arguments), "--json", "r.json"]
    return subprocess.Popen(command, cwd=folder, **{"stdout": subprocess.DEVNULL} | options)


def report(folder):
    return json.loads((folder / "r.json").read_text())


def wait_for(condition, run):
    while not condition():
        assert run.poll() is None, "it ended first"
        time.sleep(0.02)


def overlapping(trait):
    return command_line(sys.executable, Path(__file__).with_name("overlap_adapter.py"), trait)


def on_a_machine(tmp_path, source):
    """An environment in which every Python process runs this first."""
    (tmp_path / "sitecustomize.py").write_text(source)
    return os.environ | {"PYTHONPATH": str(tmp_path)}


@pytest.mark.parametrize(("defect", "status"), [("honest", 0), ("refuses-everything", 1)])
def test_a_closed_pipe_changes_neither_verdict_nor_report(tmp_path, defect, status):
    reader, writer = os.pipe()
    os.close(reader)
    run = start(tmp_path, "run", "--adapter", fake(defect), *ONE, stdout=writer, stderr=writer)
    os.close(writer)
    assert (run.wait(), len(report(tmp_path)["results"])) == (status, 1)


def test_an_interrupted_shard_merges_to_no_verdict(wiregate, tmp_path):
    target = ("--adapter", fake("stalls-on-one"), "--case", "canonical-json/array-*")
    with start(tmp_path, "run", *target, "--shard", "1/1", "--timeout", 300) as run:
        wait_for((tmp_path / "stalled").exists, run)
        run.terminate()
    assert wiregate("merge", "r.json").status == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_makes_a_campaign_find_nothing(tmp_path, number):
    progress = tmp_path / ".wiregate/corpus/progress.toml"
    with start(tmp_path, "fuzz", "--reference", "--suite", "m1-approval", "--duration", 99) as run:
        wait_for(progress.exists, run)
        time.sleep(2)
        run.send_signal(number)
    found = [r for r in report(tmp_path)["results"] if r["status"] != "pass" and r["ran"]]
    assert (run.returncode, found, list(progress.parent.glob("*.json"))) == (2, [], [])


def test_a_killed_campaign_keeps_a_failed_vector(tmp_path):
    target = ("--adapter", fake("crashes-on-one"), *ONE, "--case", "canonical-json/generated/names")
    with start(tmp_path, "fuzz", *target, "--duration", 99, stderr=subprocess.PIPE) as run:
        run.stderr.readline()
        run.kill()
    assert ONE[1] in [r["case"] for r in report(tmp_path)["results"] if r["ran"]]
    assert report(tmp_path)["verdict"] == "does not conform"


def test_a_killed_run_leaves_no_adapter_and_no_verdict(tmp_path):
    env = os.environ | {"PID_LOG": str(tmp_path / "pids")}
    target = ("--adapter", fake("stalls-on-one"), *ONE, "--timeout", 300)
    with start(tmp_path, "run", *target, env=env) as run:
        wait_for((tmp_path / "stalled").exists, run)
        run.kill()
    for _ in range(200):
        if still_running(tmp_path / "pids"):
            time.sleep(0.05)
    assert (still_running(tmp_path / "pids"), report(tmp_path)["verdict"]) == ([], "could not run")


def test_a_pause_is_no_hang(tmp_path):
    env = os.environ | {"PID_LOG": str(tmp_path / "pids")}
    with start(tmp_path, "run", "--adapter", fake("slow"), *ONE, "--timeout", 2, env=env) as run:
        wait_for((tmp_path / "asked").exists, run)
        everyone = (run.pid, int((tmp_path / "pids").read_text().split()[0]))
        for pid in everyone:
            os.kill(pid, signal.SIGSTOP)
        time.sleep(2.5)
        for pid in everyone:
            os.kill(pid, signal.SIGCONT)
            time.sleep(0.3)
    assert run.returncode == 0


NO_LINKS = "import os\ndef refuse(*_): raise PermissionError(1, 'no')\nos.symlink = refuse"
NO_IPV6 = """
import errno, sys
def refuse(event, arguments):
    if event in ("socket.bind", "socket.connect") and arguments[1][:1] == ("::1",):
        raise OSError(errno.EADDRNOTAVAIL, "Cannot assign requested address")
sys.addaudithook(refuse)
"""


@pytest.mark.parametrize(
    ("machine", "cases"), [(NO_LINKS, TOKEN_FILES[1]), (NO_IPV6, "remote-route/listener-on-*")]
)
def test_what_the_machine_cannot_host_is_named(wiregate, tmp_path, machine, cases):
    arguments, env = ("run", "--reference", "--case", cases), on_a_machine(tmp_path, machine)
    run = wiregate(*arguments, env=env)
    assert (run.status, "not covered" in run.stdout.splitlines()[-1]) == (0, True)
    assert run.results("unsupported")[0]["case"] in run.stdout
    assert wiregate(*arguments, "--strict", env=env).status == 2


def test_a_long_tmpdir_is_worked_around(wiregate, tmp_path):
    (long := tmp_path / ("x" * 80)).mkdir()
    env = os.environ | {"TMPDIR": str(long)}
    run = wiregate("run", "--reference", "--case", "ahp-registry/*socket*", "--strict", env=env)
    assert run.status == 0, run.text


@pytest.mark.parametrize(("files", "overlap", "status"), [(128, (), 0), (24, ("--overlap", 64), 2)])
def test_few_file_descriptors(wiregate, tmp_path, files, overlap, status):
    limit = f"import resource as r; r.setrlimit(r.RLIMIT_NOFILE, ({files}, {files}))"
    target = ("--adapter", in_real_time("remote"), *TOKEN_FILES, "--timeout", 30, *overlap)
    run = wiregate("run", *target, env=on_a_machine(tmp_path, limit))
    assert run.status == status, run.text


def test_slow_set_up_calls_do_not_add_up_to_a_failure(wiregate):
    run = wiregate("run", "--adapter", overlapping("slow-to-open"), *TOKEN_FILES, "--timeout", 2)
    assert run.status == 0, run.text


def test_a_fault_that_only_overlap_shows_is_not_rerun_away(wiregate):
    target = ("--adapter", overlapping("one-at-a-time"), "--case", "remote-token/good-file/*l*")
    run = wiregate("run", *target, "--timeout", 1.5, "--overlap", 4)
    assert (run.status, "only while cases overlap" in run.text) == (1, True)
    assert wiregate("run", *target, "--timeout", 10, "--overlap", 1).status == 0
