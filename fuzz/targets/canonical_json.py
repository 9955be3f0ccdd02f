"""Accepted text gets the bytes of `rfc8785`, and a refusal names a fault that is really there."""

import json
import math
import re
from decimal import Decimal
from typing import Any

import rfc8785

from fuzz.oracles import may_be_too_deep, outcome
from wiregate_ref.canonical import canonicalize
from wiregate_ref.refusal import Refusal

JSON = True
WORDS = (
    *(
        '"',
        "\\",
        "\\\\",
        '\\"',
        "\\u0000",
        "\\ud83d",
        "\\ude00",
        "\\udfff",
        "\uffff",
        "😀",
        "\ufeff",
    ),
    *('"a":1,', "[" * 64, "]" * 64, "[]", "{}", "NaN", "-Infinity", "-0", "0.0001", "1e15", "1e21"),
    *("e-7", "e-324", "e308", "9007199254740993", "000000", "999999", ".5", "null", "\udcff"),
)


class _Number(str):
    """A number as it was written."""


class _Members(list[tuple[str, Any]]):
    """An object, duplicates included."""


def _plain(value: Any, depth: int, faults: set[str]) -> Any:
    """The value as `rfc8785` takes it. Whatever the spec refuses is added to `faults`."""
    if isinstance(value, _Number):
        number = float(value)
        if not math.isfinite(number):
            faults.add("non-finite")
        elif number == 0 and re.match(r"[^eE]*[1-9]", value):
            faults.add("underflow")
        elif abs(number) >= 2**53 and Decimal(value) != Decimal(repr(number)):
            faults.add("inexact-number")
        return number
    if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
        faults.add("lone-surrogate")
    if not isinstance(value, list):
        return value
    if depth == 128:
        faults.add("too-deep")
    if not isinstance(value, _Members):
        return [_plain(element, depth + 1, faults) for element in value]
    members = {_plain(name, 0, faults): _plain(each, depth + 1, faults) for name, each in value}
    if len(members) < len(value):
        faults.add("duplicate-name")
    return members


def check(data: bytes) -> None:
    got = outcome(canonicalize, data)
    if may_be_too_deep(data) and isinstance(got, Refusal):
        return
    try:
        tree = json.loads(
            data.decode(),
            object_pairs_hook=_Members,
            parse_int=_Number,
            parse_float=_Number,
            parse_constant=_Number,
        )
    except ValueError:
        assert isinstance(got, Refusal), "text that is not JSON was accepted"
        return
    faults: set[str] = set()
    value = _plain(tree, 0, faults)
    if isinstance(got, Refusal):
        assert got.reason in faults, f"refused as {got.reason}, but its faults are {faults}"
        return
    assert not faults, f"accepted in spite of {faults}"
    assert got == rfc8785.dumps(value)
    assert canonicalize(got) == got
