"""An area is one system's rules, cases, ops and commands. A package declares it as an entry point:

    [project.entry-points."wiregate.areas"]
    webhook = "wiregate_webhook:AREA"

Every command loads every area, so the declaration names modules and imports none of them.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from traceback import walk_tb
from typing import TYPE_CHECKING, get_origin

from wiregate.engine.errors import CannotRun, stop_if_machine_fault

if TYPE_CHECKING:
    from wiregate.engine.bindings import Bindings
    from wiregate.engine.case import Case

SPEC = Path(str(import_module("wiregate_spec").__file__)).parent


@dataclass(frozen=True)
class Suite:
    name: str
    about: str
    modules: tuple[str, ...]  # Each holds cases at its top level.
    needs: tuple[str, ...]  # With these ops, the suite runs when the user names none.
    profiles: tuple[str, ...] = ()
    server: bool = False  # It can be run against --url.
    optional: str | None = None  # Why it runs only when named, or against the reference.
    only_spares_url: bool = False  # It is optional only under --url; an adapter's server is spare.
    part: str | None = None  # The optional part that all its cases are about.

    def cases(self, bindings: "Bindings") -> list["Case"]:
        for name in packs():
            if self in areas()[name].suites:
                from wiregate.engine.packs import checked_cases

                return checked_cases(name, self, bindings)
        return [case for module in self.modules for case in self.cases_in(module, bindings)]

    def cases_in(self, module: str, bindings: "Bindings") -> Iterator["Case"]:
        from wiregate.engine.case import CaseSource

        for source in vars(import_module(module)).values():
            if isinstance(source, CaseSource) and source.is_declared_in(module):
                yield from source.cases(self.name, bindings)


@dataclass(frozen=True)
class Area:
    suites: tuple[Suite, ...]
    # Rule pages, with `vectors/`, `tables/` and `schemas/ops/` beside them.
    spec: Path = SPEC
    # The name of a `[binding.*]` table, and the `module:Class` that holds its defaults.
    bindings: Mapping[str, str] = field(default_factory=dict)
    # What a product may declare `absent`, and what that is.
    parts: Mapping[str, str] = field(default_factory=dict)
    # A file in `schemas/ops`, and the module whose `OPS` and `ROLES` serve it for --reference.
    adapters: Mapping[str, str] = field(default_factory=dict)
    # A profile, and the `module:function` that gives its monitors for a capture of real traffic.
    # It takes the Bindings and the user's keys, by kid.
    monitors: Mapping[str, str] = field(default_factory=dict)
    # A binding, and the module with its `HAPPY_PATHS` and, for --start, its `surroundings`.
    wiring: Mapping[str, str] = field(default_factory=dict)
    commands: tuple[str, ...] = ()  # Modules with `register(app)`.
    # The name after `wiregate serve`, and a module with the command `serve` and maybe `FAULTS`.
    servers: Mapping[str, str] = field(default_factory=dict)


def _is_pack(point: EntryPoint) -> bool:
    return not point.value.startswith("wiregate.")


@cache
def _points() -> list[EntryPoint]:
    """The built-in areas come first, so a clash is never theirs."""
    points = entry_points(group="wiregate.areas")
    return sorted(points, key=lambda point: (_is_pack(point), point.name))


@cache
def packs() -> dict[str, str]:
    """The areas that other packages declare, each with the module that does."""
    return {p.name: p.value.partition(":")[0] for p in _points() if _is_pack(p)}


def pack_of(module: str) -> str | None:
    package = module.partition(".")[0]
    return next((name for name, own in packs().items() if own.partition(".")[0] == package), None)


def raised_in_pack(error: BaseException) -> tuple[str, str] | None:
    """The pack, and its file and line, that an error last passed through."""
    for frame, line in reversed(list(walk_tb(error.__traceback__))):
        if name := pack_of(frame.f_globals.get("__name__", "")):
            return name, f"{frame.f_code.co_filename}:{line}"
    return None


def broken(area: str, place: str, error: BaseException) -> CannotRun:
    """`place` is a file or a module."""
    file = getattr(sys.modules.get(place), "__file__", None) or place
    file = error.filename or file if isinstance(error, SyntaxError) else file
    problem = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
    if isinstance(error, ValueError) and hasattr(error, "errors"):  # Pydantic's text is a page.
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return CannotRun(f"the area {area} is broken: {file}: {' '.join(problem.split())}")


@contextmanager
def blame(area: str, place: str) -> Iterator[None]:
    """Whatever goes wrong inside is the fault of that file or module of the area."""
    try:
        yield
    except CannotRun:
        raise
    except (Exception, SystemExit) as error:
        stop_if_machine_fault(error)
        raise broken(area, (raised_in_pack(error) or (area, place))[1], error) from None


def _check_form(declared: object, kind: type[Area] | type[Suite]) -> None:
    if not isinstance(declared, kind):
        raise ValueError(f"expected {kind.__name__}, found {type(declared).__name__}")
    for each in fields(kind):
        wanted = get_origin(each.type) or each.type
        if wanted in (tuple, Mapping, Path) and not isinstance(vars(declared)[each.name], wanted):
            raise ValueError(f"`{each.name}` must be a {wanted.__name__}")


def _names(area: Area) -> set[tuple[str, str]]:
    tables = ("bindings", "parts", "adapters", "monitors", "wiring", "servers")
    names = {(table, name) for table in tables for name in getattr(area, table)}
    for suite in area.suites:
        names |= {("suites", suite.name), *(("profiles", name) for name in suite.profiles)}
    return names


def _check_pack(area: Area, others: Mapping[str, Area]) -> None:
    _check_form(area, Area)
    for suite in area.suites:
        _check_form(suite, Suite)
        for name in (suite.name, *suite.profiles):
            if not re.fullmatch(r"[a-z0-9][a-z0-9._-]*", name):
                raise ValueError(f"'{name}' may hold only small letters, digits, '.', '_' and '-'")
    if not area.spec.is_dir():
        raise ValueError(f"there is no folder {area.spec}")
    for other, theirs in others.items():
        for kind, name in sorted(_names(area) & _names(theirs)):
            raise ValueError(f"'{name}' is already among the {kind} of the area {other}")


@cache
def areas() -> dict[str, Area]:
    found: dict[str, Area] = {}
    for point in _points():
        with blame(point.name, point.value.partition(":")[0]):
            if point.name in found:
                raise ValueError("another area has that name")
            area = point.load()
            if _is_pack(point):
                _check_pack(area, found)
        found[point.name] = area
    if not found:
        raise CannotRun("no area is installed; install wiregate with pip, which registers its own")
    return found
