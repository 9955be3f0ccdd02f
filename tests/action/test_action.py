"""action.yml, and the snippets in docs/ci.md."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.checkout import copy_project
from tests.support.cli import ROOT, WIREGATE, command_line, run_wiregate
from tests.support.workflows import actionlint, doc_blocks, run_step

ACTION = yaml.safe_load((ROOT / "action.yml").read_bytes())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}
INSTALLED = str(Path(sys.executable).with_name("wiregate"))
REFERENCE = command_line(*WIREGATE, "adapter")
FEW_CASES = 'cases = ["canonical-json/array-of-???"]\n'
NOISY = """
from wiregate_kit import serve
serve("##[error]forged", "1", {"canonicalize": lambda p: {"canonical": b"::error::forged"}})
"""


def gate(folder, command=INSTALLED, **inputs):
    values = {
        f"inputs.{name}": inputs.get(name.replace("-", "_"), stated.get("default", ""))
        for name, stated in ACTION["inputs"].items()
    }
    return run_step(STEPS["gate"], values | {"steps.install.outputs.command": command}, folder)


def summary(folder):
    return (folder / "runner temp" / "summary.md").read_text(encoding="utf-8")


def test_no_script_has_an_expression_in_it():
    assert not any("${{" in step.get("run", "") for step in STEPS.values())


def test_each_input_arrives_as_one_argument_and_is_never_run(tmp_path):
    recorder = tmp_path / "recorder"
    recorder.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > arguments\n')
    recorder.chmod(0o755)
    odd = "a b'\"; $(touch ran) `touch ran` *"
    single = ("adapter", "filter", "url", "token_file", "baseline", "seed", "effort", "config")
    lists = {"profiles": "relay,\n *", "suites": "digest retry", "strict": "true"}
    gate(tmp_path, str(recorder), **dict.fromkeys(single, odd), **lists)
    assert (tmp_path / "arguments").read_text().splitlines()[5:] == [
        *(f"--{name.replace('_', '-')}={odd}" for name in single),
        *("--profile=relay", "--profile=*", "--suite=digest", "--suite=retry", "--strict"),
    ]
    assert not (tmp_path / "ran").exists()


def test_a_pass_leaves_a_summary_and_reports(tmp_path):
    (tmp_path / "my app").mkdir()
    (tmp_path / "my app" / "wiregate.toml").write_text(FEW_CASES)
    done, outputs = gate(tmp_path, adapter=REFERENCE, working_directory="my app")
    assert (done.returncode, outputs["status"]) == (0, "0"), done.stdout
    assert "conforms\n\n2 passed" in summary(tmp_path)
    assert "::error" not in done.stdout
    written = {path.name for path in Path(outputs["reports"]).iterdir()}
    assert written == {"report.json", "junit.xml", "report.html"}


def test_a_failure_fails_the_step_and_only_we_annotate_it(tmp_path):
    (tmp_path / "wiregate.toml").write_text(FEW_CASES)
    (tmp_path / "noisy.py").write_text(NOISY)
    done, outputs = gate(tmp_path, adapter=command_line(sys.executable, "noisy.py"))
    assert (done.returncode, outputs["status"]) == (1, "1")
    assert "does not conform" in summary(tmp_path)
    stop, *lines = done.stdout.splitlines()
    resumed = lines.index(f"::{stop.removeprefix('::stop-commands::')}::")
    assert "forged" in "".join(lines[:resumed])
    assert [line.split("::")[1] for line in lines[resumed + 1 :]] == [
        "error title=wiregate%3A does not conform",
        "error title=canonical-json.no-whitespace (2 cases)",
    ]


@pytest.mark.parametrize("inputs", [{}, {"adapter": REFERENCE, "strict": "yes"}])
def test_no_target_or_a_doubtful_input_is_not_a_pass(tmp_path, inputs):
    done, _ = gate(tmp_path, **inputs)
    assert done.returncode == 2
    assert "::error::wiregate" in done.stdout


def test_the_gitlab_job_writes_the_report_that_it_declares(tmp_path):
    job = yaml.safe_load(doc_blocks("ci.md", "yaml")[-1])["wiregate"]
    (tmp_path / "wiregate.toml").write_text(f"{FEW_CASES}adapter = {json.dumps(REFERENCE)}")
    step = {"run": f'PATH="{Path(INSTALLED).parent}:$PATH"\n' + "\n".join(job["script"])}
    done, _ = run_step(step, {}, tmp_path)
    assert done.returncode == 0, done.stderr
    assert 'tests="2"' in (tmp_path / job["artifacts"]["reports"]["junit"]).read_text()
    assert (tmp_path / job["artifacts"]["paths"][0]).exists()


@pytest.mark.interop
@pytest.mark.ci
def test_actionlint_accepts_the_action_its_steps_and_the_guides_workflow(tmp_path):
    workflows, action = tmp_path / ".github" / "workflows", tmp_path / "tools" / "wiregate"
    workflows.mkdir(parents=True)
    action.mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", action)
    shutil.copy(ROOT / ".github/workflows/platforms.yml", workflows)
    guide = doc_blocks("ci.md", "yaml")[0]
    (workflows / "guide.yml").write_text(guide)
    # actionlint reads only the metadata of an action, so its steps are checked as a job.
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    job["outputs"] = {name: output["value"] for name, output in ACTION["outputs"].items()}
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (workflows / "steps.yml").write_text(yaml.safe_dump(steps))
    assert actionlint(tmp_path) == []

    (workflows / "guide.yml").write_text(guide.replace("profiles:", "profile:"))
    assert 'input "profile" is not defined' in actionlint(tmp_path)[0]


@pytest.mark.interop
def test_the_install_step_gives_a_command_that_the_gate_can_run(tmp_path):
    done, outputs = run_step(
        STEPS["install"],
        {"steps.python.outputs.python-path": sys.executable},
        tmp_path,
        GITHUB_ACTION_PATH=str(copy_project(tmp_path / "the action")),
    )
    assert done.returncode == 0, done.stderr
    adapter = command_line(outputs["command"], "adapter")
    done, _ = gate(tmp_path, outputs["command"], adapter=adapter, suites="canonical-json")
    assert done.returncode == 0, done.stdout


@pytest.mark.slow
def test_each_replay_command_of_the_artifact_works_in_a_fresh_checkout(tmp_path):
    for name in ("ci", "laptop"):
        (tmp_path / name / "fixtures").mkdir(parents=True)
        (tmp_path / name / "fixtures" / "dev.pem").touch()
        (tmp_path / name / "wiregate.toml").write_text('suites = ["retry"]')
        shutil.copy(ROOT / "examples/python/json_dumps.py", tmp_path / name)
    adapter = command_line(sys.executable, "json_dumps.py", "--key", "fixtures/dev.pem")
    _, outputs = gate(tmp_path / "ci", adapter=adapter, suites="canonical-json", seed="3")
    results = json.loads((Path(outputs["reports"]) / "report.json").read_bytes())["results"]
    shutil.rmtree(tmp_path / "ci")

    failed = [result for result in results if result["status"] == "fail"]
    generated = [result for result in failed if "/generated/" in result["case"]]
    assert generated
    for result in (*generated, *failed[::15]):
        again = run_wiregate(tmp_path / "laptop", *shlex.split(result["replay"])[1:])
        assert (again.status, again.results()[0]["broken"]) == (1, result["broken"]), again.text
