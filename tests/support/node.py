"""Node packages for tests, installed from their lock files when first needed."""

import shutil
import subprocess
from functools import cache

from filelock import FileLock

from tests.support.cli import ROOT

TYPESCRIPT_KIT = ROOT / "conformance" / "kits" / "typescript"


def npm(folder, *arguments):
    done = subprocess.run([shutil.which("npm"), *arguments], cwd=folder, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")


def npm_install(folder):
    """Safe to call from several test processes at once."""
    installed = folder / "node_modules" / ".package-lock.json"
    with FileLock(folder / ".install.lock"):
        lock_file = folder / "package-lock.json"
        if not installed.exists() or installed.stat().st_mtime < lock_file.stat().st_mtime:
            npm(folder, "ci", "--no-audit", "--no-fund")
    return folder


@cache
def typescript_example():
    """Builds examples/typescript if it changed, and returns the folder of its compiled files."""
    folder = npm_install(ROOT / "examples" / "typescript")
    sources = [*folder.glob("*.ts"), *folder.glob("*/*.ts"), *TYPESCRIPT_KIT.glob("*.ts")]
    stamp = folder / "dist" / "built"
    with FileLock(folder / ".install.lock"):
        if not stamp.exists() or stamp.stat().st_mtime < max(s.stat().st_mtime for s in sources):
            npm(folder, "run", "build")
            stamp.touch()
    return folder / "dist" / "examples" / "typescript"
