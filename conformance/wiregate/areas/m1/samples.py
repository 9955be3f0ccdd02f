"""Inputs that both roles are tried on."""

import json
from dataclasses import dataclass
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

    pem = "-----{} PRIVATE KEY-----"  # In two parts, or a secret scanner would report this file.
    jwt = f"{_part({'alg': 'HS256'})}.{_part({'sub': text(9)})}."
    key = "\n".join(f"{text(20)}+{text(20)}/{text(22)}" for _ in range(3))
    return {
        "aws-key": _canary("AKIA", text(16, ascii_uppercase + digits)),
        "github-token": _canary("ghp_", text(36)),
        "bearer": _canary("Authorization: Bearer ", spiced("-._~+/") + "=="),
        "jwt": _canary(jwt, spiced("-_" * 4) + text(3)),
        "password": _canary("password=", spiced("-!&;,@'\"$=")),
        "private-key": _canary(pem.format("BEGIN") + "\n", key, "\n" + pem.format("END")),
    }


CANARIES = make_canaries(Random(0))
ALL_CANARIES = "".join(f"found {canary.text}\n" for canary in CANARIES.values())


def shows(secret: str, text: str) -> bool:
    """Whether one of its ends is there, as when a cut went through it before it was masked."""
    telling = min(len(secret) // 2, 12)
    return secret[:telling] in text or secret[-telling:] in text
