"""Keeps Hypothesis's process-wide state from reaching a run.

Two of these touch its private names. Should a later release drop one, the step is skipped; the
tests on seeds and on campaign memory then tell whether it is still needed.
"""

import tempfile
from functools import cache


@cache
def isolate_hypothesis() -> object:
    from hypothesis import configuration
    from hypothesis.internal.conjecture import providers

    # It would mix in constants from whichever source files are loaded, so that a seed's inputs
    # depended on the suites selected; and it would keep a cache in the user's folder.
    if (none_collected := getattr(providers, "_local_constants", None)) is not None:
        providers._get_local_constants = lambda: none_collected
    home = tempfile.TemporaryDirectory(prefix="wiregate-", ignore_cleanup_errors=True)
    configuration.set_hypothesis_home_dir(home.name)
    return home


def release_hypothesis() -> None:
    """Its weak map holds its own keys alive, which costs a campaign some memory every round."""
    from hypothesis.internal.conjecture import data

    getattr(data, "_DRAW_CHOICE_DATA", {}).clear()
