"""VS Code 1.139.1's real agent host, with no editor window and no model signed in."""

import json
import sys
import tomllib
from pathlib import Path

import pytest

from tests.interop.vscode.sandbox import run_beside_host
from tests.support.cli import WIREGATE

pytestmark = pytest.mark.interop

HERE = Path(__file__).parent
BASELINE = HERE / "baseline.toml"


def test_the_reference_client_discovers_negotiates_and_lists():
    run = run_beside_host(sys.executable, HERE / "list_sessions.py", "{user_data}")

    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == {
        "over_a_socket": True,
        "at_first": {
            "hosts": 1,
            "sessions": 0,
            "partial": False,
            "records": {"taken": 1},
            "failures": {},
        },
        "draft": "creating",
        "listed": True,
        "turn_kept": True,
    }


def test_it_departs_from_the_rules_exactly_as_the_baseline_says(tmp_path, record_property):
    report = tmp_path / "report.json"

    run = run_beside_host(
        *(*WIREGATE, "run", "--url", "{url}", "--token-file", "{token_file}", "--strict"),
        *("--profile", "ahp-host", "--timeout", 10),
        *("--suite", "ahp-host-sessions", "--suite", "ahp-host-turns"),
        *("--baseline", BASELINE, "--json", report),
        tcp=True,
    )

    assert run.returncode == 0, run.stdout + run.stderr
    results = json.loads(report.read_bytes())["results"]
    waived = {result["case"] for result in results if result["status"] != "pass"}
    assert waived == {entry["case"] for entry in tomllib.loads(BASELINE.read_text())["waive"]}
    record_property("summary", f"VS Code host: {len(results)} cases, {len(waived)} in the baseline")


def test_its_socket_is_reached_through_its_registry_entry():
    run = run_beside_host(
        *(sys.executable, HERE / "by_entry.py", "{user_data}", "--strict", "--timeout", 30),
        *("--case", "ahp-host-token/*", "--case", "ahp-host/generated/connection"),
    )

    assert run.returncode == 0, run.stdout + run.stderr
