"""examples/csharp, over a real ClientWebSocket."""

import shutil

import pytest

from tests.support.cli import ROOT, command_line
from tests.support.dotnet import OLDEST_SDK, dotnet_build, dotnet_environment

pytestmark = pytest.mark.interop

SUITES = ("endpoint", "token-file", "retry", "retry-backoff", "remote-retry", "remote-watchdog")


@pytest.fixture
def gate(wiregate, tmp_path):
    def run(*options, edits=(), sdk=OLDEST_SDK):
        for folder in ("examples/csharp", "conformance/kits/csharp"):
            shutil.copytree(
                ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("bin", "obj")
            )
        project, env = tmp_path / "examples/csharp", dotnet_environment(sdk)
        for name, old, new in edits:
            source = (project / name).read_text()
            assert source.count(old) == 1
            (project / name).write_text(source.replace(old, new))
        program = dotnet_build(project, tmp_path / "built", env) / "Example.dll"
        return wiregate("run", "--adapter", command_line("dotnet", program), *options, env=env)

    return run


@pytest.mark.parametrize("sdk", [OLDEST_SDK, "10.0.401"])
def test_it_conforms(gate, sdk):
    outcome = gate("--strict", *(word for suite in SUITES for word in ("--suite", suite)), sdk=sdk)
    assert outcome.status == 0, outcome.text
    assert {result["suite"] for result in outcome.results("pass")} == set(SUITES)


def test_it_conforms_in_real_time(gate):
    real_time = "Program.cs", "    Refusals =", "    VirtualClock = false,\n    Refusals ="
    outcome = gate("--suite", "remote-retry", edits=[real_time])
    assert outcome.results("fail", "warn", "error") == [], outcome.text
    assert len(outcome.results("pass")) > len(outcome.results("unsupported"))


def test_mistakes_in_it_are_seen_through_the_kit(gate):
    edits = [
        ("Watchdog.cs", "FromSeconds(30)", "FromSeconds(29)"),
        ("Retry.cs", "0.8 + 0.4 * sample", "1.0"),
    ]
    outcome = gate("--suite", "remote-retry", "--suite", "remote-watchdog", edits=edits)
    broken = {result["broken"] for result in outcome.results("fail")}
    assert {"remote-watchdog.idle-probe", "remote-retry.waits"} <= broken
