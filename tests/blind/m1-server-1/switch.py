"""The one switch that this process runs under."""

import sys


def on(name):
    return sys.argv[-1] == name
