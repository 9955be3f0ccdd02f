"""Command lines of adapters that tests share."""

import sys

from tests.mutants.mutant import find_mutant
from tests.support.cli import ROOT, command_line


def fake(defect):
    return command_line(sys.executable, ROOT / "tests" / "engine" / "fake_adapter.py", defect)


def mutated(area, name):
    return command_line(*find_mutant(area, name).command())


def in_real_time(*modules):
    return command_line(sys.executable, ROOT / "tests/support/real_time_adapter.py", *modules)
