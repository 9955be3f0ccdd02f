"""The suites, through the command line."""

import socket
import sys
from pathlib import Path

import pytest

from tests.mutants.hunt import cases_of, hunt
from tests.mutants.mutant import find_mutant, mutant
from tests.support.cli import command_line
from wiregate.engine.bindings import Bindings
from wiregate.engine.catalogue import all_suites

OTHER_NAMES = Path(__file__).with_name("other_names.toml")
PATIENT = ("--timeout", "30")


@pytest.mark.parametrize("profile", ["m1-client", "m1-server"])
@pytest.mark.slow
def test_the_reference_conforms(wiregate, profile):
    run = wiregate(
        "run", "--reference", "--strict", "--profile", profile, "--case", "m1-*", *PATIENT
    )
    assert (run.status, run.stderr.count("Warning")) == (0, 0), run.text
    assert len(run.results("pass")) >= 70


@pytest.mark.slow
def test_the_reference_conforms_under_other_bindings(wiregate):
    cases = (
        "*-under-v2/*",
        "*/good-token-*",
        "*/own-tokens-*",
        "*/first-outcome-*",
        "*/denial-rej*",
    )
    selection = [word for pattern in cases for word in ("--case", pattern)]
    profiles = ("--profile", "m1-client", "--profile", "m1-server")
    run = wiregate(
        "run", "--reference", "--strict", "--config", OTHER_NAMES, *profiles, *selection, *PATIENT
    )
    assert run.status == 0, run.text


@pytest.mark.slow
def test_a_server_with_other_names_needs_a_binding_and_no_code(wiregate):
    adapter = command_line(sys.executable, Path(__file__).with_name("other_names_server.py"))
    target = ("run", "--adapter", adapter, "--strict", "--suite", "m1-actions", *PATIENT)

    unbound = wiregate(*target, "--case", "*/same-command-twice")
    assert [result["status"] for result in unbound.results()] == ["fail"]
    bound = wiregate(*target, "--suite", "m1-exchange", "--config", OTHER_NAMES, "--effort", "0.1")
    assert bound.status == 0, bound.text


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ('names = {stdot = "out"}', "stdout"),
        ('names = {stdout = "x", stderr = "x"}', "spelling of its own"),
        ('names = {stdout = "stderr"}', "spelling of its own"),
        ('issuer = "http://sso.example:80/realms/a"', "127.0.0.1"),
        ('issuer = "http://127.0.0.1:port/"', "ort"),
        ('tenantclaim = "org"', "tenant_claim"),
    ],
)
def test_a_bad_binding_is_named(wiregate, tmp_path, table, problem):
    (tmp_path / "wiregate.toml").write_text(f"[binding.m1]\n{table}\n")
    run = wiregate("run", "--reference", "--suite", "m1-anonymous")
    assert run.status == 2
    assert problem in run.stderr


@pytest.mark.slow
def test_hooks_drive_one_long_lived_server_under_url(wiregate, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        url, realm = (f"http://127.0.0.1:{each.getsockname()[1]}" for each in (a, b))
    (tmp_path / "wiregate.toml").write_text(f'[binding.m1]\nissuer = "{realm}/realms/r"\n')
    adapter = command_line(sys.executable, Path(__file__).with_name("long_lived_server.py"))
    suites = ("--suite", "m1-lifetimes", "--suite", "m1-actions")

    run = wiregate("run", "--url", url, "--adapter", adapter, *suites, "--strict", *PATIENT)
    assert run.status == 0, run.text


def test_v2_cases_catch_a_client_that_takes_another_sessions_action():
    bindings = Bindings({"digest": {"version": 2}})
    cases = [c for c in all_suites()["m1-approval"].cases(bindings) if "another-sessions" in c.id]
    careless = mutant("any-session", "", "m1.client.session", "if not signs_session or", "if 1 or")
    assert [r.broken for r in hunt(careless, cases, bool, bindings=bindings)] == ["approval.digest"]
    assert [case.id for case in cases_of("m1") if "v2" in case.id] == []


def test_a_failure_shows_who_sent_what_and_when_but_no_secret(wiregate):
    adapter = command_line(*find_mutant("m1", "expiry-checked-only-on-arrival").command())
    run = wiregate(
        "run", "--adapter", adapter, "--case", "m1-approval/*-waiting-for-keys", *PATIENT
    )

    (failure,) = run.results("fail")
    steps = [(s["at_ms"], s["sender"], s["text"]) for s in failure["timeline"]]
    assert steps[-1][:2] == (61_000, "runner")
    assert steps[-1][2].endswith("ran 0 s after its expiry")
    assert any(at_ms == 60_000 and "ACTION_APPROVED" in text for at_ms, _, text in steps)
    assert any('"key-1":"[secret]"' in text for _, _, text in steps)
    assert "BROKEN" in run.stdout
    assert "eyJ" not in run.text + str(run.report)
