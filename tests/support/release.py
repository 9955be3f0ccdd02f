"""The released version, installed beside this checkout from its git history."""

import os
import subprocess
import sys
import tempfile

import pytest
from filelock import FileLock

from tests.support.cli import ROOT

RELEASE = "98bea1b"


def released_environment():
    """In it, `python -m wiregate` and its kit are the released ones, on today's libraries."""
    site = ROOT / ".wiregate" / f"release-{RELEASE}"
    site.parent.mkdir(exist_ok=True)
    with FileLock(f"{site}.lock"), tempfile.TemporaryDirectory() as folder:
        if not site.exists():
            archive = f"{folder}/release.tar.gz"
            if subprocess.call(["git", "archive", "--prefix=r/", "-o", archive, RELEASE], cwd=ROOT):
                pytest.skip(f"this checkout's history lacks {RELEASE}")
            options = [
                "--quiet",
                "--no-deps",
                "--no-build-isolation",
                "--no-index",
                "--target",
                site,
            ]
            subprocess.run([sys.executable, "-m", "pip", "install", *options, archive], check=True)
    return os.environ | {"PYTHONPATH": str(site)}
