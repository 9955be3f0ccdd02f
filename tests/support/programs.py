"""Programs that a test needs and cannot install."""

import os
import shutil

import pytest


def require_program(*names):
    """The first of these on PATH. Without one the test is skipped, but in CI it fails."""
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return stop(f"{names[0]} is not on PATH")
