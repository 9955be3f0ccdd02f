"""The suites pass what the rules allow, and explain what they do not."""

import sys
from pathlib import Path

import pytest

from tests.support.cli import command_line
from wiregate.areas.retry.backoff import judge_reply
from wiregate.areas.retry.eligibility import judge
from wiregate.engine.vectors import load_vectors


def run_client(wiregate, *traits):
    adapter = command_line(sys.executable, Path(__file__).with_name("other_client.py"), *traits)
    return wiregate("run", "--adapter", adapter)


def test_the_reference_passes_strictly(wiregate):
    suites = ("--suite", "retry", "--suite", "retry-backoff")
    outcome = wiregate("run", "--reference", "--strict", *suites)
    assert outcome.status == 0, outcome.text


def test_generated_probes_would_give_every_vector_its_outcome_and_rule():
    for vector in (*load_vectors("retry").values(), *load_vectors("retry-backoff").values()):
        if vector.op != "retry.wait":
            reply = vector.params.get("reply")
            judged = judge_reply(reply) if reply else judge(vector.params)
            assert (judged.ok, judged.rule) == (vector.ok, vector.rule), vector.id


def test_the_fixed_op_alone_runs_the_retry_suite(wiregate):
    outcome = run_client(wiregate)
    assert (outcome.status, outcome.report["suites"]) == (0, ["retry"]), outcome.text
    assert outcome.results() == outcome.results("pass")


def test_giving_up_early_only_warns(wiregate):
    outcome = run_client(wiregate, "backoff", "two-retries")
    assert outcome.status == 0, outcome.text
    assert {result["broken"] for result in outcome.results("warn")} == {"retry.all-three-retries"}


def test_zero_for_false_fails_with_its_cause(wiregate):
    outcome = run_client(wiregate, "zero")
    assert outcome.status == 1
    assert all("0 == False" in result["cause"] for result in outcome.results("fail"))


def test_further_methods_fail_until_the_binding_lists_them(wiregate, tmp_path):
    before = run_client(wiregate, "history")
    methods = '["thread/read", "thread/turns/list"]'
    (tmp_path / "wiregate.toml").write_text(
        f"effort = 3\n[binding.retry]\nextra_methods = {methods}\n"
    )
    after = run_client(wiregate, "history")

    assert before.status == 1
    assert "extra_methods" in before.text
    assert after.status == 0, after.text
    assert "thread/turns/list" in after.text


@pytest.mark.parametrize("line", ['extra_methods = ["account/read"]', 'extra_method = ["a"]'])
def test_a_binding_that_is_misspelled_or_lifts_a_condition_is_refused(wiregate, tmp_path, line):
    (tmp_path / "wiregate.toml").write_text(f"[binding.retry]\n{line}\n")
    outcome = wiregate("run", "--reference", "--suite", "retry")
    assert outcome.status == 2
    assert "extra_methods" in outcome.stderr
