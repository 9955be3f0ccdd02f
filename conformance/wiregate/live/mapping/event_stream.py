"""A stream of server-sent events in another wire's words, with its framing as it was.

Comments, line ends, a BOM and unfinished events go through, and each cut is made again.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from itertools import pairwise

from wiregate.live.mapping.members import Members, decode, encode
from wiregate.live.mapping.message import Message

MAX_HELD_BYTES = 32 * 1024 * 1024
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_CONTEXT_BYTES = 4
_MOST_MOVED_BYTES = 64


def _field(line: bytes) -> tuple[bytes, bytes, bytes, bytes]:
    """Its name, what stands before its value, the value, and its line end."""
    text = line.rstrip(b"\r\n")
    name, _, value = text.partition(b":")
    value = value.removeprefix(b" ")
    return name, text[: len(text) - len(value)], value, line[len(text) :]


def _same_place(source: bytes, cut: int, result: bytes) -> int:
    reach = abs(len(result) - len(source)) + _MOST_MOVED_BYTES
    for width in (min(cut, _CONTEXT_BYTES), 1):
        found = result.find(source[cut - width : cut + width], max(0, cut - reach), cut + reach)
        if found >= 0:
            return found + width
    return cut * len(result) // len(source)


def _cut_alike(source: bytes, cuts: list[int], result: bytes) -> list[bytes]:
    """Each cut goes before the same bytes if they are still there, or else as far along."""
    if len(cuts) >= len(source) - 1 > 0:
        return [result[at : at + 1] for at in range(len(result))]
    places = {0, len(result), *(_same_place(source, cut, result) for cut in cuts)}
    return [result[a:b] for a, b in pairwise(sorted(places))]


class EventStream:
    """An event's lines from its first `event` or `data` on are held until they can be read."""

    def __init__(self, translate: Callable[[str, bytes], Message]) -> None:
        self._translate = translate
        self._held = bytearray()
        self._cuts: list[int] = []
        self._began = False
        self._passing = False  # The rest of this event goes through as it is.
        self._mid_line = False
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """What can go on now, in pieces that are each to be written alone."""
        pieces, cut = [b""], bool(self._held)
        self._cuts += [len(self._held)] * cut
        for line in _LINE.findall(chunk):
            is_lf_of_crlf = self._after_cr and line == b"\n"
            blank = not (self._mid_line or is_lf_of_crlf or line.strip(b"\r\n"))
            self._mid_line, self._after_cr = not line.endswith((b"\r", b"\n")), line.endswith(b"\r")
            if self._passing:
                pieces[-1] += line
            else:
                self._held += line
                if blank or self._is_of_no_concern():
                    first, *rest = self._release(translated=blank)
                    pieces[-1:] = [pieces[-1] + first, *rest]
            self._passing &= not blank
        if self._held and (len(self._held) > MAX_HELD_BYTES or self._is_whole()):
            first, *rest = self._release(translated=True)
            pieces[-1:] = [pieces[-1] + first, *rest]
            self._passing = True
        return [piece for piece in pieces if piece]

    def rest(self) -> list[bytes]:
        """What is still held, for a stream that ends in the middle of an event."""
        self._passing |= bool(self._held)
        return [piece for piece in self._release(translated=True) if piece]

    def _lines(self) -> tuple[bytes, list[bytes]]:
        held = bytes(self._held)
        mark = BOM_UTF8 if not self._began and held.startswith(BOM_UTF8) else b""
        return mark, _LINE.findall(held[len(mark) :])

    def _is_of_no_concern(self) -> bool:
        if self._mid_line or self._held.startswith((b"event:", b"data:")):
            return False
        return not any(_field(line)[0] in (b"event", b"data") for line in self._lines()[1])

    def _is_whole(self) -> bool:
        """All but its end is there, which a case may hold back to see that nothing happens."""
        if not self._held[-8:].rstrip().endswith(b"}"):
            return False
        fields = [_field(line) for line in self._lines()[1]]
        data = b"\n".join(value for name, _, value, _ in fields if name == b"data")
        return any(each[0] == b"event" for each in fields) and bool(Members.parse(decode(data)))

    def _release(self, translated: bool) -> list[bytes]:
        source, (mark, lines) = bytes(self._held), self._lines()
        result = mark + b"".join(self._rewritten(lines)) if translated else source
        pieces = _cut_alike(source, self._cuts, result) or [b""]
        self._held, self._cuts, self._began = bytearray(), [], self._began or bool(source)
        return pieces

    def _rewritten(self, lines: list[bytes]) -> list[bytes]:
        fields = [_field(line) for line in lines]
        events = [at for at, each in enumerate(fields) if each[0] == b"event"]
        data = [at for at, each in enumerate(fields) if each[0] == b"data"]
        event = decode(fields[events[-1]][2]) if events else ""
        message = self._translate(event, b"\n".join(fields[at][2] for at in data))
        lines, named = list(lines), encode(message.event)
        for at in events:
            _, lead, value, end = fields[at]
            own = named if at == events[-1] else encode(self._translate(decode(value), b"").event)
            lines[at] = lead + own + end if own or not value else b""
        if data:
            _, lead, _, end = fields[data[0]]
            lead, between = lead if b":" in lead else b"data:", end or b"\n"
            body = message.body.replace(b"\n", between + lead) if message.body else b""
            for at in data:
                lines[at] = b""
            heading = b"event: " + named + between if named and not events else b""
            lines[data[0]] = heading + lead + body + fields[data[-1]][3]
        return lines
