"""Programs from conda-forge, installed into a git-ignored cache when first needed."""

import subprocess

from filelock import FileLock

from tests.support.cli import ROOT
from tests.support.programs import require_program

CACHE = ROOT / ".wiregate" / "conda"


def conda_install(package, version):
    """Returns the prefix. Safe to call from several test processes at once."""
    prefix = CACHE / f"{package}-{version}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "installed").exists():
            command = [require_program("micromamba"), "create", "--yes", "--prefix", prefix]
            command += ["--override-channels", "--channel", "conda-forge", f"{package}={version}"]
            done = subprocess.run(command, capture_output=True)
            assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
            (prefix / "installed").touch()
    return prefix
