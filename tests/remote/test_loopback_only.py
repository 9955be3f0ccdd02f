"""No case makes even a reckless client reach anything but loopback.

The adapter and the runner each run under an audit hook that ends the process before any other
address is dialled or any other name is resolved.
"""

import json
import subprocess
import sys

import pytest

from tests.mutants.launcher import OFF_LOOPBACK
from tests.mutants.mutant import mutant
from tests.support.cli import ROOT, command_line

GUARDED_RUNNER = (
    "import sys; from tests.mutants.launcher import guard; sys.addaudithook(guard);"
    "from wiregate.cli.main import main; main()"
)
# It takes any ws URL and any answer for localhost, dials foreign addresses first, and has no proxy.
RECKLESS = [
    ("endpoint.urls", 'if not secure and kind not in ("localhost", "loopback"):', "if False:"),
    ("remote.network", "not all(map(is_loopback_address, addresses))", "False"),
    ("remote.network", "in addresses:", "in sorted(addresses, key=is_loopback_address):"),
    ("remote.network", "self._proxies.choose(endpoint)", "None"),
]
IGNORES_HOOKS = {
    "dial": ("remote.network", "await self._dial(", "await system_dial("),
    "lookup": ("remote.network", "await self._resolve(", "await system_resolve("),
}


def run_guarded(tmp_path, edits, *selection):
    adapter = command_line(*mutant("reckless", "", *edits[0], also=edits[1:]).command())
    report = tmp_path / "report.json"
    options = ["--adapter", adapter, "--json", report, "--replays", tmp_path, "--effort", "0.1"]
    done = subprocess.run(
        [sys.executable, "-c", GUARDED_RUNNER, "run", *options, *selection],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert OFF_LOOPBACK not in done.stdout + done.stderr + report.read_text("utf-8")
    assert done.returncode == 1, done.stdout + done.stderr
    return json.loads(report.read_bytes())["results"]


@pytest.mark.slow
def test_foreign_addresses_end_at_the_dial_hook(tmp_path):
    results = run_guarded(tmp_path, RECKLESS, "--case", "remote-route/*", "--case", "remote-h*")

    steps = [step["text"] for result in results for step in result.get("timeline") or ()]
    assert any(step.startswith("event dial") and "192.0.2.1" in step for step in steps)
    assert [result["case"] for result in results if result["status"] == "error"] == []


@pytest.mark.parametrize("hook", IGNORES_HOOKS)
@pytest.mark.slow
def test_a_client_that_goes_around_a_hook_is_shown_nothing_foreign(tmp_path, hook):
    edits = [*RECKLESS, IGNORES_HOOKS[hook]]
    cases = ("remote-route/*", "remote-health/foreign-*", "remote-health/behind-*")

    results = run_guarded(tmp_path, edits, *(word for case in cases for word in ("--case", case)))

    assert any("hook" in (result.get("message") or "") for result in results)
