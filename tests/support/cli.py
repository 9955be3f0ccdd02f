"""Running the installed command, as a user does."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.forks import CAN_FORK, run_command, warm_process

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


def _run_forked(folder, words, stdin):
    with tempfile.TemporaryDirectory() as streams:
        for number, data in enumerate((stdin, b"", b"")):
            Path(streams, str(number)).write_bytes(data)
        process = warm_process(run_command, folder, words, streams, dict(os.environ))
        process.start()
        process.join(600)
        process.kill()
        output = (Path(streams, name).read_bytes() for name in "12")
        return subprocess.CompletedProcess(words, process.exitcode, *output)


def run_wiregate(folder, *arguments, stdin=b"", env=None):
    """Runs in `folder`. `run`, `replay` and `fuzz` also give their JSON report."""
    report = Path(folder) / "test-report.json"
    extra = ["--json", report] if arguments and arguments[0] in ("run", "replay", "fuzz") else []
    if extra:
        report.unlink(missing_ok=True)
    words = [*map(str, (*arguments, *extra))]
    if env is None and CAN_FORK:
        done = _run_forked(folder, words, stdin)
    else:
        options = {"cwd": folder, "input": stdin, "env": env, "capture_output": True}
        done = subprocess.run([*WIREGATE, *words], timeout=600, **options)
    stdout, stderr = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
    assert "Traceback (most recent call last)" not in stderr, stderr
    return Outcome(
        done.returncode,
        stdout,
        stderr,
        json.loads(report.read_bytes()) if report.exists() else None,
    )
