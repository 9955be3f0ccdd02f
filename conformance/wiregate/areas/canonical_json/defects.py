"""Texts that must be refused, each with the valid text from which it was made."""

from collections.abc import Callable
from random import Random

from wiregate.areas.canonical_json import texts
from wiregate_ref.canonical import MAX_DEPTH

Pair = tuple[bytes, bytes]  # The defective text, and its twin.

_HOLE = b"\x00"  # Valid JSON never holds it raw.
_BAD_UTF8 = ("ff", "80", "c3", "c0af", "e282", "e080af", "f09f98", "f4908080", "f888808080")
_BAD_VALUES = (
    *("01", "-01", "00", "+1", "1.", ".5", "-", "--1"),
    *("1e", "1e+", "1.e1", "0x10", "1_0", "1n", "1f"),
    *("True", "NULL", "None", "nul", "undefined", "'a'", "[1,]", "[,]", '{"a":1,}', "{a:1}"),
    *("1/**/", "1//\n", "\f1", "\xa01", '"\\a"', '"\\u12"', '"\\u 123"', '"\\\n"', '"a" "b"'),
)
_EDIT_BYTES = b" \t\n\f\v\0\x1f\x7f\"\\/,:[]{}+-.0019eEuU'*#xn\x80\xc3\xff"


def _in_string(rng: Random, size: int, bad: bytes) -> Pair:
    filler = "a" * (rng.choice(texts.BORDERS) - rng.randint(0, 6)) if size > 30 else ""
    before = texts.quoted(rng, filler or texts.text(rng, rng.randint(0, 3)))[:-1]
    after = texts.quoted(rng, texts.text(rng, rng.randint(0, 2)))[1:]
    start, end = rng.choice(((before, after), ("{" + before, after + ":0}")))
    return start.encode() + bad + end.encode(), (start + end).encode()


def _syntax(rng: Random, size: int) -> Pair:
    if rng.random() < 0.3:
        return _in_string(rng, size, bytes([rng.randrange(0x20)]))
    return rng.choice(_BAD_VALUES).encode(), b"1"


def _lone_surrogate(rng: Random, size: int) -> Pair:
    return _in_string(rng, size, rng.choice((b"\\u%04x", b"\\u%04X")) % rng.randint(0xD800, 0xDFFF))


def _non_finite(rng: Random, _size: int) -> Pair:
    exponent = rng.choice((309, rng.randint(309, 5000)))
    bad = rng.choice(("NaN", "Infinity", f"{rng.randint(1, 9)}e{exponent}", "2" + "0" * 308))
    return (rng.choice(("", "-")) + bad).encode(), b"1e308"


def _duplicate_name(rng: Random, size: int) -> Pair:
    names = texts.names(rng, min(size, 4100))
    members = [f"{texts.quoted(rng, name)}:{rng.choice(('0', '1', 'null'))}" for name in names]
    twin = ",".join(members)
    members.insert(rng.randint(0, len(members)), f"{texts.quoted(rng, rng.choice(names))}:1")
    return f"{{{','.join(members)}}}".encode(), f"{{{twin}}}".encode()


def _encoding(rng: Random, size: int) -> Pair:
    return _in_string(rng, size, bytes.fromhex(rng.choice(_BAD_UTF8)))


def _underflow(rng: Random, _size: int) -> Pair:
    return f"{rng.choice((1, -1, 2, 0.05))}e-{rng.randint(324, 999)}".encode(), b"1e-323"


def _inexact_number(rng: Random, _size: int) -> Pair:
    # No canonical text of a double this large has 18 significant digits or is odd below 2^54.
    digits = rng.choice(
        (2**53 + 2 * rng.getrandbits(50) + 1, rng.randrange(10**17, 10**24) * 10 + 7)
    )
    return f"{rng.choice(('', '-'))}{digits}{rng.choice(('', '.0', 'e0'))}".encode(), b"1e20"


def _too_deep(rng: Random, _size: int) -> Pair:
    around = texts.nest(rng, _HOLE.decode(), MAX_DEPTH).encode()
    return around.replace(_HOLE, rng.choice((b"[]", b"{}", b"[0]"))), around.replace(_HOLE, b"0")


def _bom(rng: Random, size: int) -> Pair:
    valid = texts.value(rng, min(size, 8)).encode()
    return b"\xef\xbb\xbf" + valid, valid


def _around_the_text(rng: Random, size: int) -> Pair:
    valid = texts.container(rng, ["0"] * size, as_object=False).encode()
    extra = rng.choice(
        ("\0", "\f", "\v", "\x1a", "\x1f", "\x85", "\xa0", "\u2028", ",", ";", "]", "0")
    )
    gap = b" " * rng.choice((0, 1, size))
    return rng.choice((valid + gap + extra.encode(), extra.encode() + gap + valid)), valid


DEFECTS: dict[str, Callable[[Random, int], Pair]] = {
    "syntax": _syntax,
    "lone-surrogate": _lone_surrogate,
    "non-finite": _non_finite,
    "duplicate-name": _duplicate_name,
    "encoding": _encoding,
    "bom": _bom,
    "underflow": _underflow,
    "inexact-number": _inexact_number,
    "too-deep": _too_deep,
}


_OF_THE_WHOLE_TEXT = (_too_deep, _bom, _around_the_text)


def plant(rng: Random, size: int) -> Pair:
    return (rng.choice(_OF_THE_WHOLE_TEXT) if rng.random() < 0.3 else plant_inside)(rng, size)


def plant_inside(rng: Random, size: int) -> Pair:
    """A defect that stays the same one when the text is nested in another."""
    make = rng.choice([make for make in DEFECTS.values() if make not in _OF_THE_WHOLE_TEXT])
    bad, good = make(rng, size)
    siblings = ["0"] * rng.choice((0, 0, size))
    siblings.insert(rng.choice((0, len(siblings))), _HOLE.decode())
    inner = texts.container(rng, siblings, as_object=None if size < 300 else False)
    around = texts.nest(rng, inner, rng.choice((0, 0, 1, 3, rng.randint(4, 100)))).encode()
    return around.replace(_HOLE, bad), around.replace(_HOLE, good)


def edit(rng: Random, size: int) -> Pair:
    valid = texts.value(rng, 1 + size % 4).encode()
    at = rng.randint(0, len(valid))
    added = rng.choice((b"", bytes([rng.choice(_EDIT_BYTES)]), bytes([rng.choice(_EDIT_BYTES)])))
    return valid[:at] + added + valid[at + (rng.randint(0, 1) if added else 1) :], valid
