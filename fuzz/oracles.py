"""What several targets' oracles share."""

import json
from collections.abc import Callable, Iterator
from itertools import pairwise
from random import Random
from typing import Any, TypeVar

from wiregate_ref.refusal import Refusal

T = TypeVar("T")

NOT_JSON = object()
# Deeper than this, whether Python's parser gives out depends on the caller's stack.
SAFE_DEPTH = 300


def outcome(parse: Callable[..., T], *arguments: Any) -> T | Refusal:
    """Any other exception is a finding."""
    try:
        return parse(*arguments)
    except Refusal as refusal:
        return refusal


def may_be_too_deep(data: bytes) -> bool:
    return data.count(b"[") + data.count(b"{") > SAFE_DEPTH


def strict_json(data: bytes) -> Any:
    """The value of an RFC 8259 text, or NOT_JSON."""
    constants: list[str] = []
    try:
        value = json.loads(data.decode(), parse_constant=constants.append)
    except (ValueError, RecursionError):
        return NOT_JSON
    return NOT_JSON if constants else value


def chunkings(data: bytes) -> Iterator[list[bytes]]:
    """Whole, byte by byte, and cut at random, with the same cuts for the same input."""
    yield [data]
    yield [data[at : at + 1] for at in range(len(data))]
    cuts = sorted(Random(data).choices(range(len(data) + 1), k=4))
    yield [data[start:end] for start, end in pairwise([0, *cuts, len(data)])]
