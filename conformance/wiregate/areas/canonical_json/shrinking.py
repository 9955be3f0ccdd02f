"""Simpler versions of a valid JSON text, keeping the spelling of what remains."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from os.path import commonprefix

from wiregate.engine.search import without_chunks

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s"\[\]{},:]+')
LETTER = re.compile(r"\\u[dD][89abAB]..\\u....|\\u....|\\.|.", re.S)
_LONG_INTEGER = re.compile(r"-?\d{16,}")
_PLAIN_LETTERS = "ab01Aé｡😀"
_PLAIN_NUMBERS = ("0", "1.0", "-0.0", "1e-7", "1e21")


@dataclass
class Span:
    """A value or a name, as it is spelled in `source`."""

    source: str
    start: int
    end: int
    children: list["Span"] = field(default_factory=list)  # In an object, names and values.

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    def replaced(self, text: str) -> bytes:
        return (self.source[: self.start] + text + self.source[self.end :]).encode()


def has_big_integer(data: bytes) -> bool:
    if not re.search(rb"\d{16}", data):
        return False
    integers = filter(_LONG_INTEGER.fullmatch, _TOKEN.findall(data.decode()))
    return any(abs(float(token)) >= 2**53 for token in integers)


def parse_spans(text: str) -> Span:
    open_spans = [Span(text, 0, 0)]
    for token in _TOKEN.finditer(text):
        if token[0] in "]}":
            open_spans.pop().end = token.end()
            continue
        span = Span(text, *token.span())
        open_spans[-1].children.append(span)
        if token[0] in "[{":
            open_spans.append(span)
    return open_spans[0].children[0]


def _replacements(span: Span) -> Iterator[str]:
    own, parts = span.text, [child.text for child in span.children]
    if own[0] in "[{":
        items = list(map("{}:{}".format, parts[::2], parts[1::2])) if own[0] == "{" else parts
        yield from sorted(parts, key=len, reverse=True)[:2]
        yield own[0] + ",".join(items) + own[-1]
        shared = len(commonprefix(parts[::2])) - 1  # noqa: RUF071  They are names, not paths.
        if own[0] == "{" and shared > 0:
            for cut in (shared, shared // 2, 1):  # Names that begin alike must lose it together.
                yield "{" + ",".join('"' + item[1 + cut :] for item in items) + "}"
        yield from (own[0] + ",".join(fewer) + own[-1] for fewer in without_chunks(items))
    elif own[0] == '"':
        letters = LETTER.findall(own[1:-1])
        yield from (f'"{"".join(fewer)}"' for fewer in without_chunks(letters))
    elif own not in _PLAIN_NUMBERS:
        yield from without_chunks(own)
    yield "0"


def _plainer(own: str) -> Iterator[str]:
    """A number, or one letter of a short string, swapped for one that is easier to read."""
    if own[0] in "-0123456789":
        yield from takewhile(own.__ne__, _PLAIN_NUMBERS)
    elif own[0] == '"' and len(own) < 40:
        letters = LETTER.findall(own[1:-1])
        for index, letter in enumerate(letters):
            for plain in takewhile(letter.__ne__, _PLAIN_LETTERS):
                yield f'"{"".join([*letters[:index], plain, *letters[index + 1 :]])}"'


def simpler_texts(data: bytes) -> Iterator[bytes]:
    """Outermost changes first. Some are not valid JSON; the caller judges them."""
    spans = [parse_spans(data.decode())]
    for span in spans:
        spans += span.children
        room = span.end - span.start
        yield from (span.replaced(text) for text in _replacements(span) if len(text) < room)
    for span in spans:
        yield from map(span.replaced, _plainer(span.text))
