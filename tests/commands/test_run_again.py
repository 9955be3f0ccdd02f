from tests.support.adapters import fake, mutated

CASES = ("--case", "canonical-json/astral-*", "--case", "canonical-json/array-*")
BROKEN = ("--adapter", mutated("canonical_json", "code-point-sort"))


def test_last_failed_runs_what_failed_until_it_is_mended(wiregate):
    failed = [result["case"] for result in wiregate("run", *BROKEN, *CASES).results("fail")]
    wiregate("run", *BROKEN, "--case", "canonical-json/array-order")  # It forgets nothing.

    again = wiregate("run", *BROKEN, *CASES, "--last-failed")
    assert (again.status, [result["case"] for result in again.results()]) == (1, failed)
    mended = wiregate("run", "--adapter", fake("honest"), *CASES, "--last-failed")
    assert (mended.status, "failed last time" in mended.stdout) == (0, True)
    nothing = wiregate("run", "--adapter", fake("honest"), *CASES, "--last-failed")
    assert (nothing.status, "no selected case failed" in nothing.stderr) == (2, True)


def test_fail_fast_stops_at_the_first_mistake_that_is_not_waived(wiregate):
    run = wiregate("run", *BROKEN, "--suite", "canonical-json", "--fail-fast")
    (first,) = run.results("fail")
    assert (run.status, "not reached" in run.stdout, "ERROR" in run.stdout) == (1, True, False)

    wiregate("baseline", "test-report.json", "--reason", "known")
    waiving = ("--baseline", "wiregate-baseline.toml")
    (second,) = wiregate("run", *BROKEN, *CASES[:2], "--fail-fast", *waiving).results("fail")
    assert second["case"] != first["case"]


def test_rule_selects_the_cases_of_matching_rules(wiregate):
    run = wiregate("run", "--adapter", fake("honest"), "--rule", "Canonical-JSON.b?m")
    assert (run.status, all("canonical-json.bom" in r["rules"] for r in run.results())) == (0, True)
    assert wiregate("run", "--adapter", fake("honest"), "--rule", "endpoint.*").status == 2
