"""Strict reading and canonical writing, on the standard library's C scanner and encoder.

The scanner's hooks refuse what the spec refuses and leave each value in the shape that the
encoder already prints canonically. Its string escapes are those of RFC 8785.
"""

import json
import re
from itertools import accumulate
from typing import Any, NoReturn

from wiregate_ref.canonical.numbers import format_number, read_number
from wiregate_ref.refusal import Refusal

MAX_DEPTH = 128
MAX_BYTES = 16 * 1024 * 1024

# The encoder cannot be told how to print a float, so the few that `repr` lays out wrongly pass
# through it as objects it does not know, and come out as strings between two of these. Valid
# input cannot hold a lone surrogate, and `canonicalize` counts them, so none can be forged.
_MARK = "\udfff"
_MARKED_NUMBER = re.compile(f'"{_MARK}([^"]*){_MARK}"')
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_DEPTH_CHANGE = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}


class _Spelled:
    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


def _number(literal: str) -> float | int | _Spelled:
    value = float(literal)
    if 1e-4 <= abs(value) < 1e15:
        return int(value) if value.is_integer() else value
    text = format_number(read_number(literal))
    return int(text) if text.lstrip("-").isdigit() else _Spelled(text)


def _integer(literal: str) -> float | int | _Spelled:
    return int(literal) if len(literal) < 16 else _number(literal)


def _constant(_name: str) -> NoReturn:
    raise Refusal("non-finite", "NaN and Infinity are not JSON")


def _utf16(member: tuple[str, Any]) -> bytes:
    return member[0].encode("utf-16-be")


def _object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    by_name = dict(members)
    if len(by_name) != len(members):
        raise Refusal("duplicate-name", "an object has two members with the same name")
    # Names are unique by now, so the plain sort never compares values.
    members.sort(key=None if "".join(by_name).isascii() else _utf16)
    return dict(members)


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=_number, parse_int=_integer, parse_constant=_constant
)


# A cycle shows as too deep.
_PLAIN_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))


def _write(value: object) -> bytes:
    spelled: list[_Spelled] = []

    def mark(number: _Spelled) -> str:
        spelled.append(number)
        return _MARK + number.text + _MARK

    text = json.JSONEncoder(
        ensure_ascii=False, check_circular=False, separators=(",", ":"), default=mark
    ).encode(value)
    if spelled and text.count(_MARK) == 2 * len(spelled):
        text = _MARKED_NUMBER.sub(r"\1", text)
    return text.encode()


def _too_deep(canonical: bytes) -> bool:
    if canonical.count(b"[") + canonical.count(b"{") <= MAX_DEPTH:
        return False
    unescaped = canonical.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(structure.split(b'"')[::2])
    return max(accumulate(map(_DEPTH_CHANGE.__getitem__, brackets)), default=0) > MAX_DEPTH


def canonicalize(data: bytes) -> bytes:
    """The canonical bytes of a JSON text. Raises Refusal."""
    if len(data) > MAX_BYTES:
        raise Refusal("too-large", "the text is larger than 16 MiB")
    if data.startswith(b"\xef\xbb\xbf"):
        raise Refusal("bom", "the text starts with a byte order mark")
    try:
        canonical = _write(_DECODER.decode(data.decode()))
        if _too_deep(canonical):
            raise RecursionError
    except UnicodeDecodeError as error:
        raise Refusal("encoding", f"the text is not UTF-8 at byte {error.start}") from None
    except UnicodeEncodeError:
        raise Refusal("lone-surrogate", "a string holds half of a surrogate pair") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise Refusal("syntax", f"{error.msg.removesuffix(' at')} at {place}") from None
    except RecursionError:
        raise Refusal("too-deep", f"containers nest deeper than {MAX_DEPTH}") from None
    return canonical


def loads(data: bytes) -> Any:
    """The value that a JSON text's canonical bytes hold, so `1.0` is read as `1`."""
    return json.loads(canonicalize(data))


def dumps(value: object) -> bytes:
    """The canonical bytes of a Python value. Raises Refusal, or TypeError for a non-JSON type."""
    try:
        # Without ASCII escapes, two halves of a pair cannot join into a character on the way.
        data = _PLAIN_ENCODER.encode(value).encode()
    except UnicodeEncodeError:
        raise Refusal("lone-surrogate", "a string holds half of a surrogate pair") from None
    except RecursionError:
        raise Refusal("too-deep", f"containers nest deeper than {MAX_DEPTH}") from None
    except ValueError:
        raise Refusal("non-finite", "an integer is too large for a double") from None
    return canonicalize(data)
