"""A server that was written from the M1 document alone, gated unedited and on its own wire."""

import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

from tests.support.cli import SHARED_DATA

pytestmark = [pytest.mark.interop, pytest.mark.ci]
HERE = Path(__file__).parent
SUBJECT = SHARED_DATA.parent / "subjects" / "m1-agents"
REAL_FAULTS = {
    "exchange.client",  # It does not check `typ`.
    "m1-server.proposal",  # It signs the output of json.dumps,
    "m1-server.ambiguous-args",  # whatever integers are in it.
    "m1-server.scrubbing",
}


@pytest.fixture
def start():
    """The start command of wiregate.toml, once what the server needs is installed."""
    if not SUBJECT.is_dir():
        pytest.skip("the server is not in ../shared/subjects/m1-agents")
    python = HERE / ".venv" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not python.exists():
        venv.create(HERE / ".venv", with_pip=True)
    subprocess.run(
        [python, "-m", "pip", "install", "-qr", SUBJECT / "requirements.txt"], check=True
    )
    stated = tomllib.loads((HERE / "wiregate.toml").read_text("utf-8"))["start"]
    return ("--start", f'"{python}" {stated.partition(" ")[2]} --app-dir "{HERE}"') * (
        sys.platform == "win32"
    )


def test_it_is_failed_for_its_real_faults_alone(wiregate, start):
    run = wiregate("run", "--config", HERE / "wiregate.toml", "--timeout", 30, *start)

    assert run.status == 1, run.text
    assert {result["broken"] for result in run.results("fail")} == REAL_FAULTS
    assert run.results("error") == []
    assert len(run.results("unsupported")) <= 0.2 * len(run.results())
    assert len(run.results("fail")) < 20  # A fault fails only the cases that are about it.


def test_it_takes_little_glue():
    lines = {
        n: len((HERE / n).read_text("utf-8").splitlines()) for n in ("wiregate.toml", "start.py")
    }
    assert lines["wiregate.toml"] <= 60
    assert lines["start.py"] <= 30
