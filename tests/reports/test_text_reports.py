"""The terminal, JSON and JUnit reports."""

import sys
from xml.etree import ElementTree as ET

import pytest

from tests.support.adapters import fake, mutated
from tests.support.cli import command_line
from wiregate.engine.schemas import schema_problem
from wiregate.engine.secrets import Secrets
from wiregate.engine.text import show_bytes


def test_text_from_an_adapter_stays_text(wiregate, tmp_path):
    case = ("--case", "canonical-json/array-order")
    run = wiregate("run", "--adapter", fake("hostile-text"), *case, "--junit", "r.xml")
    assert "<U+001B>[2J" in run.stdout
    assert "\x1b" not in run.text
    assert "\n::error" not in run.text
    assert "</failure><b>" in ET.parse(tmp_path / "r.xml").find(".//error").get("message")
    assert schema_problem("report", run.report) is None


@pytest.mark.parametrize(("strict", "counts"), [((), ("0", "1")), (("--strict",), ("1", "0"))])
def test_junit_fails_exactly_when_the_run_does(wiregate, tmp_path, strict, counts):
    target = ("--adapter", mutated("canonical_json", "drops-bom"), "--case", "canonical-json/bom-*")
    wiregate("run", *target, *strict, "--junit", "r.xml")
    root = ET.parse(tmp_path / "r.xml").getroot()
    assert (root.get("tests"), root.get("failures"), root.get("skipped")) == ("3", *counts)


def test_a_report_that_can_no_longer_be_written_does_not_hide_the_results(wiregate, tmp_path):
    (tmp_path / "adapter.py").write_text(
        "import os; os.remove('r.xml'); os.mkdir('r.xml')\n"
        "from wiregate.engine.reference import main; main()"
    )
    adapter = command_line(sys.executable, "adapter.py")
    run = wiregate("run", "--adapter", adapter, "--case", "digest/plain", "--junit", "r.xml")
    assert (run.status, "cannot write" in run.stderr, "1 passed" in run.stdout) == (2, True, True)


def test_long_bytes_are_shown_around_the_difference():
    shown = show_bytes("é".encode() * 500 + b"\xff\n" + b"a" * 500, around=1001)
    assert shown.startswith("...é")
    assert "é<xFF><U+000A>a" in shown
    assert shown.endswith("a... (1,502 bytes)")


@pytest.mark.parametrize(
    "text",
    [
        "known a/b+c=SECRET, and a%2Fb%2Bc%3DSECRET",
        "Authorization: Bearer SECRETSECRETSECRET",
        "eyJhbGciOiJIUzI1NiJ9.SECRET.SECRET",
        "ws://127.0.0.1/?tkn=SECRET123&x=1",
        '{"refresh_token": "SECRET123"}',
        "API_KEY=SECRET123 node adapter.js",
        "http://me:SECRET@127.0.0.1",
    ],
)
def test_secrets_are_masked(text):
    secrets = Secrets()
    secrets.add("a/b+c=SECRET")
    assert "SECRET" not in secrets.mask(text)
