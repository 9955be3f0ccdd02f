"""A JSON object whose members can be moved and renamed, while each value stays the text it was.

A parser would repair what is under test: a duplicate name, `1.0`, a lone surrogate, bad UTF-8.
"""

import json
import re
from typing import Any

_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_TOKEN = re.compile(_STRING + r'|[\[\]{},"]', re.S)
_NAME = re.compile(rf"\s*({_STRING})\s*:", re.S)
_SPACE = " \t\r\n"


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def dump(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return json.dumps(value) if re.search("[\ud800-\udfff]", text) else text


def load(raw: str | None) -> Any:
    """None if it is not JSON."""
    try:
        return json.loads(raw or "")
    except (ValueError, RecursionError):
        return None


def plain(raw: str) -> str:
    """As it would stand in a form, a header or a URL."""
    value = load(raw) if raw.startswith('"') else None
    return raw if value is None else str(value)


def items(text: str, brackets: str = "[]") -> list[str] | None:
    """What stands between the outermost commas. None if these brackets are not around it all."""
    text = text.strip(_SPACE)
    if not (text.startswith(brackets[0]) and text.endswith(brackets[1])):
        return None
    found, start, depth = [], 1, 0
    for token in _TOKEN.finditer(text):
        if token.end() - token.start() > 1:
            continue
        depth += (token[0] in "[{") - (token[0] in "]}")
        if token[0] == '"' or (depth == 0) != (token.end() == len(text)):
            return None
        if depth == 0 or (depth == 1 and token[0] == ","):
            found.append(text[start : token.start()].strip(_SPACE))
            start = token.end()
    return None if depth else [] if found == [""] else found


def _split(pointer: str) -> tuple[str, str]:
    first, slash, rest = pointer[1:].partition("/")
    return first.replace("~1", "/").replace("~0", "~"), slash + rest


def pointer_to(name: str) -> str:
    return "/" + name.replace("~", "~0").replace("/", "~1")


class Members:
    def __init__(self, pairs: list[tuple[str, str]] | None = None, lines: bool = False) -> None:
        self.pairs = pairs or []
        self.lines = lines  # It was written on several lines, and will be again.

    @classmethod
    def parse(cls, text: str) -> "Members | None":
        pairs = []
        for item in (found := items(text, "{}")) or ():
            match = _NAME.match(item)
            if not (match and isinstance(name := load(match[1]), str)):
                return None
            pairs.append((name, item[match.end() :].strip(_SPACE)))
        return None if found is None else cls(pairs, "\n" in text.strip(_SPACE))

    def __str__(self) -> str:
        end = "\n" * self.lines
        return "{" + end + f",{end}".join(f"{dump(n)}:{raw}" for n, raw in self.pairs) + "}"

    def get(self, name: str) -> str | None:
        return next((raw for each, raw in reversed(self.pairs) if each == name), None)

    def at(self, pointer: str) -> list[str]:
        """Every value there."""
        return Members(self.pairs).take(pointer)

    def take(self, pointer: str) -> list[str]:
        """Remove every value there, and each object that this empties."""
        (first, rest), taken, kept = _split(pointer), [], []
        for name, raw in self.pairs:
            if name == first and not rest:
                taken.append(raw)
            elif name == first and (inner := Members.parse(raw)) and (found := inner.take(rest)):
                taken += found
                kept += [(name, str(inner))] if inner.pairs else []
            else:
                kept.append((name, raw))
        self.pairs = kept
        return taken

    def put(self, pointer: str, raw: str) -> None:
        first, rest = _split(pointer)
        if not rest:
            return self.pairs.append((first, raw))
        for index, (name, there) in enumerate(self.pairs):
            if name == first and (inner := Members.parse(there)):
                inner.put(rest, raw)
                self.pairs[index] = (name, str(inner))
                return None
        inner = Members()
        inner.put(rest, raw)
        return self.pairs.append((first, str(inner)))
