"""A mutant is the reference with one realistic mistake, made by editing its source as it loads."""

import json
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

LAUNCHER = Path(__file__).with_name("launcher.py")


@dataclass(frozen=True)
class Mutant:
    name: str
    rule: str
    edits: tuple[tuple[str, str, str], ...]  # Module, text that stands there once, its replacement.
    case: str | None = None  # A glob: only these cases may catch it.
    # Only a generated case can catch it; a test shows that no written one does.
    only_generated: bool = False

    def command(self, *preload):
        """An adapter command. `preload` names modules to import before it answers hello."""
        return [sys.executable, "-P", str(LAUNCHER), json.dumps(self.edits), *preload]


def mutant(name, rule, module, old, new, *, also=(), case=None, only_generated=False):
    """`module` is below `wiregate_ref`; `also` holds further (module, old, new) of one mistake."""
    edits = tuple((f"wiregate_ref.{m}", a, b) for m, a, b in ((module, old, new), *also))
    return Mutant(name, rule, edits, case, only_generated)


def area_names():
    return sorted(path.stem for path in Path(__file__).with_name("areas").glob("*.py"))


def mutants_of(area):
    """`area` is the name of a package in `wiregate.suites`."""
    return import_module(f"tests.mutants.areas.{area}").MUTANTS


def find_mutant(area, name):
    return next(mutant for mutant in mutants_of(area) if mutant.name == name)
