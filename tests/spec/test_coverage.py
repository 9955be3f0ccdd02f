"""Every rule is proven to bite."""

from collections import Counter

import pytest

from tests.mutants.mutant import area_names, mutants_of
from wiregate.engine.bindings import Bindings
from wiregate.engine.catalogue import all_suites, profiles
from wiregate.engine.rules import catalogue
from wiregate.engine.specfiles import op_areas


@pytest.fixture(scope="module")
def cases():
    return [case for suite in all_suites().values() for case in suite.cases(Bindings())]


def test_cases_check_exactly_the_rules_of_the_spec(cases):
    assert {rule for case in cases for rule in case.rules} ^ set(catalogue()) == set()


def test_mutants_break_exactly_the_rules_of_the_spec():
    broken = {mutant.rule for area in area_names() for mutant in mutants_of(area)}
    assert broken ^ set(catalogue()) == set()


def test_case_ids_are_unique_and_safe_in_a_glob(cases):
    assert [name for name, times in Counter(case.id for case in cases).items() if times > 1] == []
    assert [case.id for case in cases if set(case.id) & set("*?[]@ ")] == []


def test_each_case_says_what_it_is_about(cases):
    assert [case.id for case in cases if not case.about] == []


def test_cases_and_suites_need_only_ops_of_the_spec(cases):
    needed = {op for case in cases for op in case.needs | case.needs_without_url}
    needed |= {op for suite in all_suites().values() for op in suite.needs}
    assert needed - set(op_areas()) == set()


def test_suites_name_only_fixed_profiles():
    clients = {"m1-client", "remote-client", "ahp-client", "pairing-client"}
    assert set(profiles()) == clients | {"m1-server", "app-server", "ahp-host", "relay"}
