"""An area is one system's rules, cases, ops and commands. A package declares it as an entry point:

    [project.entry-points."wiregate.areas"]
    webhook = "wiregate_webhook:AREA"

Every command loads every area, so the declaration names modules and imports none of them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING

from wiregate.engine.errors import CannotRun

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
        from wiregate.engine.case import CaseSource

        return [
            case
            for module in self.modules
            for source in vars(import_module(module)).values()
            if isinstance(source, CaseSource) and source.is_declared_in(module)
            for case in source.cases(self.name, bindings)
        ]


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


@cache
def areas() -> dict[str, Area]:
    found = {}
    points = entry_points(group="wiregate.areas")
    for point in sorted(points, key=lambda p: (not p.module.startswith("wiregate."), p.name)):
        try:
            area = point.load()
        except Exception as error:
            raise CannotRun(f"the area {point.name} ({point.value}) is broken: {error!r}") from None
        if not isinstance(area, Area) or point.name in found:
            raise CannotRun(f"{point.value} must be an Area, under a name of its own")
        found[point.name] = area
    if not found:
        raise CannotRun("no area is installed; install wiregate with pip, which registers its own")
    return found
