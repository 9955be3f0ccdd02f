"""The one boundary at which a binding acts. On this side of it, everything is the spec's."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from wiregate.live.journal import Journal
from wiregate.live.mapping.calls import BoundCall, BoundCalls
from wiregate.live.mapping.event_stream import EventStream
from wiregate.live.mapping.frames import Frames
from wiregate.live.mapping.layout import MemberMapper
from wiregate.live.mapping.members import encode
from wiregate.live.mapping.message import Message
from wiregate.live.trace import Entry
from wiregate_ref.wire.binding import WireBinding

EVENT_STREAM = "text/event-stream"
MAX_OPEN_CALLS = 10_000


class Translator:
    """For one case, or one capture: it remembers ids from message to message."""

    def __init__(self, binding: WireBinding, now_ms: Callable[[], int]) -> None:
        mapper = MemberMapper(binding, now_ms)
        self.binding = binding
        self.calls, self.frames = BoundCalls(binding, mapper), Frames(binding, mapper)

    def events(self, to_wire: bool) -> EventStream:
        return EventStream(self.frames.to_wire if to_wire else self.frames.from_wire)


_translators: WeakKeyDictionary[Journal, Translator] = WeakKeyDictionary()


def translate(journal: Journal, binding: WireBinding, now_ms: Callable[[], int]) -> None:
    """From now on, this case's dialer and peers speak the binding's wire."""
    if binding.is_own_wire:
        _translators[journal] = Translator(binding, now_ms)


def translator_of(journal: Journal) -> Translator | None:
    return _translators.get(journal)


def details(message: Message) -> dict[str, Any]:
    """Its fields, as those of an Entry."""
    named = {"name": message.method, "target": message.target, "status": message.status}
    return {"body": message.body, "headers": message.headers, **named}


def message_of(entry: Entry) -> Message:
    body = encode(entry.body) if isinstance(entry.body, str) else entry.body
    return Message(body, list(entry.headers), entry.name, entry.target, entry.status)


def restate(entry: Entry, **ours: Any) -> None:
    """Give it these fields as the spec would have had them, and keep what really travelled."""
    entry.travelled = entry.travelled or replace(entry)
    for name, value in ours.items():
        setattr(entry, name, value)


def is_event_stream(message: Message | Entry) -> bool:
    return message.header("content-type").lower().startswith(EVENT_STREAM)


def in_spec_form(entries: Iterable[Entry], binding: WireBinding) -> Iterator[Entry]:
    """Restates a capture of a product's wire for monitors. What the spec lacks stays as it is."""
    now_ms = 0
    translator = Translator(binding, lambda: now_ms)
    asked: dict[Entry | None, tuple[BoundCall, EventStream]] = {}
    for entry in entries:
        now_ms, message = entry.at_ms, message_of(entry)
        if entry.kind == "request":
            call, ours = translator.calls.from_wire(message)
            if call:
                restate(entry, **details(ours))
                asked[entry] = call, translator.events(to_wire=False)
            if len(asked) > MAX_OPEN_CALLS:
                del asked[next(iter(asked))]
        elif entry.on in asked:
            call, events = asked[entry.on] = asked.pop(entry.on)  # It is the newest now.
            if entry.kind == "chunk" or is_event_stream(message):
                restate(entry, body=b"".join(events.feed(message.body)))
            elif entry.kind == "response":
                restate(entry, **details(call.reply_from_wire(message)))
            elif entry.name != "close":
                restate(entry, body=translator.frames.from_wire("", message.body).body)
        yield entry
