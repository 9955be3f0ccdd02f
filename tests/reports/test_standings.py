from tests.support.reports import FORMAT, ORDER, report, result
from wiregate.reports.standings import labels, rule_rows


def statuses(*reports):
    return {row.rule_id: [each.status for each in row.standings] for row in rule_rows(reports)}


def test_a_case_that_broke_one_rule_neither_breaks_nor_proves_its_others():
    failed = report(result("a", "fail", [FORMAT, ORDER]))
    assert statuses(failed) == {ORDER: ["undecided"], FORMAT: ["fail"]}
    assert not any(row.kept for row in rule_rows([failed]))


def test_one_case_that_did_not_pass_keeps_its_rule_from_passing():
    for status in ("fail", "error", "unsupported", "waived"):
        assert statuses(report(result("a"), result("b", status))) == {ORDER: [status]}


def test_a_rule_that_one_report_has_no_case_for_is_not_run_there():
    both = report(result("a")), report(result("b", rules=[FORMAT]))
    assert statuses(*both) == {ORDER: ["pass", "not run"], FORMAT: ["not run", "pass"]}


def test_columns_of_the_same_name_are_told_apart():
    assert labels([report(), report(), report(name="x")]) == [
        "client 1.0 (1)",
        "client 1.0 (2)",
        "x 1.0",
    ]
