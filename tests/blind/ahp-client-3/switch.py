"""Which mistake or variant is on."""

import sys

CHOSEN = sys.argv[-1]


def on(name):
    return name == CHOSEN
