"""The win32 branches, the proactor loop and named pipes. Wine is not Windows in all else."""

import json
import subprocess

import pytest

from tests.interop.windows import wine
from wiregate.engine.catalogue import profiles

pytestmark = pytest.mark.interop

QUICK = (
    *("canonical-json/astral-*", "token-path/*", "remote-token/*", "ahp-registry/*socket*"),
    *("remote-profiles/local-process", "m1-login/code-flow/*", "relay-access/revok*"),
)


@pytest.fixture(scope="module")
def python():
    return wine.install()


def gate(python, folder, *options):
    command = [*python, "-m", "wiregate", "run", "--reference", "--timeout=30", "--json=r.json"]
    done = subprocess.run(
        [*command, *options], cwd=folder, env=wine.environment(), input=b"", capture_output=True
    )
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    results = json.loads((folder / "r.json").read_bytes())["results"]
    assert [r for r in results if r["status"] != "pass" and not r.get("not_covered")] == []
    return results


@pytest.mark.ci
def test_what_is_particular_to_windows(python, tmp_path):
    results = gate(python, tmp_path, *(f"--case={pattern}" for pattern in QUICK))
    assert {r["status"] for r in results if r["suite"] == "ahp-registry"} == {"pass"}


@pytest.mark.windows
@pytest.mark.parametrize("profile", profiles())
def test_the_reference_conforms(python, tmp_path, profile, record_property):
    results = gate(python, tmp_path, "--profile", profile)
    uncovered = sum(bool(result.get("not_covered")) for result in results)
    record_property("summary", f"Wine, {profile}: {len(results)} cases, {uncovered} not covered")


@pytest.mark.ci
def test_an_adapter_ends_with_a_runner_that_is_killed(python, tmp_path):
    (tmp_path / "kill.py").write_text(KILL)
    done = subprocess.run(
        [*python, "kill.py"], cwd=tmp_path, env=wine.environment(), input=b"", capture_output=True
    )
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")


KILL = """
import _winapi, pathlib, subprocess, sys, time
hang = "import os, pathlib, time; pathlib.Path('pid').write_text(str(os.getpid())); time.sleep(99)"
adapter = subprocess.list2cmdline([sys.executable, "-c", hang])
wiregate = [sys.executable, "-m", "wiregate"]
run = subprocess.Popen([*wiregate, "run", "--timeout=99", "--adapter", adapter])
pid = pathlib.Path("pid")
while run.poll() is None and not (pid.exists() and pid.read_text()):
    time.sleep(0.05)
process = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, int(pid.read_text()))
run.kill()
assert _winapi.WaitForSingleObject(process, 30_000) == _winapi.WAIT_OBJECT_0
"""
