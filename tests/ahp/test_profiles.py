"""The suites pass what is correct, however it is written, and keep their origins apart."""

import re
import sys
from pathlib import Path

import pytest

from tests.mutants.hunt import cases_of
from tests.mutants.mutant import editor
from tests.support.cli import command_line
from wiregate.engine.area import SPEC
from wiregate.engine.rules import catalogue

PATIENT = ("--strict", "--timeout", 30)
PLAIN = command_line(sys.executable, Path(__file__).with_name("plain_client.py"))
ORIGINS = {
    "ahp-protocol": "AHP",
    "ahp-registry": "VS Code",
    "ahp-mocha": "Mocha client",
    "ahp-host": "AHP",
    "ahp-host-token": "VS Code",
    "ahp-host-sessions": "AHP",
    "ahp-host-turns": "AHP",
}


@pytest.mark.slow
def test_the_reference_passes_both_profiles(wiregate):
    run = wiregate(
        "run", "--reference", "--profile", "ahp-client", "--profile", "ahp-host", *PATIENT
    )

    assert run.status == 0, run.text
    assert set(run.report["suites"]) == set(ORIGINS)
    assert len(run.results("pass")) >= 70
    assert "Warning" not in run.stderr


@pytest.mark.slow
def test_a_client_that_is_not_mocha_passes_the_protocol_suite(wiregate):
    run = wiregate("run", "--adapter", PLAIN, *PATIENT)

    assert run.report["suites"] == ["ahp-protocol"]
    # It declares no timeout.
    assert {result["case"] for result in run.results("fail", "warn", "error", "unsupported")} == {
        "ahp-protocol/host-stalls/upgrade",
        "ahp-protocol/host-stalls/initialize",
    }, run.text
    assert not run.results("fail", "warn", "error"), run.text


@pytest.mark.slow
def test_a_mocha_that_chooses_otherwise_where_it_may_passes(wiregate):
    edits = [
        ("limits", "channels: int = 16", "channels: int = 15"),  # It counts the root.
        ("limits", "echo_timeout_ms: int = 8_000", "echo_timeout_ms: int = 45_000"),
        ("limits", "policy_timeout_ms: int = 5_000", "policy_timeout_ms: int = 31_000"),
        ("limits", "request_timeout_ms: int = 10_000", "request_timeout_ms: int = 2_000"),
        ("limits", "history_pages: int = 20", "history_pages: int = 1"),
        (  # It hangs up on a host that refuses anything, and quotes the URI that it declines.
            "connection",
            '                if "error" in reply:\n',
            '                if "error" in reply:\n'
            "                    asyncio.get_running_loop().call_soon(self.close)\n",
        ),
        ("connection", '"Declined"', "str(message.params)"),
        (  # It has one action in flight on a host at a time.
            "lease",
            "        await self._host.dispatch(channel.uri, action)",
            "        import asyncio\n"
            "        async with vars(self._host).setdefault('one', asyncio.Lock()):\n"
            "            await self._host.dispatch(channel.uri, action)",
        ),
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


def variant(*edits):
    return command_line(*editor("ahp", "ahp")("variant", "none", *edits[0], *edits[1:]).command())


def test_a_client_with_no_version_in_common_stops_the_run(wiregate):
    adapter = variant(("remote", '"protocolVersions": [VERSION]', '"protocolVersions": ["2.0.0"]'))

    run = wiregate("run", "--adapter", adapter, "--suite", "ahp-protocol", *PATIENT)

    assert (run.status, run.text.count("no AHP version in common")) == (2, 1), run.text


def test_a_host_with_no_version_in_common_stops_the_run(wiregate):
    adapter = variant(("protocol", "_COMPATIBLE.fullmatch(version)", "False"))

    run = wiregate("run", "--adapter", adapter, "--suite", "ahp-host", *PATIENT)

    assert (run.status, run.text.count("no AHP version in common")) == (2, 1), run.text


@pytest.mark.slow
@pytest.mark.parametrize("speaks", ["1.", "0.9."])
def test_a_host_of_one_baseline_passes(wiregate, speaks):
    usable = "_COMPATIBLE.fullmatch(version)"
    adapter = variant(("protocol", usable, f"{usable} and version.startswith({speaks!r})"))

    run = wiregate("run", "--adapter", adapter, "--suite", "ahp-host", *PATIENT)

    assert run.status == 0, run.text


@pytest.mark.slow
def test_a_client_that_does_not_page_passes_once_it_says_so(wiregate, tmp_path):
    adapter = variant(("catalogue", "if cursor is None:", "if True:"))
    options = ("run", "--adapter", adapter, "--suite", "ahp-protocol", *PATIENT)
    (config := tmp_path / "declared.toml").write_text('absent = ["paging"]')

    assert wiregate(*options, "--case", "*/three-pages", "--timeout", 1).status == 1
    declared = wiregate(*options, "--config", config)
    assert declared.status == 0, declared.text


@pytest.mark.slow
def test_a_mocha_that_leaves_a_loaded_chats_session_passes(wiregate):
    listens = "        self._held[-1].listeners.append(self._progress)\n"
    leaves = (
        "        if self.target.chat:\n"
        "            self._host.release(self._held.pop(0).uri)\n"
        # With the session gone, it has no list of chats to look in.
        "            self._session_lists = lambda _chat: True\n"
    )
    adapter = variant(("lease", listens, listens + leaves))

    run = wiregate("run", "--adapter", adapter, "--suite", "ahp-mocha", "--timeout", 30)

    assert run.status == 0, run.text
    # It cannot know of a chat's removal, which is why ahp-mocha.removed-chat is only a SHOULD.
    others = [(each["case"], each["status"]) for each in run.results() if each["status"] != "pass"]
    assert others == [("ahp-mocha/chats-come-and-go", "warn")], run.text


def test_each_suite_checks_rules_of_one_origin():
    found = {
        (case.suite, catalogue()[rule].source.partition(" § ")[0])
        for case in cases_of("ahp")
        for rule in case.rules
        if catalogue()[rule].origin == "stated"
    }
    assert found == set(ORIGINS.items())


def test_nothing_that_is_unconfirmed_is_a_must():
    pages = (page.read_text(encoding="utf-8") for page in (SPEC / "ahp").glob("*.md"))
    sections = [section for page in pages for section in page.split("\n### ")[1:]]
    marked = [re.match(r"`(.+)`", text)[1] for text in sections if "**Unconfirmed" in text]
    assert marked
    assert [rule for rule in marked if catalogue()[rule].level == "MUST"] == []
