"""From an empty folder to a passing gate, by the steps that `init` prints."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.support.dotnet import NO_PACKAGE_SOURCES, dotnet_environment
from wiregate.engine.catalogue import profiles
from wiregate.tools.init.languages import LANGUAGES

pytestmark = pytest.mark.interop

READS = (
    '["account/rateLimits/read", "thread/list", "thread/goal/get", "model/list", '
    '"permissionProfile/list", "mcpServerStatus/list"]'
)
# For each language: `retry.eligible` with a hole, a hurried way to fill that, and the right one.
ATTEMPTS = {
    "python": (
        f"""flags = {{"account/read": "refreshToken", "skills/list": "forceReload"}}
    params = p["params"] if isinstance(p.get("params"), dict) else {{}}
    flagged = p["method"] in flags and HOLE
    return {{"eligible": flagged or p["method"] in {READS}}}""",
        'not params.get(flags[p["method"]])',
        'params.get(flags[p["method"]]) is False',
    ),
    "typescript": (
        f"""const flags = new Map([["account/read", "refreshToken"]]);
  const flag = flags.set("skills/list", "forceReload").get(p.method);
  return {{ eligible: flag ? HOLE : {READS}.includes(p.method) }};""",
        "!p.params?.[flag]",
        "p.params?.[flag] === false",
    ),
    "csharp": (
        f"""new {{ eligible = p.Text("method") switch
    {{
        "account/read" => Flag(p, "refreshToken") HOLE,
        "skills/list" => Flag(p, "forceReload") HOLE,
        var method => ((List<string>){READS}).Contains(method),
    }} }};
static string? Flag(Params p, string name) =>
    (p["params"] as System.Text.Json.Nodes.JsonObject)?[name]?.ToJsonString();""",
        '!= "true"',
        '== "false"',
    ),
}


@pytest.fixture(params=LANGUAGES)
def newcomer(request, install, shell, tmp_path):
    (tmp_path / "nuget.config").write_text(NO_PACKAGE_SOURCES)
    env = dotnet_environment() if request.param == "csharp" else os.environ
    return request.param, *shell(install("wheel"), env)


def test_init_fill_in_fail_fix_pass(newcomer):
    name, type_in, folder = newcomer
    language, (body, hurried, right) = LANGUAGES[name], ATTEMPTS[name]
    steps = type_in(f"wiregate init --lang {name} --suite retry")
    if language.prepare:
        assert language.prepare in type_in("wiregate doctor", status=1)
    adapter = folder / language.adapter
    unfilled = adapter.read_text()

    def fill_in(hole):
        adapter.write_text(re.sub(r"(raise|throw) .*TODO", body.replace("HOLE", hole), unfilled))
        if language.prepare:
            assert language.prepare in steps
            type_in(language.prepare)

    fill_in(hurried)
    assert "The plumbing works" in type_in("wiregate doctor")
    failure = type_in("wiregate run", status=1)
    assert "FAIL retry.flag-required" in failure
    replay = re.search(r"replay +(.*)", failure)[1]
    type_in(replay, status=1)
    fill_in(right)
    type_in(replay)
    assert "CONFORMS  my client" in type_in("wiregate run --strict")


def test_every_profiles_functions_build_and_are_offered_under_their_ops_names(newcomer):
    name, type_in, _ = newcomer
    type_in(f"wiregate init --lang {name} " + " ".join(f"--profile {p}" for p in profiles()))
    if prepare := LANGUAGES[name].prepare:
        assert ": warning" not in type_in(prepare)
    findings = type_in("wiregate doctor")
    assert re.search("^ok +ops", findings, re.M)
    assert "no case calls" not in findings
    assert " passed" not in type_in("wiregate run", status=2)


HOUSE_RULES = """<Project><PropertyGroup>
  <TreatWarningsAsErrors>true</TreatWarningsAsErrors>
  <CodeAnalysisTreatWarningsAsErrors>true</CodeAnalysisTreatWarningsAsErrors>
  <WarningsAsErrors>nullable;CS1591</WarningsAsErrors>
  <AnalysisLevel>latest-all</AnalysisLevel>
  <EnforceCodeStyleInBuild>true</EnforceCodeStyleInBuild>
  <GenerateDocumentationFile>true</GenerateDocumentationFile>
  <TargetFrameworks>net472;net8.0</TargetFrameworks>
  <LangVersion>10</LangVersion>
</PropertyGroup></Project>"""


def test_the_csharp_adapter_builds_under_a_repositorys_house_rules(shell):
    type_in, folder = shell(Path(sys.executable).parent, dotnet_environment())
    (folder / "nuget.config").write_text(NO_PACKAGE_SOURCES)
    (folder / "Directory.Build.props").write_text(HOUSE_RULES)
    type_in("wiregate init --lang csharp --profile remote-client")
    assert ": warning" not in type_in(f"{LANGUAGES['csharp'].prepare} -warnaserror")
