from datetime import date

import pytest

from tests.support.adapters import mutated
from wiregate.engine.baseline import Baseline, apply_baseline
from wiregate.engine.results import Result

TODAY = date(2030, 6, 1)
CASES = ("--case", "canonical-json/astral-*")


def apply(status, /, ran=True, **entry):
    result = Result(case="s/a", suite="s", rules=[], status=status, level="MUST", ran=ran)
    baseline = Baseline(format=1, waive=[{"case": "s/a", "reason": "known"} | entry])
    problems = apply_baseline(baseline, [result], lambda case: case == "s/not-selected", TODAY)
    return result.status, " ".join(problems)


@pytest.mark.parametrize("status", ["fail", "warn", "error"])
def test_an_entry_waives_up_to_and_including_its_last_day(status):
    assert apply(status, expires=TODAY) == ("waived", "")


def test_an_unsupported_case_can_be_waived_but_an_unreached_one_cannot():
    assert apply("unsupported", ran=False) == ("waived", "")
    assert apply("error", ran=False) == ("error", "")


def test_an_entry_for_a_case_outside_the_selection_is_left_alone():
    assert apply("pass", case="s/not-selected") == ("pass", "")


@pytest.mark.parametrize(
    ("status", "entry", "problem"),
    [
        ("pass", {}, "stale"),
        ("fail", {"status": "warn"}, "stale"),
        ("fail", {"expires": date(2030, 5, 31)}, "expired"),
        ("fail", {"case": "s/*"}, "unknown"),
    ],
)
def test_a_bad_entry_is_a_problem_and_waives_nothing(status, entry, problem):
    after, problems = apply(status, **entry)
    assert (after, problem in problems) == (status, True)


def test_write_use_outgrow_and_prune_a_baseline(wiregate, tmp_path):
    broken = ("run", "--adapter", mutated("canonical_json", "code-point-sort"), *CASES)
    path = tmp_path / "wiregate-baseline.toml"
    failures = len(wiregate(*broken).results("fail"))
    assert wiregate("baseline", "test-report.json", "--reason", 'a "known" sort').status == 0
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))

    run = wiregate(*broken, "--baseline", path)
    assert (run.status, len(run.results("waived"))) == (0, failures)
    wiregate("baseline", "test-report.json", "--reason", "newer")
    assert path.read_text().count("known") == failures

    fixed = wiregate("run", "--reference", *CASES, "--baseline", path)
    assert (fixed.status, len(fixed.report["problems"])) == (1, failures)
    wiregate("baseline", "test-report.json", "--reason", "newer")
    assert "waive" not in path.read_text()


def test_an_entry_needs_a_reason(wiregate, tmp_path):
    (tmp_path / "b.toml").write_text('format = 1\n[[waive]]\ncase = "a/b"\nreason = " "')
    run = wiregate("run", "--reference", "--baseline", "b.toml")
    assert (run.status, "reason" in run.stderr) == (2, True)
