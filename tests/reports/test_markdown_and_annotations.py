import re

import pytest
from markdown_it import MarkdownIt

from tests.support.reports import BOM, FORMAT, doctored_report, report, result
from wiregate.reports.annotations import to_annotations
from wiregate.reports.markdown import to_markdown


@pytest.mark.parametrize("copies", [1, 2])
def test_in_markdown_a_reports_text_stands_only_in_code(copies):
    text = to_markdown([doctored_report()] * copies)
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert "@someone" in html
    outside = re.sub(r"<code.*?</code>", "", html, flags=re.S)
    assert not re.search(r"someone|script|127\.0|heading|forged|cell", outside)
    assert text.replace("\n", "").isprintable()


def test_a_summary_of_very_many_failures_fits_githubs_limit():
    failures = [result(f"c{n}", "fail", [f"r.{n}"], message="x" * 5000) for n in range(500)]
    text = to_markdown([report(*failures)])
    assert len(text.encode()) < 1024 * 1024
    assert "480 more" in text


def test_what_fails_the_run_is_an_error_and_the_rest_a_warning():
    failed = result("a", "fail", [FORMAT], message="100% wrong")
    verdict, error, warning = to_annotations(
        report(result("ok"), result("b", "warn", [BOM]), failed)
    ).splitlines()
    assert verdict.startswith("::error title=wiregate%3A does not conform::client 1.0: 1 failed")
    assert error.startswith(f"::error title={FORMAT} (1 case)::A number is written")
    assert error.endswith("%0Aproblem: 100%25 wrong")
    assert warning.startswith(f"::warning title={BOM} (1 case)::")
    assert to_annotations(report(result("ok"))) == ""


def test_a_reports_text_cannot_start_a_workflow_command_or_a_property():
    lines = to_annotations(doctored_report()).splitlines()
    assert len(lines) == 5  # The verdict, and one for each mistake.
    for line in lines:
        assert re.fullmatch(r"::error title=[^:,]+::.+", line)
        assert line.isprintable()
