"""Every suite, profile and binding, gathered from the areas."""

import pkgutil
from functools import cache

from wiregate.engine.area import Suite, areas, broken, packs
from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case
from wiregate.engine.errors import CannotRun
from wiregate.engine.text import suggest


@cache
def all_suites() -> dict[str, Suite]:
    found: dict[str, Suite] = {}
    for name, area in areas().items():
        for suite in area.suites:
            if found.setdefault(suite.name, suite) is not suite:
                error = ValueError(f"it has two suites named {suite.name}")
                raise broken(name, packs().get(name, name), error)
    return found


def profiles() -> list[str]:
    return sorted({name for suite in all_suites().values() for name in suite.profiles})


def optional_parts() -> dict[str, str]:
    return {name: about for area in areas().values() for name, about in area.parts.items()}


def find_suite(name: str) -> Suite:
    if name.lower() not in all_suites():
        hint = (
            "it is a profile: use --profile" if name in profiles() else suggest(name, all_suites())
        )
        raise CannotRun(f"no suite is named '{name}'; {hint}")
    return all_suites()[name.lower()]


def profile_suites(name: str) -> list[Suite]:
    if name.lower() not in profiles():
        hint = "it is a suite: use --suite" if name in all_suites() else suggest(name, profiles())
        raise CannotRun(f"no profile is named '{name}'; {hint}")
    return [suite for suite in all_suites().values() if name.lower() in suite.profiles]


def find_case(case_id: str, bindings: Bindings) -> Case | None:
    suite = all_suites().get(case_id.partition("/")[0])
    cases = suite.cases(bindings) if suite else ()
    return next((case for case in cases if case.id == case_id), None)


def binding_kinds() -> dict[str, str]:
    return {name: kind for area in areas().values() for name, kind in area.bindings.items()}


def check_bindings(bindings: Bindings) -> None:
    kinds = binding_kinds()
    for name in bindings.tables:
        if name not in kinds:
            raise CannotRun(f"no binding is named '{name}'; {suggest(name, kinds)}")
        bindings.get(name, pkgutil.resolve_name(kinds[name]))
