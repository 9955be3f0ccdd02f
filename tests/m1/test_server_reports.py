"""One fault in a server is told as one, though it fails many cases."""

import re

import pytest

from tests.mutants.mutant import mutant
from tests.support.cli import command_line

APP, AGENTS = "m1.server.app", "m1.server.agents"
ANSWER, KNOWN = "        return StreamingResponse(", "return int(last_event_id) if"
BROKEN_RESUMES = {
    "skips-one": (AGENTS, KNOWN, "return int(last_event_id) + 1 if"),
    "skips-all": (AGENTS, KNOWN, "return len(self.frames) if"),
    "is-refused": (APP, ANSWER, f'        if position: raise Refusal("bad", "")\n{ANSWER}'),
    "stays-silent": (APP, ANSWER, f'        if position: session = Session("", "")\n{ANSWER}'),
}


def run_against(wiregate, edit, *options):
    adapter = command_line(*mutant("", "", *edit).command())
    return wiregate("run", "--adapter", adapter, *options)


@pytest.mark.slow
@pytest.mark.parametrize("name", BROKEN_RESUMES)
def test_a_broken_resume_is_named_once_and_alone(wiregate, name):
    suites = ("--suite", "m1-lifetimes", "--suite", "m1-actions")
    run = run_against(wiregate, BROKEN_RESUMES[name], *suites, "--timeout", 2, "--overlap", 16)

    assert re.findall(r"(?m)^(?:FAIL|ERROR) (\S+)", run.text) == ["m1-server.resume"], run.text
    assert {result["broken"] for result in run.results("fail")} == {"m1-server.resume"}


@pytest.mark.slow
def test_a_hook_that_raises_on_a_first_decision_is_an_error(wiregate):
    edit = (AGENTS, "execution.approved |= approved", 'raise ValueError("no database")')
    run = run_against(wiregate, edit, "--case", "*/outcome-at-every-stage")

    assert ["no database" in result["message"] for result in run.results("error")] == [True]
