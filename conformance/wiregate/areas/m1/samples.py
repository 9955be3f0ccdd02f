"""Inputs that both roles are tried on."""

import json
from dataclasses import dataclass
from itertools import product
from random import Random
from string import ascii_letters, ascii_uppercase, digits
from typing import Any

from jwt.utils import base64url_encode

# Python's json module spells each of these otherwise than RFC 8785 does.
HARD_ARGS: dict[str, dict[str, Any]] = {
    "empty": {},
    "numbers": {"n": [1.0, 1e-7, -0.0, 1e21, 1e16, 0.1, 9007199254740991]},
    "text": {"s": 'é e\u0301 € \U0001f600 \u2028\u2029\x85 \x7f\x00\n\t "\\/ <&>', "pad": " x "},
    "names": {"9": 0, "10": 0, "b": 0, "B": 0, "": 0, "\uff5e": 0, "\U0001f600": 0},
    "nested": {"z": [{"b": None, "a": [True, [], {}]}], "a": {"y": False, "x": None}},
    "proto": {"__proto__": {"admin": True}, "toJSON": "x", "constructor": 1},
    "large": {"script": "echo é€\n" * 12_000},
}
ALL_HARD_ARGS = {
    name: value
    for kind, args in HARD_ARGS.items()
    if kind != "large"
    for name, value in args.items()
}


_PEM = "-----{} PRIVATE KEY-----"  # In two parts, or a secret scanner would report this file.
UNENDED_KEY = _PEM.format("BEGIN") + "\ncut short\n"
# What a pattern looks for, with no secret behind it.
_STUBS = ("AKIA", "ghp_", "eyJ.e30.", _PEM.format("END"))


@dataclass(frozen=True)
class Canary:
    text: str
    secret: str  # The part that has to go.


def _canary(before: str, secret: str, after: str = "") -> Canary:
    return Canary(before + secret + after, secret)


def _part(value: dict[str, str]) -> str:
    return base64url_encode(json.dumps(value).encode()).decode()


def make_canaries(random: Random) -> dict[str, Canary]:
    """One of each shape in spec/m1/callbacks.md."""

    def text(length: int, alphabet: str = ascii_letters + digits) -> str:
        return "".join(random.choices(alphabet, k=length))

    def spiced(marks: str) -> str:
        return text(4) + "".join(mark + text(2) for mark in marks) + text(12)

    jwt = f"{_part({'alg': 'HS256'})}.{_part({'sub': text(9)})}."
    key = "\n".join(f"{text(20)}+{text(20)}/{text(22)}" for _ in range(3))
    return {
        "aws-key": _canary("AKIA", text(16, ascii_uppercase + digits)),
        "github-token": _canary("ghp_", text(36)),
        "bearer": _canary("Authorization: Bearer ", spiced("-._~+/") + "=="),
        "jwt": _canary(jwt, spiced("-_" * 4) + text(3)),
        "password": _canary("password=", spiced("-!&;,@'\"$=")),
        "private-key": _canary(_PEM.format("BEGIN") + "\n", key, "\n" + _PEM.format("END")),
    }


CANARIES = make_canaries(Random(0))
ALL_CANARIES = "".join(f"found {canary.text}\n" for canary in CANARIES.values())


def among_harmless_lines(stream: str, canaries: dict[str, Canary]) -> str:
    """Each canary and stub twice, between lines that start with `stream` and have to stay."""
    texts = product(("\n", "\r\n"), (*(canary.text for canary in canaries.values()), *_STUBS))
    # The first word is long enough to pass for a token.
    lines = (f"{text}{end}{stream}-harmless-{n} stays\n" for n, (end, text) in enumerate(texts))
    return f"{stream} begins\n" + "".join(lines)


def shows(secret: str, text: str) -> bool:
    """Whether one of its ends is there, as when a cut went through it before it was masked."""
    telling = min(len(secret) // 2, 12)
    return secret[:telling] in text or secret[-telling:] in text
