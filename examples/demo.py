"""`make demo`: the reference on the five pure suites, then four real canonicalizers."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PEERS = "examples/typescript/dist/examples/typescript/peers"
PURE_SUITES = ("canonical-json", "digest", "endpoint", "token-file", "retry")

# What is judged, how, and the exit status that it earns.
RUNS = (
    ("the reference", ["--reference", *(f"--suite={name}" for name in PURE_SUITES)], 0),
    ("npm canonicalize", f"node {PEERS}/npm-canonicalize.js", 0),
    ("PyPI rfc8785", "python examples/python/pypi_rfc8785.py", 0),
    ("Python's json.dumps", "python examples/python/json_dumps.py", 1),
    ("JavaScript's sort-and-rebuild", f"node {PEERS}/sort-and-rebuild.js", 1),
)


def main() -> None:
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for subject, target, expected in RUNS:
        options = (
            ["--suite=canonical-json", "--adapter", target] if isinstance(target, str) else target
        )
        print(f"\n$ wiregate run --brief {shlex.join(options)}", flush=True)
        command = [sys.executable, "-m", "wiregate", "run", "--brief", *options]
        status = subprocess.run(command, cwd=ROOT, env=os.environ | {"PATH": path}).returncode
        if status != expected:
            sys.exit(f"{subject} should have exited {expected}, not {status}")


if __name__ == "__main__":
    main()
