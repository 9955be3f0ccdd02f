"""Server-sent events, parsed as the HTML standard says, from chunks cut anywhere.

>>> parser = Parser()
>>> parser.feed(b"data: x\\r"), parser.feed(b"\\ndata: y\\r\\n\\r\\n")
([], [Event(type='message', data='x\\ny')])
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass

from wiregate_ref.refusal import Refusal

MEDIA_TYPE = "text/event-stream"
MAX_EVENT_BYTES = 16 * 1024 * 1024

# Lines are found in bytes and decoded whole, so no character is ever cut.
_LINE_END = re.compile(rb"\r\n|\r|\n")


@dataclass(frozen=True)
class Event:
    type: str
    data: str


class Parser:
    """One connection's stream. An event that is unfinished when it ends is never returned."""

    def __init__(self, last_event_id: str = "") -> None:
        self.last_event_id = last_event_id  # Of the last finished event: where to resume.
        self.retry_ms: int | None = None  # The wait before a reconnect, if the stream named one.
        self._id = last_event_id
        self._type = ""
        self._data = bytearray()
        self._line = bytearray()
        self._first_line = True
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[Event]:
        """The events that this chunk finishes. Raises Refusal, after which the stream is dead."""
        return list(self.events(chunk))

    def events(self, chunk: bytes) -> Iterator[Event]:
        """Like `feed`, and as each event is yielded, `last_event_id` is its own."""
        if not chunk:
            return
        ends_in_cr = chunk.endswith(b"\r")
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = ends_in_cr
        *finished, rest = _LINE_END.split(chunk)
        for piece in finished:
            self._extend(piece)
            if event := self._end_line():
                yield event
        self._extend(rest)

    def _extend(self, piece: bytes) -> None:
        if len(self._data) + len(self._line) + len(piece) > MAX_EVENT_BYTES:
            raise Refusal("too-large", "an event is larger than 16 MiB")
        self._line += piece

    def _end_line(self) -> Event | None:
        line, self._line = self._line, bytearray()
        if self._first_line:
            line, self._first_line = line.removeprefix(BOM_UTF8), False
        if not line:
            return self._dispatch()
        name, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._data += value + b"\n"
        elif name == b"event":
            self._type = value.decode(errors="replace")
        elif name == b"id" and b"\0" not in value:
            self._id = value.decode(errors="replace")
        elif name == b"retry" and value.isdigit() and len(value) < 16:
            self.retry_ms = int(value)
        return None

    def _dispatch(self) -> Event | None:
        self.last_event_id = self._id
        kind, self._type = self._type, ""
        data, self._data = self._data, bytearray()
        return Event(kind or "message", data[:-1].decode(errors="replace")) if data else None


def frame(event_id: str, kind: str, data: str) -> bytes:
    """One event on the wire. `event_id` and `kind` hold no line end."""
    lines = b"".join(b"data: %s\n" % line for line in _LINE_END.split(data.encode()))
    return f"id: {event_id}\nevent: {kind}\n".encode() + lines + b"\n"
