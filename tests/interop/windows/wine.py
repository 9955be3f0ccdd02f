"""Windows CPython under Wine, with this checkout installed. It needs Wine and mingw."""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from filelock import FileLock

from tests.support.checkout import copy_project
from tests.support.cli import ROOT
from tests.support.programs import require_program

HOME = ROOT / ".wiregate" / "wine"
PYTHON, PREFIX, PROJECT = HOME / "python", HOME / "prefix", HOME / "project"
PIP = [sys.executable, "-m", "pip", "install", "--quiet"]


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def environment():
    return os.environ | {
        "WINEPREFIX": str(PREFIX),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",  # So that it fetches nothing.
        "WINEPATH": ";".join(map(windows_path, (PYTHON, PYTHON / "Library" / "bin"))),
        "PYTHONPATH": windows_path(PROJECT),
        "PYTHONUTF8": "1",
    }


def _run(*command):
    done = subprocess.run(command, env=environment(), capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")


def _install_python(libraries):
    shutil.rmtree(HOME, ignore_errors=True)
    HOME.mkdir(parents=True)
    create = [require_program("micromamba"), "create", "--yes", "--prefix", PYTHON]
    _run(*create, "--platform=win-64", "--override-channels", "-cconda-forge", "python=3.12")
    (PYTHON / "DLLs" / "_wmi.pyd").unlink()  # `platform` would ask WMI, which Wine 8 lacks.
    wheels = ["--platform=win_amd64", "--python-version=3.12", "--only-binary=:all:"]
    pinned = ["--constraint", ROOT / "requirements-dev.txt"]
    _run(*PIP, *wheels, *pinned, "--target", PYTHON / "Lib/site-packages", *libraries, "colorama")
    _run(require_program("wine"), "winecfg", "-v", "win10")
    library = PREFIX / "drive_c/windows/system32/bcryptprimitives.dll"
    if not library.exists():
        compiler = require_program("x86_64-w64-mingw32-gcc")
        _run(compiler, "-shared", "-o", library, Path(__file__).with_name("prng.c"), "-ladvapi32")


def install():
    """Returns the command that starts Python."""
    libraries = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    HOME.parent.mkdir(exist_ok=True)
    with FileLock(f"{HOME}.lock"), tempfile.TemporaryDirectory() as folder:
        stamp = HOME / "installed"
        if not stamp.exists() or stamp.read_text() != str(libraries):
            _install_python(libraries)
            stamp.write_text(str(libraries))
        shutil.rmtree(PROJECT, ignore_errors=True)
        _run(
            *PIP,
            "--no-deps",
            "--no-build-isolation",
            "--target",
            PROJECT,
            copy_project(Path(folder)),
        )
    return [require_program("wine"), PYTHON / "python.exe"]
