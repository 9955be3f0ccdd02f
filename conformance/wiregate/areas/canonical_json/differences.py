"""Which rules a wrong output breaks, told from the output itself."""

import json
import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from wiregate.areas.canonical_json.shrinking import LETTER, Span, parse_spans

MAX_COMPARED_BYTES = 1_000_000
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')


def _loosely(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _strings(expected: str, actual: str) -> Iterator[str]:
    meant, written = json.loads(expected), json.loads(actual)
    if meant != written:
        if _loosely(meant) == _loosely(written):
            yield "no-normalization"
        return
    for right, wrong in zip(LETTER.findall(expected), LETTER.findall(actual), strict=False):
        if right != wrong:
            yield "string-escapes" if right.startswith("\\") else "raw-characters"


def _objects(expected: Span, actual: Span) -> Iterator[str]:
    right, wrong = (
        {json.loads(name.text): (name, value) for name, value in list(pairwise(span.children))[::2]}
        for span in (expected, actual)
    )
    if right.keys() != wrong.keys():
        if {*map(_loosely, right)} == {*map(_loosely, wrong)}:
            yield "no-normalization"
        elif len(right) != len(wrong):
            yield "structure-kept"
    elif list(right) != list(wrong):
        yield "utf16-order" if list(wrong) == sorted(wrong) else "member-order"
    for name in right:
        for pair in zip(right[name], wrong.get(name, ()), strict=False):
            yield from _values(*pair)


def _kind(text: str) -> str:
    return "0" if text[0] in "-0123456789" else text[0]


def _values(expected: Span, actual: Span) -> Iterator[str]:
    right, wrong = expected.text, actual.text
    if right == wrong:
        return
    if _kind(right) != _kind(wrong):
        yield "structure-kept"
    elif right[0] == "{":
        yield from _objects(expected, actual)
    elif right[0] == "[":
        meant, written = (sorted(item.text for item in s.children) for s in (expected, actual))
        if len(meant) != len(written) or (meant == written and sorted(right) == sorted(wrong)):
            yield "structure-kept"
        else:
            for pair in zip(expected.children, actual.children, strict=True):
                yield from _values(*pair)
    elif right[0] == '"':
        yield from _strings(right, wrong)
    elif float(right) != float(wrong):
        yield "number-rounding"
    else:
        yield "negative-zero" if (right, wrong[0]) == ("0", "-") else "number-format"


def rules_broken(expected: bytes, actual: bytes) -> list[str]:
    """Without their area, in the order seen. It is empty where the output does not tell."""
    if max(len(expected), len(actual)) > MAX_COMPARED_BYTES:
        return []
    try:
        right, padded = expected.decode(), actual.decode()
        json.loads(wrong := padded.removeprefix("\ufeff"))
        found = ["no-whitespace"] * bool(re.search(r"[\s\ufeff]", _STRING.sub("", padded)))
        found += _values(parse_spans(right), parse_spans(wrong))
    except (ValueError, RecursionError):
        return []
    return list(dict.fromkeys(found))
