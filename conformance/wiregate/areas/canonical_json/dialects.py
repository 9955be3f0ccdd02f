"""How other serializers write JSON, so that their output can be recognized.

`TRAITS` each differ from RFC 8785 in one way. `RECIPES` are whole serializers seen in practice.
"""

import json
import re
import unicodedata
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from typing import Any

from wiregate_ref.canonical import format_number

Order = Callable[[list[str]], list[str]]
Rewrite = Callable[[str], str]

raw_string: Rewrite = json.JSONEncoder(ensure_ascii=False).encode  # `dumps` builds one each time.


class _Literal(str):
    """A number as the input spelled it."""


def read_as_spelled(data: bytes) -> Any:
    """A value for `Dialect.write_value`, in which `1.0` and `1` still differ."""
    return json.loads(data, parse_int=_Literal, parse_float=_Literal)


def _by_utf16(names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: name.encode("utf-16-be", "surrogatepass"))


def _indexes_first(names: list[str]) -> list[str]:
    indexes = {n for n in names if re.fullmatch("0|[1-9][0-9]{0,9}", n) and int(n) < 2**32 - 1}
    return sorted(indexes, key=int) + [name for name in names if name not in indexes]


def _rebuilt(names: list[str]) -> list[str]:
    return _indexes_first(_by_utf16(names))


def _assigned(names: list[str]) -> list[str]:
    return [name for name in _rebuilt(names) if name != "__proto__"]


def _like_a_dictionary(names: list[str]) -> list[str]:
    """Close to an English collation: punctuation, digits, letters; accents and case come last."""

    def key(name: str) -> tuple[list[tuple[bool, bool, bool, str]], str]:
        letters = unicodedata.normalize("NFD", name.lower())
        base = [c for c in letters if not unicodedata.combining(c)]
        return [(c.isalpha(), c.isdigit(), c != "_", c) for c in base], name.swapcase()

    return sorted(names, key=key)


def escaping(pattern: str, digits: Rewrite = str.lower, slash: bool = False) -> Rewrite:
    """Writes what matches as `\\u` escapes, whatever RFC 8785 makes of it."""
    special = re.compile(rf'({pattern})|["\\\b\t\n\f\r{"/" * slash}]|([\x00-\x1f])')

    def escape(match: re.Match[str]) -> str:
        if match.lastindex is None:
            return "\\/" if match[0] == "/" else raw_string(match[0])[1:-1]
        units = match[0].encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
        return "".join(f"\\u{digits(unit)}" for unit in units)

    return lambda text: f'"{special.sub(escape, text)}"'


def _ecmascript(literal: str) -> str:
    return format_number(float(literal))


def _python(literal: str) -> str:
    return json.dumps(json.loads(literal))


def _php(literal: str) -> str:
    return re.sub(r"^(-?\d)e", r"\1.0e", re.sub(r"\.0$|(?<=e[+-])0", "", _python(literal)))


@dataclass(frozen=True)
class Dialect:
    name: str
    why: str
    order: Order = _by_utf16
    string: Rewrite = raw_string
    number: Rewrite = _ecmascript
    spaces: bool = False
    ending: str = ""
    only_top_level_names: bool = False

    def write(self, data: bytes) -> bytes:
        """`data` must be a text that the reference accepts."""
        return self.write_value(read_as_spelled(data))

    def write_value(self, root: Any) -> bytes:
        allowed = root if self.only_top_level_names and isinstance(root, dict) else None
        return (self._value(root, allowed) + self.ending).encode()

    def text(self, value: Any, top_level_names: Container[str]) -> str:
        """Of a value that stands inside an object."""
        return self._value(value, top_level_names if self.only_top_level_names else None)

    def _value(self, value: Any, allowed: Container[str] | None) -> str:
        comma, colon = (", ", ": ") if self.spaces else (",", ":")
        if isinstance(value, list):
            return f"[{comma.join(self._value(item, allowed) for item in value)}]"
        if isinstance(value, dict):
            names = self.order([name for name in value if allowed is None or name in allowed])
            members = (self.string(n) + colon + self._value(value[n], allowed) for n in names)
            return f"{{{comma.join(members)}}}"
        if isinstance(value, _Literal):
            return self.number(value)
        return self.string(value) if isinstance(value, str) else json.dumps(value)


RFC_8785 = Dialect("RFC 8785", "it is the spec's form")

_REBUILD = Dialect(
    "JavaScript sort-and-rebuild",
    "an object rebuilt from sorted keys still lists integer-like names first, by value",
    order=_rebuilt,
)
_ASSIGN = Dialect(
    "JavaScript sort-and-rebuild by assignment",
    "assigning to __proto__ drops that member, and integer-like names come first",
    order=_assigned,
)
_REPLACER = Dialect(
    "JSON.stringify with the sorted keys as replacer",
    "that list filters every depth, so nested members vanish and are never signed",
    only_top_level_names=True,
)
_LOCALE = Dialect(
    "a locale-aware sort",
    "localeCompare and culture comparers ignore case and accents; compare code units",
    order=_like_a_dictionary,
)
_UNSORTED = Dialect("no sorting", "members stay in the order of the input", order=list)
_GO_ESCAPES = escaping("[<>&\u2028\u2029]")
_DOTNET_ESCAPES = escaping("[\"&'+<>`]|[^\b\t\n\f\r -~]", str.upper)

TRAITS = (
    Dialect(
        "a final newline",
        "print, console.log, jq and Go's Encoder add one; if only your filter's wrapper does, "
        "pass --trim-newline",
        ending="\n",
    ),
    Dialect("a final CRLF", "a line was printed; see --trim-newline", ending="\r\n"),
    Dialect("spaces after , and :", "json.dumps adds them by default", spaces=True),
    _REBUILD,
    _ASSIGN,
    Dialect(
        "sorting by code point",
        "Python's sort_keys, Go and jq do that; sort by UTF-16 code units",
        order=sorted,
    ),
    _UNSORTED,
    _LOCALE,
    _REPLACER,
    Dialect("ASCII escapes", "json.dumps defaults to ensure_ascii=True", string=json.dumps),
    Dialect("HTML-safe escapes", "Go's encoding/json adds them by default", string=_GO_ESCAPES),
    Dialect("upper-case escapes", "System.Text.Json's default encoder", string=_DOTNET_ESCAPES),
    Dialect("an escaped /", "PHP's json_encode does it", string=escaping("(?!)", slash=True)),
    Dialect(
        "Unicode normalization",
        "text is composed (NFC) on the way",
        string=lambda text: raw_string(unicodedata.normalize("NFC", text)),
    ),
    Dialect(
        "Python's number layout",
        "json.dumps writes 1.0, 1e-07 and 1e+16, and no option changes that",
        number=_python,
    ),
    Dialect("PHP's number layout", "json_encode writes 1.0e-7 and 1.0e+25", number=_php),
    Dialect("numbers copied as spelled", "they are never read as doubles", number=str),
)


def _json_dumps(sort: bool, ascii_only: bool, spaces: bool) -> Dialect:
    options = ["sort_keys=True"] * sort + ['separators=(",", ":")'] * (not spaces)
    options += ["ensure_ascii=False"] * (not ascii_only)
    return Dialect(
        f"Python json.dumps({', '.join(options)})",
        "no set of its options gives RFC 8785",
        order=sorted if sort else list,
        string=json.dumps if ascii_only else raw_string,
        number=_python,
        spaces=spaces,
    )


RECIPES = (
    *(
        _json_dumps(sort, ascii_only, spaces)
        for sort in (True, False)
        for ascii_only in (True, False)
        for spaces in (True, False)
    ),
    _REBUILD,
    _ASSIGN,
    _REPLACER,
    _LOCALE,
    replace(_UNSORTED, name="JavaScript JSON.stringify with no sorting", order=_indexes_first),
    Dialect(
        "PHP json_encode after ksort",
        "by default it escapes / and all that is not ASCII",
        order=sorted,
        string=escaping(r"[^\x00-\x7f]", slash=True),
        number=_php,
    ),
    Dialect("Go json.Marshal of a map", "it escapes < > &", order=sorted, string=_GO_ESCAPES),
    Dialect(
        ".NET System.Text.Json with sorted names",
        "it escapes more than RFC 8785, and copies numbers as spelled",
        string=_DOTNET_ESCAPES,
        number=str,
    ),
)
