"""`init`. Its TypeScript and C# are built and run in tests/interop/install."""

import ast
import os
import re
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from tests.support.workflows import actionlint, run_step
from wiregate.engine.bindings import Bindings
from wiregate.engine.catalogue import profile_suites, profiles
from wiregate.engine.config import Options
from wiregate.engine.errors import CannotRun
from wiregate.tools.init.languages import LANGUAGES
from wiregate.tools.init.scaffold import WORKFLOW, scaffold

WITH_OUR_PYTHON = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
}
SOURCE = "git+https://git.example.com/tools/wiregate.git@v0.1.0"


def files(language="python", source=None, **chosen):
    options = Options(**chosen or {"suites": ["canonical-json"]})
    made = scaffold(LANGUAGES[language], options, 'my "app"\\', source)
    return {path: data.decode() for path, data in made.items()}


@pytest.mark.parametrize("profile", profiles())
def test_each_language_gets_one_marked_function_for_each_op_of_a_profile(profile):
    suites = [suite for suite in profile_suites(profile) if not suite.optional]
    cases = [case for suite in suites for case in suite.cases(Bindings())]
    needed = {op for case in cases for op in case.needs | case.needs_without_url}
    for name, language in LANGUAGES.items():
        made = files(name, profiles=[profile])
        marked = re.findall(r'"(\S+) is not filled in".*TODO', made[language.adapter])
        assert len(marked) == len(set(marked))
        assert needed - set(marked) <= {"clock.advance", "clock.jitter", "instance.close"}
        assert tomllib.loads(made["wiregate.toml"])["profiles"] == [profile]
    ast.parse(files(profiles=[profile])["wiregate-adapter/adapter.py"])


@pytest.mark.slow
def test_an_adapter_that_is_not_filled_in_passes_nothing(wiregate):
    options = [word for profile in profiles() for word in ("--profile", profile)]
    assert wiregate("init", "--lang", "Python", *options).status == 0
    doctor = wiregate("doctor", env=WITH_OUR_PYTHON)
    assert doctor.status == 0, doctor.text
    assert re.search("todo +schemas +canonicalize: .* not filled in", doctor.stdout)
    outcome = wiregate("run", env=WITH_OUR_PYTHON)
    assert outcome.status == 2
    assert {result["status"] for result in outcome.results()} == {"unsupported"}
    assert all("not filled in" in result["message"] for result in outcome.results())


def test_it_overwrites_nothing(wiregate, tmp_path):
    (tmp_path / "wiregate-adapter").mkdir()
    mine = [tmp_path / "wiregate.toml", tmp_path / "wiregate-adapter" / "adapter.ts"]
    for path in mine:
        path.write_text("mine")
    outcome = wiregate("init", "--lang", "typescript", "--suite", "canonical-json")
    assert outcome.status == 0
    assert [path.read_text() for path in mine] == ["mine", "mine"]
    assert "kept   wiregate.toml (yours differs" in outcome.stdout
    assert "export function serve" in (tmp_path / "wiregate-adapter/wiregate-kit.ts").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--lang typscript --profile relay", "did you mean 'typescript'"),
        ("--lang python --profile m1-clinet", "did you mean 'm1-client'"),
        ("--lang python --profile relay --system windos", "did you mean 'windows'"),
        ("--lang python", "--profile or --suite"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(wiregate, tmp_path, arguments, cause):
    outcome = wiregate("init", *arguments.split())
    assert outcome.status == 2
    assert cause in outcome.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "source",
    [
        "wiregate",
        "wiregate==0.1.0",
        "git+https://me:secret@git.example.com/wiregate.git",
        "git+https://token@git.example.com/wiregate.git",
        "git+http://git.example.com/wiregate.git",
        "./${{ secrets.KEY }}",
    ],
)
def test_the_workflow_never_installs_by_name_or_holds_a_password(source):
    with pytest.raises(CannotRun, match="--source must be"):
        files(source=source)


def test_the_workflow_runs_on_the_chosen_system_in_one_shell(wiregate, tmp_path):
    assert wiregate("init", "--lang=csharp", "--suite=retry", "--system=Windows").status == 0
    job = yaml.safe_load((tmp_path / WORKFLOW).read_text())["jobs"]["conformance"]
    assert (job["runs-on"], job["defaults"]["run"]["shell"]) == ("windows-latest", "bash")


def install_step(source):
    steps = yaml.safe_load(files(source=source)[WORKFLOW])["jobs"]["conformance"]["steps"]
    return next(step for step in steps if step.get("name") == "Install wiregate")


def test_the_workflow_installs_from_the_source_or_says_that_it_has_none(tmp_path):
    for source in (SOURCE, "git+ssh://git@git.example.com/wiregate.git", "./my tools/wiregate"):
        assert install_step(source)["env"] == {"WIREGATE_SOURCE": source}
    done, _ = run_step(install_step(None), {"vars.WIREGATE_SOURCE": ""}, tmp_path)
    assert done.returncode != 0
    assert "WIREGATE_SOURCE: set this repository variable" in done.stderr


@pytest.mark.interop
@pytest.mark.ci
def test_actionlint_accepts_the_workflows(tmp_path):
    folder = tmp_path / Path(WORKFLOW).parent
    folder.mkdir(parents=True)
    for language, source in zip(LANGUAGES, (None, SOURCE, "./tools/wiregate"), strict=True):
        (folder / f"{language}.yml").write_text(files(language, source)[WORKFLOW])
    assert actionlint(tmp_path) == []
