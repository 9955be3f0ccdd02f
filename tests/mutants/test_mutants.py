from fnmatch import fnmatchcase

import pytest

from tests.mutants.hunt import cases_of, hunt
from tests.mutants.mutant import area_names, mutants_of

EVERY_MUTANT = [
    pytest.param(area, mutant, id=f"{area}/{mutant.name}")
    for area in area_names()
    for mutant in mutants_of(area)
]
HIDDEN = [each for each in EVERY_MUTANT if each.values[1].only_generated]


@pytest.mark.parametrize(("area", "mutant"), EVERY_MUTANT)
def test_its_rules_cases_catch_it(area, mutant):
    cases = [
        case
        for case in cases_of(area)
        if mutant.rule in case.rules
        and fnmatchcase(case.id, mutant.case or "*")
        and (case.generator or not mutant.only_generated)
    ]
    assert cases, f"no case checks {mutant.rule}"
    cases.sort(key=lambda case: (case.generator is not None, case.rules[0] != mutant.rule))
    effort = 20 if mutant.only_generated else 1

    seen = hunt(mutant, cases, lambda result: result.broken == mutant.rule, effort=effort)

    assert seen[-1].broken == mutant.rule, [(r.case, r.status, r.broken, r.message) for r in seen]


@pytest.mark.parametrize(("area", "mutant"), HIDDEN)
def test_no_written_case_catches_it(area, mutant):
    written = [case for case in cases_of(area) if not case.generator]

    seen = hunt(mutant, written, lambda result: result.status != "pass", patience=20)

    assert seen[-1].status == "pass", (seen[-1].case, seen[-1].message)
