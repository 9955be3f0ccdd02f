"""The one switch that this process runs with: its last argument."""

import sys


def on(name):
    return sys.argv[-1] == name
