"""One module for each parser. None imports atheris, so the tests can replay the corpus.

A module offers `check(data: bytes)`, which raises if the parser and its oracle disagree, and
`WORDS`, which the fuzzer splices in. With `JSON = True`, inputs are also mutated as JSON values.
"""

import pkgutil
from importlib import import_module
from pathlib import Path
from types import ModuleType

CORPUS = Path(__file__).parents[1] / "corpus"
NAMES = sorted(module.name for module in pkgutil.iter_modules(__path__))


def load(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")
