"""Valid JSON texts, aimed at where canonicalizers differ."""

import json
import math
import struct
from decimal import Decimal, localcontext
from random import Random

from wiregate.areas.canonical_json.dialects import raw_string
from wiregate_ref.canonical import MAX_DEPTH

BORDERS = (15, 16, 32, 64, 100, 128, 256, 512, 1000, 1024, 2048, 4096, 8192, 16384, 32768, 65536)

CHARACTERS = (
    "\"\\/\b\t\n\f\r\0\x01\x0b\x1b\x1f \x7f\x80\x85\x9f\xa0\xad<>&'+`=%$:,[]{}"
    "aAzZ_-.09éÉßÿĀİıſ\u0301\u0323\u07ff\u0800\u200b\u200d\u2028\u2029\u202e€\u212a\u212b\u3000\u8000"
    "\ud7ff\ue000\ufb01\ufdd0\ufe0f\ufeff\uff61\ufffd\ufffe\uffff\U00010000😀\U0001fffe\U000e0001\U0010ffff"
)
WORDS = (
    *("\\u0041", "\\u00E9", "\\u001F", "\\u007f", "\\u2028", "\\ud800", "\\ud83d\\ude00"),
    *("\\n", "\\/", "\\\\", '\\"'),
    *('":', '", "', ": ", ", ", "\r\n", "</script>", "/*", "//", "${a}", "$&", "%s"),
    *("1.0", "-0", "-0.0", "1e-07", "1e+16", "1E5", "NaN", "Infinity", "null", "true", "e\u0301"),
    *("2026-01-02T03:04:05.000Z", "2026-01-02T03:04:05+00:00", "/Date(0)/", "9007199254740993"),
)
NAMES = (
    *("", "0", "1", "2", "9", "10", "01", "-1", "1.5", "1e3", "4294967294", "4294967295", "a", "A"),
    *("__proto__", "constructor", "prototype", "toJSON", "toString", "valueOf", "length", "then"),
    *("hasOwnProperty", "$ref", "$type", "_id", "__class__", "args", "signed_digest", "a.b", "a_b"),
)


def character(rng: Random) -> str:
    if rng.random() < 0.8:
        return rng.choice(CHARACTERS)
    code = rng.randrange(rng.choice((0x20, 0x100, 0x3000, 0x10000, 0x110000)))
    return "\ufffd" if 0xD800 <= code <= 0xDFFF else chr(code)


def text(rng: Random, pieces: int) -> str:
    return "".join(
        rng.choice(WORDS) if rng.random() < 0.2 else character(rng) for _ in range(pieces)
    )


def _hex_escape(rng: Random, letter: str) -> str:
    units = letter.encode("utf-16-be").hex(" ", 2).split()
    return "".join(f"\\u{rng.choice((unit, unit.upper()))}" for unit in units)


def _short_escape(letter: str) -> str:
    return "\\/" if letter == "/" else raw_string(letter)[1:-1]


def quoted(rng: Random, value: str) -> str:
    style = rng.random()
    if style < 0.7 or len(value) > 300:
        return json.dumps(value) if style < 0.25 else raw_string(value)
    letters = (_hex_escape(rng, c) if rng.random() < 0.4 else _short_escape(c) for c in value)
    return f'"{"".join(letters)}"'


def _double(rng: Random) -> float:
    kind = rng.randrange(6)
    if kind == 0:
        value: float = struct.unpack("<d", rng.randbytes(8))[0]
    elif kind == 1:
        value = float(f"{rng.randrange(10 ** rng.randint(1, 17))}e{rng.randint(-25, 22)}")
    elif kind == 2:
        value = float(f"{rng.randint(1, 99)}e{rng.randint(-324, 307)}")
    elif kind == 3:
        value = float(rng.getrandbits(rng.randint(1, 72)))
    else:
        exponent = rng.randint(-9, 23) if kind == 4 else rng.randint(-1074, 1023)
        power = rng.choice((exponent, 31, 32, 52, 53, 63, 64))
        value = float(f"1e{exponent}") if kind == 4 else 2.0**power
        value = rng.choice((value, math.nextafter(value, 0), math.nextafter(value, math.inf)))
    return value * rng.choice((1, 1, -1)) if math.isfinite(value) else -0.0


def _near_a_tie(rng: Random, value: float) -> str:
    """Half way to the next double, or a hair beyond: every digit counts."""
    with localcontext(prec=200):
        half_way = (Decimal(value) + Decimal(math.nextafter(value, 0))) / 2
    return f"{half_way:f}" + rng.choice(("", "0" * rng.randint(0, 30) + "1"))


def number(rng: Random, big_integers: bool = False) -> str:
    value = _double(rng)
    exact, small = Decimal(repr(value)), abs(value) < 2**53
    style = rng.randrange(7)
    if style == 6 and 1e-30 < abs(value) < 2**52:
        return _near_a_tie(rng, value)
    if style == 0:
        return f"{exact:E}"
    if style == 1 and small:
        return f"{value:.{rng.randint(16, 40)}e}"
    if style in (2, 3) and value.is_integer() and (small or big_integers):
        return f"{exact.to_integral_value():f}"
    if style == 4 and 1e-40 < abs(value) < 1e40:
        plain = f"{exact:f}"
        return plain + ("" if "." in plain else ".") + "0" * rng.randint(1, 3)
    return repr(value)


def numbers(rng: Random, size: int) -> str:
    big_integers = rng.random() < 0.2  # Mostly none, as a refusal of them would hide the rest.
    return f"[{','.join(number(rng, big_integers) for _ in range(min(size, 4100)))}]"


def names(rng: Random, count: int, room: int = 200) -> list[str]:
    """Distinct names that often agree up to the character that decides their order.

    `room` is about how many characters those common beginnings may take up in all.
    """
    long_stem = "x" * rng.choice([border for border in BORDERS if border * count < room] or [8])
    stem = rng.choice(("", "", text(rng, 1), long_stem))
    found: dict[str, None] = {}
    while len(found) < count:
        kind = rng.random()
        if kind < 0.2:
            found[rng.choice(NAMES)] = None
        elif kind < 0.3:
            found[str(rng.getrandbits(rng.randint(1, 34)))] = None
        else:
            found[stem + text(rng, rng.randint(0, 3))] = None
    return list(found)


def wide_object(rng: Random, size: int) -> str:
    members = names(rng, min(max(size, 2), 10_010), rng.choice((2000, 20_000, 300_000)))
    if rng.random() < 0.2:  # Nearly sorted, to meet a shortcut for input that looks sorted.
        members.sort()
        members.insert(rng.randrange(len(members)), members.pop())
    return "{" + ",".join(f"{quoted(rng, name)}:{n % 10}" for n, name in enumerate(members)) + "}"


def long_string(rng: Random, size: int) -> str:
    if rng.random() < 0.4:
        value = text(rng, min(size, 4100) * 4)
    else:
        border = rng.choice(BORDERS if size < 4000 else (2**17, 2**18, 2**19, 10**5, 10**6))
        hard = rng.choice(("😀", "€", "\n", "\x1f", '"', "\\", text(rng, 1), text(rng, 2)))
        if rng.random() < 0.5:
            value = "a" * (border - rng.randint(0, 6)) + hard + text(rng, rng.randint(0, 8))
        else:  # An odd period puts the hard character across every border sooner or later.
            value = "a" * rng.randint(0, 3) + (hard + "a" * rng.randint(0, 1)) * (border // 8 * 5)
            value = value[:150_000]
    return rng.choice(("[%s]", "%s", "{%s:0}", '{"a":%s}')) % quoted(rng, value)


def code_point_sweep(rng: Random) -> str:
    """A run of consecutive characters, or the text of their escapes, so that none is left out."""
    kind = rng.randrange(8)
    if kind == 0:
        codes = [*range(0x100), *range(0x2000, 0x2070), 0xD800, 0xDFFF, 0xFEFF, 0xFFFD]
        return quoted(rng, "".join(f"\\u{code:04x}\\u{code:04X}" for code in codes))
    plane = rng.choice((0, 0, 0, 0, 1, 14, rng.randrange(17))) * 0x10000
    start = plane + (0 if kind < 4 else rng.randrange(4) * 0x4000)
    codes = [code for code in range(start, start + 0x4000) if not 0xD800 <= code <= 0xDFFF]
    return rng.choice(("[%s]", "{%s:0}")) % quoted(rng, "".join(map(chr, codes)))


def _scalar(rng: Random) -> str:
    kind = rng.random()
    if kind < 0.35:
        return quoted(rng, text(rng, rng.randint(0, 4)))
    if kind < 0.65:
        return number(rng)
    return rng.choice(("null", "true", "false", "0", "1", "-0", "1.0", "[]", "{}", '""'))


def container(rng: Random, values: list[str], as_object: bool | None = None) -> str:
    space = rng.choice(("", "", "", " ", "\n  ", "\t", "\r\n"))
    brackets = "[]"
    if rng.random() < 0.5 if as_object is None else as_object:
        brackets = "{}"
        keys = names(rng, len(values))
        values = [f"{quoted(rng, k)}{space}:{space}{v}" for k, v in zip(keys, values, strict=True)]
    return brackets[0] + space + f",{space}".join(values) + space + brackets[1]


def value(rng: Random, size: int, depth: int = 6) -> str:
    """About `size` scalars, inside at most `depth` + 1 containers."""
    if size <= 1 or depth == 0:
        return _scalar(rng)
    width = rng.choice((2, 3, 5, size, size))
    return container(rng, [value(rng, size // width, depth - 1) for _ in range(width)])


def nest(rng: Random, inner: str, depth: int) -> str:
    """`inner`, among siblings, inside `depth` containers."""
    as_object = rng.choice((None, None, True, False))
    for _ in range(depth):
        siblings = [rng.choice(("0", "null", '"]"', "1.0")) for _ in range(rng.randint(0, 2))]
        siblings.insert(rng.randint(0, len(siblings)), inner)
        inner = container(rng, siblings, as_object)
    return inner


def document(rng: Random, size: int) -> str:
    if size > 2000:  # Repeats are cheap to make, and reach limits on counts.
        some = [*sorted((_scalar(rng) for _ in range(12)), key=len)[:8], "null", '{"b":1.0,"a":0}']
        return container(rng, rng.choices(some, k=size), as_object=False)
    depth = rng.choice((0, 0, 1, rng.randint(2, MAX_DEPTH - 7), MAX_DEPTH - 7))
    return nest(rng, value(rng, size), depth)
