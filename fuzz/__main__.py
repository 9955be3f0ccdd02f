"""`python -m fuzz [--seconds N] [TARGET...]`. Exits 0 if clean, 1 on a finding, else 2."""

import argparse
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from fuzz import targets

ROOT = Path(__file__).parents[1]
WORK = ROOT / ".wiregate" / "atheris"
SECONDS_FOR_ONE_INPUT = 20


def fuzz(name: str, seconds: int) -> int:
    """Runs one target, prints its result, and returns its exit status."""
    folder = WORK / name
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    log = folder / "log.txt"
    # libFuzzer adds to the first folder only, so the committed corpus stays as it is.
    corpora = (folder / "corpus", targets.CORPUS / name)
    command = [sys.executable, "-m", "fuzz.worker", name, *map(str, corpora)]
    command += [f"-max_total_time={seconds}", f"-timeout={SECONDS_FOR_ONE_INPUT}"]
    command += [f"-artifact_prefix={folder}{os.sep}"]
    with log.open("wb") as output:
        done = subprocess.run(command, cwd=ROOT, stdout=output, stderr=output)
    text = log.read_text(encoding="utf-8", errors="replace")
    if finding := re.search(r"Test unit written to (.+)", text):
        print(f"{name}: FINDING\n  input: {finding[1]}\n  log:   {log}", flush=True)
        return 1
    runs = re.search(r"^Done (\d+) runs", text, re.M)
    if done.returncode or not runs:
        print(f"{name}: could not run; see {log}", flush=True)
        return 2
    print(f"{name}: nothing found in {int(runs[1]):,} inputs", flush=True)
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description="Fuzz our own parsers.")
    parser.add_argument("--seconds", type=int, default=60, help="for each target (default 60)")
    parser.add_argument("names", nargs="*", metavar="TARGET", help=", ".join(targets.NAMES))
    options = parser.parse_args()
    names = [name.lower().replace("-", "_") for name in options.names] or targets.NAMES
    if unknown := [name for name in names if name not in targets.NAMES]:
        parser.error(f"no target is named {unknown[0]!r}; choose from: {', '.join(targets.NAMES)}")
    if options.seconds < 1:
        parser.error("--seconds must be 1 or more")
    if find_spec("atheris") is None:
        parser.error("atheris is not installed; run: pip install -r fuzz/requirements.txt")
    statuses = [fuzz(name, options.seconds) for name in names]
    return 1 if 1 in statuses else max(statuses)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
