"""Exit 0 means that the product was tested, and conforms."""

import json
import os
import sys

import pytest

from tests.support.adapters import fake, mutated
from tests.support.servers import dead_port, http_server

ONE = ("--case", "canonical-json/array-order")
REPORTS = ("--junit", "r.xml", "--html", "r.html")


@pytest.mark.parametrize(
    ("area", "mutant", "cases"),
    [
        ("remote", "any-token-in-the-query", "app-server/wrong-credential/*"),
        ("remote", "token-in-the-query", "app-server/token-in-another-place/*"),
        ("ahp", "any-authorization-header", "ahp-host-token/wrong-credential/*"),
        ("ahp", "repeated-token-is-not-compared", "ahp-host-token/wrong-credential/*"),
        ("ahp", "any-pipe-is-local", "ahp-mocha/odd-spellings-of-loopback"),
        ("ahp", "library-connect", "ahp-mocha/host-redirects"),
        ("pairing", "trusts-names-under-localhost", "pairing-policy/http-under-localhost"),
    ],
)
def test_harm_fails_a_default_run(wiregate, area, mutant, cases):
    assert wiregate("run", "--adapter", mutated(area, mutant), "--case", cases).status == 1


@pytest.mark.parametrize("suite", ["m1-anonymous", "relay-access"])
@pytest.mark.parametrize("door", ["cookie", "x-api-key", "x-forwarded-user"])
def test_a_wrong_credential_opens_no_http_route(wiregate, suite, door):
    def answer(request, _body):
        if request.path == "/pair/start":
            codes = {"device_code": os.urandom(20).hex(), "user_code": "BCDF-GHJK"}
            page = f"http://{request.headers['host']}/approve"
            return 200, codes | {"verification_uri": page, "expires_in": 600, "interval": 1}
        guarded = request.path.startswith(("/config", "/auth/session"))
        return (200, {}) if guarded and door in request.headers else (401, {"error": "no"})

    with http_server(answer) as address:
        run = wiregate("run", "--url", f"http://{address}", "--case", f"{suite}/wrong-credential/*")
    assert run.status == 1
    assert (len(run.results("fail")), len(run.results("pass"))) == (1, 4)


def test_a_restart_is_never_silent(wiregate):
    run = wiregate("run", "--adapter", fake("chatters-and-decays"), "--case", "canonical-json/ar*")
    assert (run.status, "between two calls" in run.text) == (1, True)


def test_a_waiver_holds_for_its_own_rule_only(wiregate, tmp_path):
    broken = ("run", "--adapter", fake("refuses-everything"), *ONE)
    rule = wiregate(*broken).results()[0]["broken"]
    wiregate("baseline", "test-report.json", "--reason", "known", "--output", "b.toml")
    baseline = tmp_path / "b.toml"

    run = wiregate(*broken, "--baseline", baseline)
    assert (run.status, f"EVERY CASE WAIVED: {rule}" in run.stdout.splitlines()[-1]) == (0, True)

    baseline.write_text(baseline.read_text().replace(rule, "canonical-json.syntax"))
    run = wiregate(*broken, "--baseline", baseline)
    assert (run.status, run.results()[0]["status"]) == (1, "fail")


def test_an_entry_from_before_rules_were_pinned_still_waives_and_gets_pinned(wiregate, tmp_path):
    baseline = tmp_path / "wiregate-baseline.toml"
    baseline.write_text(f'format = 1\n[[waive]]\ncase = "{ONE[1]}"\nreason = "old"')
    run = wiregate("run", "--adapter", fake("refuses-everything"), *ONE, "--baseline", baseline)
    wiregate("baseline", "test-report.json", "--reason", "new")
    assert (run.status, "rule = " in baseline.read_text()) == (0, True)


@pytest.mark.parametrize("cases", ["ahp-host/refusal-closes", "ahp-host/*"])
def test_a_dead_port_is_no_verdict_and_no_baseline(wiregate, cases):
    run = wiregate("run", "--url", f"ws://127.0.0.1:{dead_port()}", "--case", cases)
    assert (run.status, "cannot connect" in run.text) == (2, True)
    assert wiregate("baseline", "test-report.json", "--reason", "x").status == 2


def test_a_port_that_never_answers_is_no_verdict(wiregate):
    with http_server(lambda *_: None) as address:
        run = wiregate("run", "--url", f"ws://{address}", "--case", "ahp-host/ping*")
    assert (run.status, run.report["verdict"]) == (2, "could not run")


def test_waiving_every_error_is_no_verdict(wiregate):
    broken = ("run", "--adapter", fake("empty-results"), *ONE)
    wiregate(*broken)
    wiregate("baseline", "test-report.json", "--reason", "x", "--output", "b.toml")
    assert wiregate(*broken, "--baseline", "b.toml").status == 2


@pytest.mark.parametrize("option", ["--adapter", "--filter", "--url", "--baseline"])
def test_a_target_is_given_once(wiregate, option):
    run = wiregate("run", f"{option}=bad", option, "good", *ONE)
    assert (run.status, "only once" in run.stderr) == (2, True)


@pytest.mark.parametrize("other", [(fake("honest") + " 2",), (fake("honest"), "--timeout", 9)])
def test_shards_of_different_runs_do_not_merge(wiregate, tmp_path, other):
    for number, target in ((1, [fake("honest")]), (2, other)):
        cases = ("--case", "canonical-json/array-*", "--shard", f"{number}/2")
        assert wiregate("run", "--adapter", *target, *cases).status == 0
        (tmp_path / "test-report.json").rename(tmp_path / f"{number}.json")
    run = wiregate("merge", "1.json", "2.json")
    assert (run.status, "differ" in run.stderr) == (2, True)


def test_regressions_in_a_subfolder_are_run(wiregate):
    names = ("--adapter", fake("refuses-everything"), "--case", "canonical-json/generated/names")
    wiregate("run", *names, "--replays", "saved/last-week")
    run = wiregate("run", *names, "--regressions", "saved")
    assert ["@" in result["case"] for result in run.results("fail")] == [False, True]


@pytest.mark.parametrize(
    "mistake", [("--sutie", "x"), ("--suite", "x"), ("--baseline", "missing.toml"), ("--seed", "x")]
)
def test_no_old_report_survives_exit_2(wiregate, tmp_path, mistake):
    assert wiregate("run", "--adapter", fake("honest"), *ONE, *REPORTS).status == 0
    assert wiregate("run", "--adapter", fake("honest"), *ONE, *REPORTS, *mistake).status == 2
    assert list(tmp_path.glob("r.*")) == []


def test_nor_one_that_a_broken_config_names(wiregate, tmp_path):
    config = tmp_path / "wiregate.toml"
    config.write_text('junit = "r.xml"\n')
    assert wiregate("run", "--adapter", fake("honest"), *ONE).status == 0
    config.write_text('junit = "r.xml"\nstrict = yes\n')
    assert (wiregate("run").status, (tmp_path / "r.xml").exists()) == (2, False)


def test_a_file_that_is_no_report_is_not_removed(wiregate, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert wiregate("run", "--junit", "notes.txt", "--sutie").status == 2
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_an_unwritable_report_shows_before_the_run_and_costs_no_other(wiregate, tmp_path):
    (tmp_path / "file").touch()
    run = wiregate("run", "--adapter", fake("records"), *ONE, "--junit", "file/r.xml")
    assert (run.status, run.report["verdict"]) == (2, "could not run")
    assert not (tmp_path / "inputs").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_leaves_no_green_report(wiregate):
    run = wiregate("run", "--adapter", fake("honest"), *ONE, "--junit", "/dev/full")
    assert (run.status, run.report["verdict"]) == (2, "could not run")
    assert "No space" in json.dumps(run.report["problems"])
