"""The one switch that this process runs with."""

import sys

CHOSEN = sys.argv[-1]


def on(name):
    return name == CHOSEN
