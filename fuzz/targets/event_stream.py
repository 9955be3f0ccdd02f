"""However the stream is cut, the events are those of the HTML standard's whole-text algorithm."""

from fuzz.oracles import chunkings
from wiregate_ref.m1.event_stream import Event, Parser, frame

MAX_BYTES = 300
WORDS = (
    *("data", "data: ", "event:", "id:", "id", "retry:1", ":", " ", "\n", "\n\n", "\r", "\r\n"),
    *("\0", "\ufeff", "\x0b", "\x85", "\u2028", "😀", "\udce2\udc80", "\udcff"),
)


def _expected(data: bytes) -> tuple[list[Event], str]:
    text = data.decode(errors="replace").removeprefix("\ufeff")
    events: list[Event] = []
    lines: list[str] = []
    kind = pending_id = last_id = ""
    for line in text.replace("\r\n", "\n").replace("\r", "\n").split("\n")[:-1]:
        name, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if not line:
            if lines:
                events.append(Event(kind or "message", "\n".join(lines)))
            lines, kind, last_id = [], "", pending_id
        elif name == "data":
            lines.append(value)
        elif name == "event":
            kind = value
        elif name == "id" and "\0" not in value:
            pending_id = value
    return events, last_id


def check(data: bytes) -> None:
    expected = _expected(data)
    for chunks in chunkings(data):
        parser = Parser()
        events = [event for chunk in chunks for event in parser.feed(chunk)]
        assert (events, parser.last_event_id) == expected, chunks
    for event in expected[0]:
        assert Parser().feed(frame("1", event.type, event.data)) == [event]
