"""An adapter written for the release keeps working: its own reference, with its own kit."""

import json
import sys

import pytest

from tests.support.cli import command_line
from tests.support.release import released_environment
from wiregate.engine.bindings import Bindings
from wiregate.engine.catalogue import all_suites, profiles

pytestmark = pytest.mark.slow


@pytest.fixture
def released_adapter():
    site = released_environment()["PYTHONPATH"]
    start = f"import sys; sys.path.insert(0, {site!r}); import wiregate.refadapter.__main__"
    return command_line(sys.executable, "-P", "-c", start)


@pytest.mark.parametrize("profile", profiles())
def test_no_case_is_unsupported_or_in_error(wiregate, released_adapter, profile):
    """New cases may find real faults in it."""
    target = ("--adapter", released_adapter, "--timeout", 20, "--overlap", 16, "--effort", 0.3)
    run = wiregate("run", *target, "--profile", profile)
    lacking = [r for r in run.results("unsupported", "error") if not r.get("not_covered")]
    # Its M1 client really crashes, and may run a command twice, if it is interrupted.
    crash = "it crashed (Task exception was never retrieved)"
    lacking = [r for r in lacking if not (profile == "m1-client" and crash in r["message"])]
    assert [(result["case"], result["message"]) for result in lacking] == []
    assert run.results("pass")


def test_every_released_case_and_rule_keeps_its_id(wiregate):
    rules = json.loads(wiregate("rules", "--json", env=released_environment()).stdout)
    cases = [case for suite in all_suites().values() for case in suite.cases(Bindings())]
    assert {case for rule in rules for case in rule["cases"]} - {case.id for case in cases} == set()
    assert {rule["id"] for rule in rules} - {rule for case in cases for rule in case.rules} == set()
