"""A failure names the rule that the reply shows to be broken, not the one its case aimed at."""

import sys

import pytest

from tests.mutants.hunt import cases_of, hunt
from tests.mutants.mutant import Mutant, mutants_of
from tests.support.cli import ROOT, command_line
from wiregate.areas.canonical_json.differences import rules_broken
from wiregate.engine.bindings import Bindings
from wiregate.engine.catalogue import find_suite
from wiregate.reports.mistakes import mistakes

AREAS = ("canonical_json", "digest", "endpoint", "retry", "token_file")


@pytest.mark.parametrize(
    ("expected", "actual", "rules"),
    [
        ('{"z":2,"ä":1}', r'{"z":2,"\u00e4":1}', "raw-characters"),
        ('{"z":2,"ä":1}', r'{"\u00e4":1, "z":2}', "no-whitespace member-order raw-characters"),
        ('{"😀":1,"｡":2}', '{"｡":2,"😀":1}', "utf16-order"),
        (r'["\u001f"]', r'["\u001F"]', "string-escapes"),
        ('["e\u0301"]', '["é"]', "no-normalization"),
        ("[1,0,0.1]", "[1.0,-0,0.2]", "number-format negative-zero number-rounding"),
        ("[2,1]", "[1,2]", "structure-kept"),
        ("[2,1]", "[2, 1]", "no-whitespace"),
        ('{"a":null}', "{}", "structure-kept"),
        ("[1]", "[1", ""),
    ],
)
def test_the_output_tells_which_rules_it_breaks(expected, actual, rules):
    assert rules_broken(expected.encode(), actual.encode()) == rules.split()


def test_json_dumps_is_blamed_only_for_what_it_does(wiregate):
    adapter = command_line(sys.executable, ROOT / "examples" / "python" / "json_dumps.py")
    failed = {r["broken"] for r in wiregate("run", "--adapter", adapter).results("fail")}
    output = "raw-characters number-format negative-zero utf16-order"
    assert failed == {f"canonical-json.{r}" for r in f"{output} lone-surrogate non-finite".split()}


def test_a_stream_that_fails_for_a_cut_is_shrunk_to_that_cut():
    edit = ("wiregate_ref.m1.event_stream", "if self._after_cr:", "if False:")
    cases = [case for case in find_suite("m1-event-stream").cases(Bindings()) if case.generator]
    (found,) = hunt(Mutant("cut-crlf", "", (edit,)), cases, bool, effort=3)
    assert found.broken == "event-stream.chunks"
    assert len(found.generated["params"]["cuts"]) <= 2
    assert len(found.generated["params"]["stream_b64"]) <= 40


def headlines(area):
    """Each mutant that the vectors catch, with the rule that its report opens on."""
    cases = [c for c in cases_of(area) if not c.generator and "large" not in c.id]
    for mutant in mutants_of(area):
        results = hunt(mutant, cases, lambda _result: False, patience=20)
        if broken := [result for result in results if result.broken]:
            passed = [result for result in results if result.status == "pass"]
            yield mutant, mistakes(broken + passed)[0].example.broken


@pytest.mark.slow
def test_a_mutant_is_told_its_own_rule_first(record_property):
    """A mistake can truly break two rules, so the share is not asked to be whole."""
    told = [pair for area in AREAS for pair in headlines(area)]
    astray = {mutant.name: rule for mutant, rule in told if rule != mutant.rule}
    share = f"{len(told) - len(astray)} of {len(told)}"
    record_property("summary", f"pure mutants whose vectors open on their own rule: {share}")
    assert len(astray) <= 0.05 * len(told), astray
