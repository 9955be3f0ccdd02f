"""The one switch of this process. subject.toml describes each."""

import sys

CHOSEN = sys.argv[-1]


def on(name):
    return name == CHOSEN


def log(text):
    print(text, file=sys.stderr, flush=True)
