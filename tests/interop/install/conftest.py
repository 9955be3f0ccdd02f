"""wiregate as users have it: installed in a new environment, far from this checkout."""

import os
import subprocess
import sys
from functools import cache

import pytest

from tests.support.checkout import copy_project
from tests.support.programs import require_program


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    """What to give pip, by its kind."""
    project = copy_project(tmp_path_factory.mktemp("project"))
    git = "git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-C", project
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Test"]):
        run(*git, *words)
    # By way of the sdist, so that a file missing from either is noticed.
    run(sys.executable, "-m", "build", "--no-isolation", project)
    return {"wheel": next(project.glob("dist/*.whl")), "git": f"git+{project.as_uri()}"}


@pytest.fixture(scope="session")
def install(sources, tmp_path_factory):
    """Gives the folder with that installation's `wiregate` and `python`."""

    @cache
    def installed(kind, version=None):
        venv = tmp_path_factory.mktemp("installed") / "my venv"
        python = require_program(f"python{version}") if version else sys.executable
        pyenv = {"PYENV_VERSION": version} if version else {}
        run(python, "-m", "venv", venv, env=os.environ | pyenv)
        scripts = venv / ("Scripts" if sys.platform == "win32" else "bin")
        run(scripts / "python", "-m", "pip", "install", "--quiet", sources[kind])
        return scripts

    return installed


@pytest.fixture
def shell(tmp_path):
    """Gives a function that runs a command line in an empty folder, with `scripts` on PATH."""
    folder = tmp_path / "my client"
    folder.mkdir()

    def open_shell(scripts, env=os.environ):
        env = {**env, "PATH": f"{scripts}{os.pathsep}{env['PATH']}"}

        def type_in(line, status=0):
            done = subprocess.run(
                line, shell=True, cwd=folder, env=env, capture_output=True, text=True
            )
            assert done.returncode == status, done.stdout + done.stderr
            return done.stdout

        return type_in, folder

    return open_shell
