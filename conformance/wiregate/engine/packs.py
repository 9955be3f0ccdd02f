"""Checks of a pack: an area from another package, which wiregate's own tests have never seen."""

import pkgutil
import re
from collections.abc import Container, Iterable
from functools import cache
from importlib import import_module

from wiregate.engine.area import Suite, areas, blame, packs
from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case
from wiregate.engine.rules import catalogue
from wiregate.engine.specfiles import area_of, op_areas, reading, spec_files, spec_json, spec_text


def require(what: str, names: Iterable[str | None], known: Container[str]) -> None:
    for name in filter(None, names):
        if name not in known:
            raise ValueError(f"'{name}' is not {what}")


def check_shared() -> None:
    """What a command may meet, whichever suites it runs."""
    op_areas()
    catalogue()
    for name in packs():
        area = areas()[name]
        wirings = (f"{module}:WIRING" for module in area.wiring.values())
        for path in (*area.bindings.values(), *area.monitors.values(), *wirings):
            with blame(name, path):
                pkgutil.resolve_name(path)


def _check_schema(file: str) -> None:
    from jsonschema import Draft202012Validator as Validator

    schema = spec_json(file)
    for error in Validator(Validator.META_SCHEMA).iter_errors(schema):
        raise ValueError(f"{error.json_path}: {error.message}")
    require("in $defs", re.findall(r'"#/\$defs/([^"/]+)', spec_text(file)), schema.get("$defs", ()))


def _check_vectors(file: str) -> None:
    from wiregate.engine.vectors import VectorFile, to_probe

    stored = VectorFile.model_validate(spec_json(file))
    accepted = {vector.id for vector in stored.vectors if vector.ok is not None}
    if len({vector.id for vector in stored.vectors}) < len(stored.vectors):
        raise ValueError("two vectors have the same id")
    for vector in stored.vectors:
        require("an accepted vector, so it is no twin", [vector.twin], accepted)
        require("a rule of any spec page", [vector.rule, vector.refusal_breaks], catalogue())
        require("an op in schemas/ops", [vector.op or stored.op], op_areas())
        to_probe(vector)


def _check_adapter(file: str, module: str) -> None:
    adapter = import_module(module)
    ops, roles = getattr(adapter, "OPS", {}), getattr(adapter, "ROLES", {})
    declared = [op for op, where in op_areas().items() if where == file]
    require(f"an op in schemas/ops/{file}.json", [*ops, *(f"{r}.open" for r in roles)], declared)
    require("in OPS or ROLES", (op for op in declared if op.rpartition(".")[0] not in roles), ops)


@cache
def _check_files(name: str) -> None:
    for folder, check in (("schemas/", _check_schema), ("vectors/", _check_vectors)):
        for file in (file for file in spec_files(folder, ".json") if area_of(file) == name):
            with reading(file):
                check(file)
    for file, module in areas()[name].adapters.items():
        with blame(name, module):
            _check_adapter(file, module)


def checked_cases(name: str, suite: Suite, bindings: Bindings) -> list[Case]:
    """The cases of a suite of the pack `name`, once it is known that they can run."""
    _check_files(name)
    found: dict[str, Case] = {}
    for module in suite.modules:
        with blame(name, module):
            for case in suite.cases_in(module, bindings):
                require("a rule of any spec page", case.rules, catalogue())
                require("an op in schemas/ops", case.needs | case.needs_without_url, op_areas())
                if found.setdefault(case.id, case) is not case:
                    raise ValueError(f"two cases have the id {case.id}")
                if case.generator and case.generator.strategy:
                    case.generator.strategy(False).validate()
    with blame(name, packs()[name]):
        require("an op in schemas/ops", suite.needs, op_areas())
        if not found:
            raise ValueError(f"the suite {suite.name} has no case")
    return list(found.values())
