"""Running the installed command, as a user does."""

import json
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
SHARED_DATA = ROOT.parent / "shared" / "data"
WIREGATE = [sys.executable, "-m", "wiregate"]


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    report: dict | None

    @property
    def text(self):
        return self.stdout + self.stderr

    def results(self, *statuses):
        return [r for r in self.report["results"] if not statuses or r["status"] in statuses]


def command_line(*words):
    words = [str(word) for word in words]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def run_wiregate(folder, *arguments, stdin=b"", env=None):
    """Runs in `folder`. `run`, `replay` and `fuzz` also give their JSON report."""
    report = Path(folder) / "test-report.json"
    extra = ["--json", report] if arguments and arguments[0] in ("run", "replay", "fuzz") else []
    if extra:
        report.unlink(missing_ok=True)
    done = subprocess.run(
        [*WIREGATE, *map(str, (*arguments, *extra))],
        cwd=folder,
        input=stdin,
        env=env,
        capture_output=True,
        timeout=600,
    )
    stdout, stderr = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
    assert "Traceback (most recent call last)" not in stderr, stderr
    return Outcome(
        done.returncode,
        stdout,
        stderr,
        json.loads(report.read_bytes()) if report.exists() else None,
    )
