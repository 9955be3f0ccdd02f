import subprocess
import sys
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.mutants.hunt import cases_of, hunt
from tests.mutants.mutant import area_names, mutants_of
from wiregate.engine.bindings import Bindings
from wiregate.engine.replay import save_replay
from wiregate.engine.selection import saved_case

SLOW = [pytest.mark.slow]
LIVE_AREAS = {area for area in area_names() if any(case.live for case in cases_of(area))}
EVERY_MUTANT = [
    pytest.param(area, mutant, id=f"{area}/{mutant.name}", marks=SLOW * (area in LIVE_AREAS))
    for area in area_names()
    for mutant in mutants_of(area)
]
HIDDEN = [each for each in EVERY_MUTANT if each.values[1].only_generated]
PLAIN = [each for each in EVERY_MUTANT if not each.values[1].only_generated]


def cases_for(area, mutant):
    named = (case for case in cases_of(area) if fnmatchcase(case.id, mutant.case or "*"))
    return [case for case in named if mutant.rule in case.rules]


def test_each_edit_applies_and_uses_no_undefined_name(tmp_path):
    for number, each in enumerate(EVERY_MUTANT):
        sources = {}
        for module, old, new in each.values[1].edits:
            source = sources.get(module) or Path(find_spec(module).origin).read_text("utf-8")
            assert source.count(old) == 1, f"{each.id}: {old!r}"
            sources[module] = source.replace(old, new)
        for module, source in sources.items():
            name = f"{each.id.replace('/', '.')}.{module}.{number}.py"
            (tmp_path / name).write_text(source, "utf-8")
    ruff = [sys.executable, "-m", "ruff", "check", "--isolated", "--output-format=concise"]
    done = subprocess.run([*ruff, "--select=F821", "-n"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()


@pytest.mark.parametrize(("area", "mutant"), PLAIN)
def test_its_rules_cases_catch_it(area, mutant):
    cases = cases_for(area, mutant)
    assert cases, f"no case checks {mutant.rule}"
    cases.sort(key=lambda case: (case.generator is not None, case.rules[0] != mutant.rule))

    seen = hunt(mutant, cases, lambda result: result.broken == mutant.rule)

    assert seen[-1].broken == mutant.rule, [(r.case, r.status, r.broken, r.message) for r in seen]


@pytest.mark.parametrize(("area", "mutant"), HIDDEN)
@pytest.mark.slow
def test_no_written_case_catches_it(area, mutant):
    written = [case for case in cases_of(area) if not case.generator]

    seen = hunt(mutant, written, lambda result: result.status != "pass", patience=20)

    assert seen[-1].status == "pass", (seen[-1].case, seen[-1].message)


@pytest.mark.parametrize(("area", "mutant"), HIDDEN)
@pytest.mark.slow
def test_generation_shrinks_it_to_a_replay_that_always_fails(area, mutant, tmp_path):
    cases = [case for case in cases_for(area, mutant) if case.generator]
    found = hunt(mutant, cases, lambda result: result.broken == mutant.rule, effort=20)[-1]
    assert found.broken == mutant.rule
    if isinstance(found.generated, list):
        assert 3 <= len(found.generated) <= 8, found.generated

    saved = saved_case(save_replay(tmp_path, found), Bindings())
    replays = hunt(mutant, [saved] * 20, lambda result: result.broken != mutant.rule)

    assert [result.broken for result in replays] == [mutant.rule] * 20
