"""The switch in force, and the one error that the client throws."""

import sys

SWITCH = sys.argv[-1]
ROOT = "ahp-root://"
MIB = 1 << 20


def on(name):
    return name == SWITCH


class ClientError(Exception):
    """Its text is a fixed word, so that nothing private can travel in it."""

    def __init__(self, reason, detail=""):
        super().__init__(f"{reason} {detail}".strip())
        self.reason = reason
