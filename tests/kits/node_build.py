"""The ambient kit's kit.js and kit.d.ts are wiregate-kit.ts, compiled.

After a change to it, run: python -m tests.kits.node_build
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.cli import ROOT
from tests.support.node import TYPESCRIPT_KIT, npm_install

AMBIENT_KIT = TYPESCRIPT_KIT / "ambient"
HEADER = "// Compiled from wiregate-kit.ts by `python -m tests.kits.node_build`. Do not edit.\n"


def tsc(folder, *arguments):
    modules = npm_install(ROOT / "examples" / "typescript") / "node_modules"
    command = ["node", modules / "typescript/bin/tsc", "--strict", "--skipLibCheck"]
    command += ["--target", "es2022", "--lib", "es2023", "--module", "nodenext"]
    command += ["--typeRoots", modules / "@types", "--types", "node", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def compiled(folder):
    shutil.copy(TYPESCRIPT_KIT / "wiregate-kit.ts", folder / "kit.ts")
    shutil.copy(AMBIENT_KIT / "package.json", folder)
    tsc(folder, "--declaration", "--newLine", "lf", "kit.ts")
    return {name: HEADER + (folder / name).read_text() for name in ("kit.js", "kit.d.ts")}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in compiled(Path(scratch)).items():
            (AMBIENT_KIT / name).write_text(text, newline="\n")
