"""The suites for the standards alone: by URL, in real time, and with parts declared absent."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.mutants.mutant import find_mutant
from tests.support.cli import ROOT, command_line

SUITES = [f"--suite={name}" for name in ("sse-client", "device-flow-client", "device-flow-server")]
BINDING = """[binding.device-flow]
device_authorization = "/codes"
token = "/t"
client_id = "tv"
other_client_id = "printer"
"""
RECORD_ANSWER = """import httpx
def record_answer(user_code, approved):
    httpx.post({url!r}, json=dict(user_code=user_code, approved=approved), trust_env=False)
"""


@pytest.fixture(scope="module")
def url():
    command = [sys.executable, Path(__file__).with_name("served.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        yield server.stdout.readline().decode().strip()


@pytest.mark.slow
def test_the_reference_passes_strictly(wiregate):
    run = wiregate("run", "--reference", "--strict", *SUITES)
    assert run.status == 0, run.text


@pytest.mark.slow
def test_the_reference_passes_in_real_time(wiregate):
    real_time = ROOT / "tests" / "support" / "real_time_adapter.py"
    adapter = command_line(sys.executable, real_time, "sse-client")  # One module has all roles.
    run = wiregate("run", "--adapter", adapter, "--strict", *SUITES)
    assert run.status == 0, run.text


def test_a_url_alone_runs_the_cases_that_need_no_user(wiregate, tmp_path, url):
    (tmp_path / "wiregate.toml").write_text(BINDING)
    run = wiregate("run", "--suite", "device-flow-server", "--url", url)
    assert (run.status, len(run.results("pass"))) == (0, 3), run.text
    assert all(result["not_covered"] for result in run.results() if result["status"] != "pass")


def test_wrong_routes_break_no_rule_and_point_to_the_binding(wiregate, url):
    run = wiregate("run", "--suite", "device-flow-server", "--url", url)
    assert run.status != 0
    assert (run.results("fail", "pass"), "[binding.device-flow]" in run.text) == ([], True)


@pytest.mark.slow
def test_the_guides_hooks_run_every_case_by_url(wiregate, tmp_path, url):
    guide = (ROOT / "docs" / "standards.md").read_text("utf-8")
    (tmp_path / "hooks.py").write_text(re.findall(r"```python\n(.*?)```", guide, re.S)[1])
    (tmp_path / "my_server.py").write_text(RECORD_ANSWER.format(url=f"{url}/decide"))
    (tmp_path / "wiregate.toml").write_text(BINDING)
    hooks = command_line(sys.executable, "hooks.py")
    run = wiregate(
        "run", "--suite=device-flow-server", "--strict", "--url", url, "--adapter", hooks
    )
    assert run.status == 0, run.text


def test_the_guides_client_adapter_is_the_one_on_the_scoreboard():
    adapter = ROOT / "tests" / "interop" / "scoreboard" / "adapters" / "pypi_httpx_sse.py"
    assert adapter.read_text("utf-8") in (ROOT / "docs" / "standards.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("mutant", "suite"),
    [("plain-challenge", "device-flow-client"), ("verifier-is-optional", "device-flow-server")],
)
def test_pkce_is_owed_until_it_is_declared_absent(wiregate, tmp_path, mutant, suite):
    adapter = command_line(*find_mutant("standards", mutant).command())
    assert wiregate("run", "--adapter", adapter, "--suite", suite).status == 1
    (tmp_path / "wiregate.toml").write_text('absent = ["device-flow-pkce"]')
    assert wiregate("run", "--adapter", adapter, "--suite", suite).status == 0
