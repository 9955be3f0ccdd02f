"""Every suite, profile and binding, gathered from the areas."""

import pkgutil
from functools import cache
from importlib import import_module
from types import ModuleType

import wiregate.suites
from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, Suite
from wiregate.engine.errors import CannotRun
from wiregate.engine.text import suggest

PROFILES = (
    *("m1-client", "m1-server", "remote-client", "app-server"),
    *("ahp-client", "ahp-host", "pairing-client", "relay"),
)


@cache
def _areas() -> list[ModuleType]:
    found = pkgutil.iter_modules(wiregate.suites.__path__, "wiregate.suites.")
    return [import_module(module.name) for module in found if module.ispkg]


@cache
def all_suites() -> dict[str, Suite]:
    return {suite.name: suite for area in _areas() for suite in getattr(area, "SUITES", ())}


def find_suite(name: str) -> Suite:
    if name.lower() not in all_suites():
        hint = "it is a profile: use --profile" if name in PROFILES else suggest(name, all_suites())
        raise CannotRun(f"no suite is named '{name}'; {hint}")
    return all_suites()[name.lower()]


def profile_suites(name: str) -> list[Suite]:
    if name.lower() not in PROFILES:
        hint = "it is a suite: use --suite" if name in all_suites() else suggest(name, PROFILES)
        raise CannotRun(f"no profile is named '{name}'; {hint}")
    return [suite for suite in all_suites().values() if name.lower() in suite.profiles]


def find_case(case_id: str, bindings: Bindings) -> Case | None:
    suite = all_suites().get(case_id.partition("/")[0])
    cases = suite.cases(bindings) if suite else ()
    return next((case for case in cases if case.id == case_id), None)


def binding_kinds() -> dict[str, str]:
    return {name: kind for area in _areas() for name, kind in getattr(area, "BINDINGS", {}).items()}


def check_bindings(bindings: Bindings) -> None:
    kinds = binding_kinds()
    for name in bindings.tables:
        if name not in kinds:
            raise CannotRun(f"no binding is named '{name}'; {suggest(name, kinds)}")
        bindings.get(name, pkgutil.resolve_name(kinds[name]))
