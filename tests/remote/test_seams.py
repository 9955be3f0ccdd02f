"""A client is gated with whichever hooks it has, and with none."""

import sys
from pathlib import Path

import pytest

from tests.support.cli import command_line
from wiregate.areas.remote.client.hosts import alias_in, loopback_alias

ADAPTER = Path(__file__).with_name("plain_adapter.py")


def gate(wiregate, traits, *cases, own_process=False):
    adapter = command_line(sys.executable, str(ADAPTER), *traits.split())
    options = [word for case in cases for word in ("--case", case)]
    options += ["--process-per-case"] * own_process
    return wiregate("run", "--adapter", adapter, "--timeout", 30, *options)


def test_tls_checks_that_are_off_fail_with_no_hook(wiregate):
    outcome = gate(wiregate, "no-tls-check", "remote-route/bad-cert*", "remote-token/impostor*")

    assert outcome.status == 1, outcome.text
    assert [each["broken"] for each in outcome.results()] == ["remote-route.certificate"] * 4


def test_a_client_that_does_not_trust_the_runner_is_told_how_to(wiregate):
    outcome = gate(wiregate, "", "remote-route/bad-certificate/expired")

    assert "--process-per-case" in outcome.results("unsupported")[0]["message"]


@pytest.mark.slow
@pytest.mark.skipif(not loopback_alias(), reason="the hosts file has no second name for loopback")
def test_proxies_and_certificates_need_no_hook_and_no_setenv(wiregate):
    cases = ("bad-certificate/expired", "failed-proxy/down", "cert*/name-by-proxy", "exem*/exact")

    outcome = gate(wiregate, "", *(f"remote-route/{case}" for case in cases), own_process=True)

    assert [each["status"] for each in outcome.results()] == ["pass"] * 4, outcome.text


@pytest.mark.parametrize(
    ("hook", "runs"),
    [
        ("lookup", "remote-startup/cancelled-attempt/lookup"),
        ("token-read", "remote-startup/cancelled-attempt/token"),
        ("dial", "remote-route/refused-url/query"),
    ],
)
def test_one_hook_runs_its_own_cases_and_is_shown_no_foreign_answer(wiregate, hook, runs):
    outcome = gate(wiregate, hook, runs, "remote-route/localhost-is-not-all-loopback/only")

    assert [each["case"] for each in outcome.results("pass")] == [runs], outcome.text
    assert len(outcome.results("unsupported")) == 1


@pytest.mark.slow
def test_a_worker_conforms_with_the_editor_declared_absent(wiregate, tmp_path):
    (tmp_path / "wiregate.toml").write_text('absent = ["editor"]\n')
    cases = ("remote-profiles/*", "remote-health/routing-*", "remote-health/five-seconds-*")

    outcome = gate(wiregate, "worker virtual", *cases)

    assert outcome.status == 0, outcome.text
    assert "remote-profiles/two-reconnects-at-once" in {r["case"] for r in outcome.results("pass")}


def test_a_newer_case_that_the_adapter_cannot_run_is_only_not_covered(wiregate):
    cases = ("remote-health/late-result/lost", "remote-route/proxy-turns-bad")

    outcome = gate(wiregate, "worker", *cases, "remote-token/token-is-in-one-header")

    assert (outcome.status, len(outcome.results("unsupported"))) == (0, 2), outcome.text


@pytest.mark.slow
def test_a_cap_counts_from_the_start_of_its_stage(wiregate):
    outcome = gate(wiregate, "slow-token", "remote-startup/stalled-stage-times-out/initialize")

    assert outcome.status == 0, outcome.text


@pytest.mark.parametrize(
    ("hosts", "alias"),
    [
        ("127.0.0.1 localhost\r\n\r\n::1 localhost IP6-Loopback # x", ("ip6-loopback", "::1")),
        ("127.0.0.1 localhost.localdomain me me.lan loopback\n#127.0.0.1 old", None),
        ("127.0.0.1 both\n192.0.2.1 both", None),
    ],
)
def test_an_alias_stands_for_loopback_alone(hosts, alias):
    assert alias_in(hosts, "me") == alias
