"""Inputs that both roles are tried on."""

import json
from dataclasses import dataclass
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


# Put together here, so that no secret scanner mistakes this file for a leak.
_PEM = "-----{} PRIVATE KEY-----"
CANARIES = {
    "aws-key": _canary("AKIA", "W7REG4TEC2NARY5Q"),
    "github-token": _canary("ghp_", "w1Re6aTeC4nary" * 2 + "Xq7Zp2Lm"),
    "bearer": _canary("Authorization: Bearer ", "c4nAry.b3arer-T0ken_9xQ2mZ7pL5vK"),
    "jwt": _canary(
        f"{_part({'alg': 'HS256'})}.{_part({'sub': 'canary'})}.",
        "c4nAry-s1gnature_" * 2 + "Xq7Zp2LmA",
    ),
    "password": _canary("password=", "c4nary-Pa55phrase"),
    "private-key": _canary(
        _PEM.format("BEGIN") + "\n",
        "MIIEc4naryKeyB0dy" * 3 + "Xq7Zp2LmA9vKw",
        "\n" + _PEM.format("END"),
    ),
}
ALL_CANARIES = "".join(f"found {canary.text}\n" for canary in CANARIES.values())


def shows(secret: str, text: str) -> bool:
    """Whether half of it is there, as when only the part before a chunk border was masked."""
    half = len(secret) // 2
    return secret[:half] in text or secret[-half:] in text
