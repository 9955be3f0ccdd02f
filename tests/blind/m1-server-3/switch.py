"""The one switch that this process runs under."""

import sys

NAME = sys.argv[-1]


def on(name):
    return name == NAME
