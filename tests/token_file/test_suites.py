"""The suites pass what the rules allow, and explain what they do not."""

import sys
from pathlib import Path

import pytest

from tests.support.cli import command_line
from wiregate.areas.token_file.oracle import judge_contents, judge_path
from wiregate.engine.probe import unb64
from wiregate.engine.vectors import load_vectors, to_probe

# Several of these can describe one accepted file.
ACCEPTING = {f"token-file.{name}" for name in ("value", "min-length", "max-size", "bom", "trim")}


def adapter(name):
    return command_line(sys.executable, Path(__file__).with_name("other_clients.py"), name)


def broken(outcome):
    assert outcome.results("error", "unsupported") == []
    return {result["broken"].partition(".")[2] for result in outcome.results("fail", "warn")}


def test_the_reference_passes_strictly(wiregate):
    suites = ("--suite", "token-file", "--suite", "token-path")
    outcome = wiregate("run", "--reference", "--strict", *suites)
    assert outcome.status == 0, outcome.text


def test_the_oracle_gives_every_file_vector_its_outcome_and_rule():
    for vector in load_vectors("token-file").values():
        stated = to_probe(vector)
        judged = judge_contents(unb64(stated.params["bytes_b64"]))
        assert (judged.ok, judged.refusal_breaks) == (stated.ok, stated.refusal_breaks), vector.id
        assert judged.rule in (ACCEPTING if stated.ok else {stated.rule}), vector.id


def test_the_oracle_gives_every_path_vector_its_outcome_and_rule():
    for vector in load_vectors("token-path").values():
        judged = judge_path(**vector.params)
        assert (judged.ok, judged.rule) == (vector.ok, vector.rule), vector.id


@pytest.mark.parametrize(
    ("name", "warnings"),
    [
        ("dotnet", set()),
        ("old-unicode", set()),
        ("ascii", {"unicode-trim"}),
        ("javascript", {"unicode-trim", "stray-bom"}),
    ],
)
@pytest.mark.slow
def test_each_permitted_way_to_trim_conforms(wiregate, name, warnings):
    outcome = wiregate("run", "--adapter", adapter(name), "--suite", "token-file", "--effort", 2)
    assert (outcome.status, broken(outcome)) == (0, warnings), outcome.text


def test_pythons_strip_fails_with_its_cause(wiregate):
    outcome = wiregate("run", "--adapter", adapter("python"), "--suite", "token-file")

    assert (outcome.status, broken(outcome)) == (1, {"control"})
    assert all("Python's strip()" in result["cause"] for result in outcome.results("fail"))


def test_a_path_check_that_keeps_only_the_musts_conforms(wiregate):
    outcome = wiregate("run", "--adapter", adapter("ascii"), "--suite", "token-path", "--effort", 2)
    assert (outcome.status, broken(outcome)) == (0, {"characters", "device-name", "trailing-dot"})


def test_a_windows_client_conforms_once_it_says_so(wiregate, tmp_path):
    arguments = ("run", "--adapter", adapter("dotnet"), "--suite", "token-path")
    before = wiregate(*arguments)
    (tmp_path / "wiregate.toml").write_text('[binding.token-path]\nplatforms = ["windows"]\n')
    after = wiregate(*arguments)

    assert before.status == 1
    assert "[binding.token-path]" in before.text
    assert (after.status, broken(after)) == (0, {"device-name", "trailing-dot"})
    assert not any("/posix-" in result["case"] for result in after.results())


@pytest.mark.parametrize("platforms", ["[]", '["linux"]', '"windows"'])
def test_a_binding_must_name_a_known_platform(wiregate, tmp_path, platforms):
    (tmp_path / "wiregate.toml").write_text(f"[binding.token-path]\nplatforms = {platforms}\n")
    outcome = wiregate("run", "--reference", "--suite", "token-path")
    assert outcome.status == 2
    assert "platforms" in outcome.stderr
