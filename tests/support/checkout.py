"""A copy of the project, so that building it leaves nothing in the working tree."""

import shutil

from tests.support.cli import ROOT

_LITTER = shutil.ignore_patterns("__pycache__", "*.egg-info", "node_modules", "bin", "obj")


def copy_project(folder):
    for name in ("conformance", "reference", "spec"):
        shutil.copytree(ROOT / name, folder / name, ignore=_LITTER)
    for name in ("pyproject.toml", "README.md", "action.yml"):
        shutil.copy(ROOT / name, folder)
    return folder
