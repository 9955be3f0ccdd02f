"""The plugin, in a user's repository and a pytest process of its own."""

import os
import shlex
import subprocess
import sys
import textwrap

import pytest
import tomli_w

from tests.support.cli import WIREGATE

HEAD = """
import json
from wiregate.pytest_plugin import conformance
from wiregate_kit import Adapter, Unsupported
from wiregate_ref.canonical import canonicalize
from wiregate_ref.refusal import Refusal

def kit(function):
    ops = {"canonicalize": lambda params: {"canonical": function(params["json"])}}
    return Adapter("mine", "1", ops, refusals=(Refusal,))

def dumps(text):
    return json.dumps(json.loads(text), separators=(",", ":")).encode()

def unfilled(text):
    raise Unsupported("not yet")
"""
# With `dumps`, the first passes, the second breaks a MUST and the third a SHOULD.
GOOD, BAD, LAX = (f"canonical-json/{name}" for name in ("array-of-one", "nan", "duplicate"))


@pytest.fixture
def project(tmp_path):
    """Writes the test module, if one is given, and runs pytest."""
    (tmp_path / "pytest.ini").write_text("[pytest]\nfilterwarnings = error\n")

    def run(source, *arguments, folder=tmp_path):
        if source:
            (tmp_path / "test_gate.py").write_text(HEAD + textwrap.dedent(source))
        env = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
        return subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "-ra", "-p", "no:hypothesispytest", *arguments],
            cwd=folder,
            env=env,
            capture_output=True,
            text=True,
            timeout=600,
        )

    return run


def gate(function, *cases, more=""):
    return f"test_gate = conformance(adapter=kit({function}), cases={list(cases)}, {more})"


def assert_ends(done, status, counts):
    assert (done.returncode, done.stdout.splitlines()[-1].partition(" in ")[0]) == (
        status,
        counts,
    ), done.stdout + done.stderr


def test_a_must_fails_with_its_lesson_and_a_should_only_under_strict(project):
    done = project(gate("dumps", GOOD, BAD, LAX))
    assert_ends(done, 1, "1 failed, 1 passed, 1 xfailed")
    assert "FAIL canonical-json.non-finite (MUST)" in done.stdout
    assert "Only the cases that match" in done.stdout
    replay = next(line for line in done.stdout.splitlines() if line.startswith("  replay"))
    assert_ends(project(None, *shlex.split(replay)[2:]), 1, "1 failed")
    strict = project(None, "--wiregate-strict", "-k", "canonical-json.duplicate-name")
    assert_ends(strict, 1, "1 failed, 2 deselected")


def test_the_baseline_waives_but_not_when_stale_expired_or_unknown(project, tmp_path):
    def waive(*entries):
        table = {"format": 1, "waive": [{"reason": "known"} | entry for entry in entries]}
        (tmp_path / "known.toml").write_text(tomli_w.dumps(table))

    (tmp_path / "elsewhere").mkdir()
    source = gate("dumps", GOOD, BAD, more="baseline='known.toml'")
    waive({"case": BAD})
    assert_ends(project(source, "..", folder=tmp_path / "elsewhere"), 0, "1 passed, 1 xfailed")
    waive({"case": BAD, "expires": "2001-01-01"}, {"case": GOOD}, {"case": "canonical-json/no"})
    done = project(source)
    assert_ends(done, 1, "3 failed")
    assert all(word in done.stdout for word in ("expired", "is stale", "is unknown"))


def test_an_unfilled_op_is_no_pass(project):
    assert_ends(project(gate("unfilled", GOOD, LAX)), 1, "1 failed, 1 skipped")


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_gate_in_which_nothing_ran_fails(project, workers):
    done = project(gate("unfilled", LAX), "-n", workers)
    assert_ends(done, 1, "1 skipped")
    assert "COULD NOT RUN" in done.stdout


def test_a_config_file_with_a_command_is_spread_over_workers(project, tmp_path):
    config = {"adapter": [*WIREGATE, "adapter"], "cases": ["canonical-json/array-of-???"]}
    (tmp_path / "wiregate.toml").write_text(tomli_w.dumps(config))
    assert project(None).returncode == pytest.ExitCode.NO_TESTS_COLLECTED
    assert_ends(project(None, "wiregate.toml", "-n", "2"), 0, "2 passed")


def test_generated_cases_run_in_process_and_leave_the_event_loop_free(project):
    source = gate("canonicalize", "canonical-json/generated/names", more="effort=0.1")
    source += "\ndef test_mine():\n    import asyncio; asyncio.run(asyncio.sleep(0))"
    assert_ends(project(source), 0, "2 passed")


def test_wrong_settings_are_named(project, tmp_path):
    mistakes = {
        "": "nothing to test",
        "adapter='x', suites=['canonical']": "did you mean 'canonical-json'",
        "adapter='x', profile='m1-server'": "did you mean 'profiles'",
        "app=kit, url='http://127.0.0.1:80'": "with app, url must be like",
        "adapter='exit 3'": "exited with status 3",
    }
    gates = (f"test_{number} = conformance({words})" for number, words in enumerate(mistakes))
    done = project("\n".join(gates))
    assert_ends(done, pytest.ExitCode.INTERRUPTED, "5 errors")
    assert [cause for cause in mistakes.values() if cause not in done.stdout] == []
    assert "Traceback" not in done.stdout


def test_without_the_plugin_a_gate_fails_instead_of_vanishing(project):
    done = project(gate("canonicalize", GOOD), "-p", "no:wiregate")
    assert_ends(done, 1, "1 failed")
    assert "plugin is not loaded" in done.stdout


def test_where_it_is_not_used_it_imports_nothing_else(project, tmp_path):
    (tmp_path / "test_plain.py").write_text(
        "import sys\n"
        "def test_plain():\n"
        "    loaded = {name for name in sys.modules if name.startswith(('wiregate', 'pydantic'))}\n"
        "    plugin = 'wiregate.pytest_plugin'\n"
        "    assert loaded == {'wiregate', plugin, plugin + '.summary'}\n"
    )
    assert_ends(project(None), 0, "1 passed")
