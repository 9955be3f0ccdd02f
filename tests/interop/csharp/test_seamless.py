"""A C# client with no seam at all, in real time and with a process for each case."""

import shutil
from pathlib import Path

import pytest

from tests.support.cli import ROOT, command_line
from tests.support.dotnet import OLDEST_SDK, dotnet_build, dotnet_environment
from wiregate.engine.catalogue import profile_suites

pytestmark = pytest.mark.interop

PROJECT = Path("tests/interop/csharp/seamless")
CERTIFICATE_RULES = {
    "remote-health.same-route",
    "remote-route.certificate",
    "remote-route.authority-kept",
}
COOKIES = "UseCookies = false,"
UNCHECKED = "SslOptions = { RemoteCertificateValidationCallback = delegate { return true; } },"


@pytest.fixture
def gate(wiregate, tmp_path):
    def run(*options, sdk=OLDEST_SDK, handler=""):
        for folder in (PROJECT, "examples/csharp", "conformance/kits/csharp"):
            ignored = shutil.ignore_patterns("bin", "obj")
            shutil.copytree(ROOT / folder, tmp_path / folder, ignore=ignored)
        network, env = tmp_path / PROJECT / "Network.cs", dotnet_environment(sdk)
        network.write_text(network.read_text().replace(COOKIES, COOKIES + handler))
        shutil.copy(ROOT / PROJECT / "wiregate.toml", tmp_path)
        program = dotnet_build(tmp_path / PROJECT, tmp_path / "built", env) / "Seamless.dll"
        return wiregate("run", "--adapter", command_line("dotnet", program), *options, env=env)

    return run


def test_it_runs_four_in_five_live_cases_and_fails_none(gate):
    live = [suite.name for suite in profile_suites("remote-client") if "remote-" in suite.name]
    outcome = gate(*(f"--suite={name}" for name in live))
    assert outcome.results("fail", "warn", "error") == [], outcome.text
    assert len(outcome.results("pass")) >= 0.8 * len(outcome.results())


@pytest.mark.parametrize(
    ("sdk", "handler", "broken"),
    [("10.0.401", "", set()), (OLDEST_SDK, UNCHECKED, CERTIFICATE_RULES)],
    ids=["on", "off"],
)
def test_it_fails_only_when_its_certificate_check_is_off(gate, sdk, handler, broken):
    outcome = gate("--suite=remote-route", "--case=*certificate*", sdk=sdk, handler=handler)
    assert {result["broken"] for result in outcome.results("fail")} == broken, outcome.text
    assert outcome.results("error") == []
    assert outcome.results("fail" if broken else "pass")
