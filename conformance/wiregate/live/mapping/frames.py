"""One event or WebSocket frame, between the spec's form and the wire's."""

from wiregate.live.mapping.code import run_code
from wiregate.live.mapping.layout import FOREIGN, Layout, MemberMapper
from wiregate.live.mapping.members import Members, decode, dump, encode, load, pointer_to
from wiregate.live.mapping.message import Message
from wiregate_ref.wire.binding import WireBinding
from wiregate_ref.wire.vocabulary import names

TYPE = "type"


class Frames:
    """An event's type is in its `event` field, and a frame's is its member `type`."""

    def __init__(self, binding: WireBinding, mapper: MemberMapper) -> None:
        self._binding, self._mapper, self._envelope = binding, mapper, binding.envelope
        self._in_band = TYPE in binding.vocabulary.fields
        by_default = pointer_to(binding.field(TYPE)) if self._in_band else None
        self._type_at = self._envelope.type or by_default

    @property
    def names_events(self) -> bool:
        return self._envelope.named or not self._type_at

    def _layout(self, kind: object) -> Layout:
        name = kind if isinstance(kind, str) else ""
        own = names(self._binding.vocabulary.messages.get(name, ""))
        return Layout(own, self._binding.messages.get(name, {}))

    def _respelled(self, raw: str, to_wire: bool) -> str:
        word = load(raw)
        return dump(self._mapper.word(word, to_wire)) if isinstance(word, str) else raw

    def to_wire(self, event: str, data: bytes) -> Message:
        message = Message(data, event=self._mapper.word(event, True) if self.names_events else "")
        ours, envelope = Members.parse(decode(data)), self._envelope
        kinds = ours.take(f"/{TYPE}") if ours and self._in_band else [dump(event)] * bool(event)
        kind = load(kinds[-1]) if kinds else None
        if ours is None and (self._in_band or not envelope.data):
            return message
        outer, layout = Members(), self._layout(kind)
        for raw in kinds if self._type_at else ():
            outer.put(str(self._type_at), self._respelled(raw, True))
        inner = decode(data)  # What is no object is wrapped as it is.
        if ours is not None:
            self._mapper.earlier.note(dict(ours.pairs))
            for name, pointer in envelope.outside.items():
                known = None if name in layout.own else self._mapper.earlier.latest(name, {})
                for raw in ours.take(pointer_to(name)) or filter(None, [known]):
                    outer.put(pointer, raw)
            body, _ = self._mapper.to_wire(message, ours, layout)
            inner, outer.lines = str(body), body.lines
            outer.pairs += [] if envelope.data else body.pairs
        if envelope.data:
            outer.put(envelope.data, inner)
        for pointer, constant in envelope.adds.items():
            outer.put(pointer, dump(constant))
        message.body = encode(str(outer))
        run_code(self._binding.code, "to_wire", str(kind or ""), message)
        return message

    def from_wire(self, event: str, data: bytes) -> Message:
        message, envelope = Message(data, event=event), self._envelope
        run_code(self._binding.code, "from_wire", "message", message)
        message.event = self._mapper.word(message.event, False)
        if (outer := Members.parse(decode(message.body))) is None:
            return message
        kinds = [self._respelled(r, False) for r in outer.take(self._type_at or "/\0")]
        kind = load(kinds[-1]) if kinds else None if self._type_at else message.event
        outside = [(name, raw) for name, at in envelope.outside.items() for raw in outer.take(at)]
        body, around = outer, []
        if envelope.data:
            inside = outer.at(envelope.data)
            body = (Members.parse(inside[0]) if len(inside) == 1 else None) or Members()
            if body.pairs or inside == ["{}"]:
                outer.take(envelope.data)
            around = [(FOREIGN + name, raw) for name, raw in outer.pairs]
        ours = self._mapper.from_wire(message, body, self._layout(kind))
        ours.pairs += [pair for pair in outside if not ours.get(pair[0])] + around
        self._mapper.complete(ours, self._layout(kind))
        if self._in_band:
            ours.pairs[:0] = [(TYPE, raw) for raw in kinds]
        else:
            message.event = kind if isinstance(kind, str) and kind.isprintable() else ""
        message.body = encode(str(ours))
        return message
