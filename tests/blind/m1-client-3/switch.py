"""The one switch that this process runs under."""

import sys

SWITCH = sys.argv[-1]


def on(name):
    return name == SWITCH
