"""VS Code's real agent host, from the code-server package, in a git-ignored cache."""

import os
import subprocess
import tarfile

from filelock import FileLock

from tests.support.cli import ROOT
from tests.support.conda import conda_install
from tests.support.programs import require_program

CODE_SERVER = "4.139.1"  # It holds VS Code 1.139.1.
CACHE = ROOT / ".wiregate" / f"code-server-{CODE_SERVER}"


def install():
    """Returns Node's program and VS Code's folder. The first call takes minutes and 600 MB."""
    require_program("g++")
    node = conda_install("nodejs", "24")
    vscode = CACHE / "package" / "lib" / "vscode"
    environment = os.environ | {
        "PATH": f"{node / 'bin'}{os.pathsep}{os.environ['PATH']}",
        # The native modules build against these headers, and so download none.
        "npm_config_nodedir": str(node),
        "CPLUS_INCLUDE_PATH": str(node / "include"),
    }

    def npm(folder, *arguments):
        command = [node / "bin" / "npm", *arguments]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")

    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{CACHE}.lock"):
        if not (CACHE / "installed").exists():
            npm(CACHE, "pack", f"code-server@{CODE_SERVER}")
            archive = CACHE / f"code-server-{CODE_SERVER}.tgz"
            with tarfile.open(archive) as files:
                files.extractall(CACHE, filter="data")
            archive.unlink()
            npm(vscode, "install", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund")
            npm(vscode, "rebuild", "@vscode/spdlog", "@vscode/sqlite3")
            (CACHE / "installed").touch()
    return node / "bin" / "node", vscode
