"""A mutant is the reference with one realistic mistake, made by editing its source as it loads."""

import json
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

AREAS = Path(__file__).with_name("areas")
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


def later(clock, work, delay_ms=50):
    """The text of a statement that starts the coroutine `work` from a timer, however it ends."""
    start = f"__import__('asyncio').gather({work}, return_exceptions=True)"
    return f"{clock}.call_later({delay_ms}, lambda: {start})"


def editor(package, rules):
    """A short form of `mutant`, for the modules of one package and the rules with one prefix."""

    def edit(name, rule, module, old, new, *also, **options):
        more = [(f"{package}.{other}", before, after) for other, before, after in also]
        return mutant(
            name, f"{rules}.{rule}", f"{package}.{module}", old, new, also=more, **options
        )

    return edit


def area_names():
    return sorted(path.stem for path in AREAS.glob("[a-z]*"))


def mutants_of(area):
    """`area` is a package in `wiregate.areas`. Its mutants are in a file or a folder."""
    parts = [f".{path.stem}" for path in sorted((AREAS / area).glob("*.py"))] or [""]
    modules = (import_module(f"tests.mutants.areas.{area}{part}") for part in parts)
    return [mutant for module in modules for mutant in getattr(module, "MUTANTS", ())]


def find_mutant(area, name):
    return next(mutant for mutant in mutants_of(area) if mutant.name == name)
