"""Keeps Hypothesis's process-wide state out of a search, and puts it back afterwards.

Under pytest, the user's own tests share that state. Should a later release drop one of these
private names, that step is skipped; the tests on seeds and on campaign memory then tell whether it
is still needed.
"""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

_undo = ExitStack()
_searches = 0


@cache
def _home() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="wiregate-", ignore_cleanup_errors=True)


def _swap(module: object, name: str, value: object) -> None:
    if hasattr(module, name):
        _undo.callback(setattr, module, name, getattr(module, name))
        setattr(module, name, value)


@contextmanager
def isolated_hypothesis() -> Iterator[None]:
    from hypothesis import configuration
    from hypothesis.internal.conjecture import data, providers

    global _searches
    if not _searches:
        # It would mix in constants from whichever source files are loaded, so that a seed's inputs
        # depended on the suites selected; and it would keep a cache in the user's folder.
        none = type(providers._local_constants)()
        _swap(providers, "_get_local_constants", lambda: none)
        _swap(providers, "CONSTANTS_CACHE", {})
        _swap(configuration, "__hypothesis_home_directory", Path(_home().name))
        _swap(data, "_DRAW_CHOICE_DATA", {})  # This weak map holds its own keys alive.
    _searches += 1
    try:
        yield
    finally:
        _searches -= 1
        if not _searches:
            _undo.close()
