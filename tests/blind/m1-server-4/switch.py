"""The switch that this process runs under: its last argument."""

import sys


def on(name):
    return sys.argv[-1] == name


def log(text):
    print(text.encode("ascii", "backslashreplace").decode(), file=sys.stderr, flush=True)
