"""The one switch that this run of a model-written AHP client has turned on."""

import sys


def on(name):
    return sys.argv[-1] == name
