"""Node packages for tests, installed from their lock files when first needed."""

import shutil
import subprocess

from filelock import FileLock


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
