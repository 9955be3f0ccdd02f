"""Shrinking, seeds, replay files and regressions."""

import json
import shlex

import pytest

from tests.support.adapters import fake, mutated

SORT = ("--adapter", mutated("canonical_json", "code-point-sort"))
NAMES = ("--case", "canonical-json/generated/names")


def test_a_failure_is_shrunk_explained_and_replayed_by_its_own_command(wiregate, tmp_path):
    (found,) = wiregate("run", *SORT, *NAMES).results("fail")
    assert found["input"].count(":") == 2
    assert "code point" in found["cause"]

    _, *arguments = shlex.split(found["replay"])
    again = wiregate(*arguments)
    assert (again.status, again.results()[0]["actual"]) == (1, found["actual"])
    assert wiregate("replay", arguments[1], "--reference").status == 0
    (saved,) = (tmp_path / ".wiregate/replays").iterdir()
    assert wiregate("replay", saved, *SORT).status == 1
    assert "launcher" not in saved.read_text()

    saved = ("--regressions", ".wiregate/replays", "--case", "canonical-json/*@*")
    assert wiregate("run", *SORT, *saved).status == 1
    assert wiregate("run", "--reference", *saved).status == 0


def test_a_seed_decides_the_inputs_whatever_else_is_loaded(wiregate, tmp_path):
    def inputs(*options):
        (tmp_path / "inputs").unlink(missing_ok=True)
        wiregate("run", "--adapter", fake("records"), *NAMES, *options)
        return (tmp_path / "inputs").read_text().split()

    first = inputs("--seed", 1)
    assert len(set(first)) > 30
    assert first == inputs("--seed", 1, "--case", "m1-login/*") != inputs("--seed", 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 9}, "format version"),
        ({"case": "canonical-json/generated/gone"}, "no case is named"),
        ({"input": ["approve"]}, "not of the kind"),
        ({"input": {"op": "canonicalize"}}, "rule"),
        ({"input": {"op": "x", "rule": "canonical-json.bom", "params": {}}}, "does not belong"),
        ({"input": {"op": "canonicalize", "rule": "canonical-json.bom", "params": {}}}, "json_b64"),
    ],
)
def test_a_damaged_replay_file_is_refused(wiregate, tmp_path, change, message):
    replay = {"format": 1, "case": NAMES[1], "input": {}} | change
    (tmp_path / "r.json").write_text(json.dumps(replay))
    run = wiregate("replay", "r.json", "--reference")
    assert (run.status, message in run.stderr) == (2, True), run.stderr


def test_an_input_that_was_cut_short_is_refused(wiregate):
    (found,) = wiregate("run", *SORT, *NAMES).results("fail")
    run = wiregate("replay", shlex.split(found["replay"])[2][:-9], "--reference")
    assert (run.status, "cut short" in run.stderr) == (2, True)
