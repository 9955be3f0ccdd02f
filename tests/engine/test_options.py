"""Targets, selection and wiregate.toml."""

import json
import shutil
import sys

import pytest

from tests.support.adapters import fake, mutated
from tests.support.cli import ROOT, command_line

ONE = ("--case", "canonical-json/array-order")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "nothing to test"),
        (("--reference", "--adapter", "x"), "only one of"),
        (("--reference", "--suite", "canonical_json"), "did you mean 'canonical-json'"),
        (("--reference", "--suite", "m1-server"), "use --profile"),
        (("--reference", "--profile", "m1client"), "did you mean 'm1-client'"),
        (("--reference", *ONE, "--case", "digest/nothing"), "'digest/nothing' matches no"),
        (("--reference", "--config", "gone.toml"), "cannot read gone.toml"),
        (("--reference", "--timeout", "0"), "timeout"),
        (("--reference", *ONE, "--shard", "3/2"), "I/N"),
        (("--url", "ws://server.invalid", "--profile", "app-server"), "--allow-remote"),
        (("--url", "ws://me:pw@127.0.0.1:1"), "user name or password"),
        (("--url", "127.0.0.1:1"), "http, https, ws or wss"),
        (("--url", "ws://127.0.0.1:1"), "what kind of server"),
        (("--url", "ws://127.0.0.1:1", "--suite", "digest"), "would go unused"),
    ],
)
def test_a_run_that_makes_no_sense_is_refused(wiregate, arguments, message):
    run = wiregate("run", *arguments)
    assert (run.status, message in run.stderr) == (2, True), run.stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'adaptr = "x"', "unknown key 'adaptr'; did you mean 'adapter'?"),
        (b"reference = true", "unknown key 'reference'"),
        (b"format = 2", "format version"),
        (b"adapter = ", "not valid TOML"),
        ('adapter = "x"'.encode("utf-16"), "UTF-16"),
        ('adapter = "x"'.encode("utf-16-le"), "UTF-16"),
        (b'adapter = "x"\n[binding.digets]', "did you mean 'digest'?"),
        (b'adapter = "x"\n[binding.digest]\nenvelop = "array"', "did you mean 'envelope'?"),
        (b'adapter = "x"\n[binding.digest]\nenvelope = "list"', "'object' or 'array'"),
    ],
)
def test_a_bad_config_names_the_cause(wiregate, tmp_path, content, message):
    (tmp_path / "wiregate.toml").write_bytes(content)
    run = wiregate("run")
    assert (run.status, message in run.stderr) == (2, True), run.stderr


def test_a_config_with_bom_crlf_and_spaces_works_from_another_folder(wiregate, tmp_path):
    folder = tmp_path / "my project"
    folder.mkdir()
    shutil.copy(ROOT / "tests/engine/fake_adapter.py", folder / "my adapter.py")
    adapter = json.dumps(command_line(sys.executable, "my adapter.py", "honest"))
    text = f'adapter = {adapter}\r\n\r\nsuites = ["Canonical-JSON"]\r\njunit = "out/r.xml"\r\n'
    (folder / "wiregate.toml").write_bytes(text.encode("utf-8-sig"))
    assert wiregate("run", "--config", folder / "wiregate.toml", *ONE).status == 0
    assert (folder / "out" / "r.xml").exists()


def test_the_command_line_replaces_the_configs_target(wiregate, tmp_path):
    (tmp_path / "wiregate.toml").write_text('filter = "no-such-filter"')
    assert wiregate("run", "--adapter", fake("honest"), *ONE).status == 0


def test_with_no_suite_the_verdict_names_what_was_left_out(wiregate):
    run = wiregate("run", "--adapter", fake("honest"), "--effort", 0.1)
    assert (run.status, run.report["suites"]) == (0, ["canonical-json"])
    assert "endpoint" in run.report["left_out"]
    assert "endpoint" in run.stdout


def test_an_unsupported_suite_that_was_asked_for_is_no_pass(wiregate):
    run = wiregate("run", "--adapter", fake("honest"), *ONE, "--case", "digest/plain")
    assert (run.status, [r["status"] for r in run.results()]) == (1, ["pass", "unsupported"])
    assert wiregate("run", "--adapter", fake("honest"), "--suite", "digest").status == 2


def test_a_broken_should_fails_only_under_strict(wiregate):
    target = ("--adapter", mutated("canonical_json", "drops-bom"), "--case", "canonical-json/bom-*")
    run = wiregate("run", *target)
    assert (run.status, len(run.results("warn"))) == (0, 1)
    assert wiregate("run", *target, "--strict").status == 1


def test_a_secret_in_the_command_stays_out_of_the_report(wiregate):
    run = wiregate("run", "--adapter", f"{fake('refuses-everything')} --api-token hunter2x", *ONE)
    assert "--api-token" in run.results()[0]["replay"]
    assert "hunter2x" not in run.text + json.dumps(run.report)


def test_rules_lists_each_rule_with_its_cases(wiregate):
    (rule,) = json.loads(wiregate("rules", "canonical-json.bom", "--json").stdout)
    assert (rule["id"], rule["level"], rule["origin"]) == (
        "canonical-json.bom",
        "SHOULD",
        "decided",
    )
    assert "canonical-json/bom-before-text" in rule["cases"]
    assert wiregate("rules", "nothing").status == 2
