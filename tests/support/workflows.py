"""GitHub workflows: linting them, and running their shell steps as the runner would."""

import os
import re
import subprocess

from tests.support.cli import ROOT
from tests.support.conda import conda_install
from tests.support.programs import require_program


def doc_blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def actionlint(repository):
    """Its complaints about the workflows in that folder. shellcheck reads their scripts."""
    linter = conda_install("actionlint", "1.7.12") / "bin" / "actionlint"
    shellcheck = conda_install("shellcheck", "0.10.0") / "bin" / "shellcheck"
    (repository / ".git").mkdir(exist_ok=True)  # How it finds the root, and local actions.
    done = subprocess.run(
        [linter, "-oneline", "-shellcheck", shellcheck], cwd=repository, capture_output=True
    )
    assert bool(done.returncode) == bool(done.stdout), done.stderr
    return done.stdout.decode().splitlines()


def run_step(step, values, folder, **variables):
    """`values` answers each `${{ ... }}`. Returns the process and the step's outputs."""

    def filled(text):
        return re.sub(r"\$\{\{ (.+?) \}\}", lambda match: values[match[1]], text)

    temporary = folder / "runner temp"
    temporary.mkdir(exist_ok=True)
    output, script = temporary / "output", temporary / "step.sh"
    output.write_text("")
    script.write_text(filled(step["run"]))
    env = os.environ | {
        "RUNNER_TEMP": str(temporary),
        "RUNNER_OS": "Linux",
        "GITHUB_OUTPUT": str(output),
        "GITHUB_STEP_SUMMARY": str(temporary / "summary.md"),
    }
    done = subprocess.run(
        [require_program("bash"), "--noprofile", "--norc", "-eo", "pipefail", script],
        cwd=folder / filled(step.get("working-directory", ".")),
        env=env | variables | {name: filled(text) for name, text in step.get("env", {}).items()},
        capture_output=True,
        text=True,
    )
    return done, dict(line.split("=", 1) for line in output.read_text().splitlines())
