"""The suites pass what is correct, however it is written, and keep their origins apart."""

import re
import sys
from pathlib import Path

from tests.mutants.hunt import cases_of
from tests.mutants.mutant import editor
from tests.support.cli import command_line
from wiregate.engine.area import SPEC
from wiregate.engine.rules import catalogue

PATIENT = ("--strict", "--timeout", 30)
ORIGINS = {
    "ahp-protocol": "AHP",
    "ahp-registry": "VS Code",
    "ahp-mocha": "Mocha",
    "ahp-host": "AHP",
    "ahp-host-token": "VS Code",
    "ahp-host-turns": "AHP",
}


def test_the_reference_passes_both_profiles(wiregate):
    run = wiregate(
        "run", "--reference", "--profile", "ahp-client", "--profile", "ahp-host", *PATIENT
    )

    assert run.status == 0, run.text
    assert set(run.report["suites"]) == set(ORIGINS)
    assert len(run.results("pass")) >= 70
    assert "Warning" not in run.stderr


def test_a_client_that_is_not_mocha_passes_the_protocol_suite(wiregate):
    adapter = command_line(sys.executable, Path(__file__).with_name("plain_client.py"))

    run = wiregate("run", "--adapter", adapter, *PATIENT)

    assert run.report["suites"] == ["ahp-protocol"]
    # It declares no timeout.
    assert {result["case"] for result in run.results("fail", "warn", "error", "unsupported")} == {
        "ahp-protocol/host-stalls/upgrade",
        "ahp-protocol/host-stalls/initialize",
    }, run.text
    assert not run.results("fail", "warn", "error"), run.text


def test_a_mocha_that_chooses_otherwise_where_it_may_passes(wiregate):
    edits = [
        ("limits", "channels: int = 16", "channels: int = 15"),  # It counts the root.
        ("limits", "echo_timeout_ms: int = 8_000", "echo_timeout_ms: int = 45_000"),
        ("limits", "policy_timeout_ms: int = 5_000", "policy_timeout_ms: int = 31_000"),
        ("limits", "request_timeout_ms: int = 10_000", "request_timeout_ms: int = 2_000"),
        ("limits", "history_pages: int = 20", "history_pages: int = 1"),
        ("connection", "Code.PERMISSION_DENIED", "Code.METHOD_NOT_FOUND"),
        ("remote", "self._client_seq = count(1)", "self._client_seq = count(0, 10)"),
        ("authorization", "in self.target.with_parent:", "in self.target.with_parent[::-1]:"),
        (
            "client",
            "await asyncio.gather(*map(self._visit, chosen))",
            "for entry in chosen[::-1]:\n                await self._visit(entry)",
        ),
    ]
    variant = editor("ahp", "ahp-mocha")("variant", "none", *edits[0], *edits[1:])

    run = wiregate(
        "run", "--adapter", command_line(*variant.command()), "--suite", "ahp-mocha", *PATIENT
    )

    assert run.status == 0, run.text


def test_each_suite_checks_rules_of_one_origin():
    found = {
        (case.suite, catalogue()[rule].source.partition(";")[0])
        for case in cases_of("ahp")
        for rule in case.rules
    }
    assert found == set(ORIGINS.items())


def test_nothing_that_is_unconfirmed_is_a_must():
    pages = (page.read_text(encoding="utf-8") for page in (SPEC / "ahp").glob("*.md"))
    sections = [section for page in pages for section in page.split("\n### ")[1:]]
    marked = [re.match(r"`(.+)`", text)[1] for text in sections if "**Unconfirmed" in text]
    assert marked
    assert [rule for rule in marked if catalogue()[rule].level == "MUST"] == []
