"""Two libraries that take no clock, on the ambient kits' virtual one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import command_line
from tests.support.node import npm_install

pytestmark = pytest.mark.interop

HERE = Path(__file__).parent


@pytest.fixture
def gate(wiregate, tmp_path):
    def run(program, adapter, **env):
        assert len((HERE / adapter).read_text().splitlines()) <= 30
        shutil.copy(HERE / "wiregate.toml", tmp_path)
        command, env = command_line(program, HERE / adapter), os.environ | env
        checked = wiregate("doctor", "--adapter", command, env=env).stdout
        assert "those on the virtual one fire when due" in checked
        outcome = wiregate("run", "--adapter", command, "--suite", "device-flow-client", env=env)
        assert outcome.status == 0, outcome.text
        assert outcome.results("unsupported") == []
        return {result["broken"] for result in outcome.results("warn")}

    return run


def test_openid_client(gate):
    npm_install(HERE)
    assert gate("node", "openid-client.mjs") == set()


def test_msal(gate, tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path / "site"]
    subprocess.run([*pip, "-r", HERE / "requirements.txt"], check=True)
    warned = gate(sys.executable, "pypi_msal.py", PYTHONPATH=str(tmp_path / "site"))
    assert warned == {"device-flow.no-redirect"}
