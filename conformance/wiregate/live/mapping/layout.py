"""The members of one message, from where the spec has them to where the wire has them, and back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from wiregate.live.mapping.earlier_values import EarlierValues
from wiregate.live.mapping.members import Members, dump, items, load, pointer_to
from wiregate.live.mapping.message import Message, put, take
from wiregate.live.mapping.shapes import shape_for_spec, shape_for_wire
from wiregate_ref.wire.binding import Place, WireBinding

FOREIGN = "~"  # Before a name that means something else on the other side. Nothing is dropped.


@dataclass(frozen=True)
class Layout:
    own: list[str]  # The members that the spec gives this message.
    places: Mapping[str, Place]
    adds: Mapping[str, Any] = field(default_factory=dict)
    assumed: Mapping[str, str] = field(default_factory=dict)
    in_route: tuple[str, ...] = ()


class Spelling:
    """One table of names, in both directions."""

    def __init__(self, known: tuple[str, ...], spell: Callable[[str], str]) -> None:
        self._theirs = {name: spell(name) for name in known}
        self._ours = {theirs: ours for ours, theirs in self._theirs.items()}

    def __call__(self, name: str, to_wire: bool) -> str:
        table, other = (self._theirs, self._ours) if to_wire else (self._ours, self._theirs)
        return table.get(name) or (FOREIGN + name if name in other else name)


class MemberMapper:
    def __init__(self, binding: WireBinding, now_ms: Callable[[], int]) -> None:
        self._binding, self._spec, self._now_ms = binding, binding.vocabulary, now_ms
        self.earlier = EarlierValues(self._spec)
        self.field = Spelling(self._spec.fields, binding.field)
        self.word = Spelling(self._spec.words, binding.word)

    def _value(self, name: str, raw: str, to_wire: bool, place: Place | None = None) -> str:
        our_time = "rfc3339" if name in self._spec.moments else "seconds"
        if name in self._spec.durations and not (to_wire or (place and place.time)):
            place = Place(time="seconds")  # Many languages write 300 as 300.0.
        shape = shape_for_wire if to_wire else shape_for_spec
        if place and (shaped := shape(raw, place, our_time, self._now_ms())) != raw:
            return shaped
        if name in self._spec.hold_words and isinstance(word := load(raw), str):
            return raw if self.word(word, to_wire) == word else dump(self.word(word, to_wire))
        if name in self._spec.hold_messages and (listed := items(raw)):
            parsed = ((each, Members.parse(each)) for each in listed)
            each = (str(self._renamed(m, to_wire, True)) if m else text for text, m in parsed)
            return f"[{','.join(each)}]"
        return self.earlier.alias(name, raw, to_wire)

    def _renamed(self, members: Members, to_wire: bool, nested: bool = False) -> Members:
        pairs = []
        for name, raw in members.pairs:
            renamed = self.field(name, to_wire)
            ours = name if to_wire else renamed
            too_deep = nested and ours in self._spec.hold_messages
            pairs.append((renamed, raw if too_deep else self._value(ours, raw, to_wire)))
        return Members(pairs, members.lines)

    def _at(self, name: str, place: Place) -> str:
        return place.at or pointer_to(self._binding.field(name))

    def to_wire(
        self, message: Message, ours: Members, layout: Layout
    ) -> tuple[Members, dict[str, str]]:
        """The body, and the values for the route. The rest goes into `message`."""
        said = dict(ours.pairs)
        self.earlier.note(said)
        places = dict.fromkeys(layout.in_route, Place()) | dict(layout.places)
        moved = {name: ours.take(pointer_to(name)) for name in places}
        body, in_route = self._renamed(ours, True), {}
        for name, place in places.items():
            if place.at is False:
                if moved[name] and (stand_in := said.get(self._spec.stand_ins.get(name, ""))):
                    self.earlier.withhold(name, moved[name][0], stand_in)
                continue
            if not moved[name] and name not in layout.own:
                known = self.earlier.recall(name, said) or self.earlier.latest(name, said)
                moved[name] = [known] if known else []
            if not moved[name] and name not in layout.own and place.default is not None:
                moved[name] = [dump(place.default)]
            for raw in moved[name]:
                value = self._value(name, raw, True, place)
                if name in layout.in_route:
                    in_route[name] = value
                if place.at or name not in layout.in_route:
                    put(message, body, self._at(name, place), value)
        for pointer, constant in layout.adds.items():
            if not body.at(pointer):
                body.put(pointer, dump(constant))
        return body, in_route

    def from_wire(
        self, message: Message, body: Members, layout: Layout, in_route: Mapping[str, str] = {}
    ) -> Members:
        found = {name: [raw] for name, raw in in_route.items()}
        for name, place in layout.places.items():
            if place.at or (place.at is None and name not in found):
                found[name] = take(message, body, self._at(name, place)) or found.get(name, [])
        for pointer, constant in layout.adds.items():
            if [load(raw) for raw in body.at(pointer)] == [constant]:
                body.take(pointer)
        ours = self._renamed(body, False)
        elsewhere = {*found, *layout.places}
        ours.pairs = [(FOREIGN * (n in elsewhere) + n, raw) for n, raw in ours.pairs]
        for name, raws in found.items():
            self._learn_real_id(name, raws, dict(ours.pairs), layout)
            stated = layout.places.get(name)
            ours.pairs += [(name, self._value(name, raw, False, stated)) for raw in raws]
        return ours

    def _learn_real_id(
        self, name: str, raws: list[str], said: dict[str, str], layout: Layout
    ) -> None:
        stand_in = said.get(self._spec.stand_ins.get(name, ""))
        named = raws and raws[0] != "null" and name not in layout.own
        if named and stand_in and self.earlier.recall(name, said) == stand_in:
            self.earlier.pair(name, stand_in, raws[0])

    def complete(self, ours: Members, layout: Layout) -> None:
        """Add what the binding says that the wire leaves unsaid."""
        for name, place in layout.places.items():
            if ours.get(name) in (None, "null") and (raw := self.unsaid(name, place, ours, layout)):
                ours.take(pointer_to(name))
                ours.pairs.append((name, raw))
        self.earlier.note(dict(ours.pairs))

    def unsaid(self, name: str, place: Place, ours: Members, layout: Layout) -> str | None:
        if place.default is not None:
            return dump(place.default)
        if place.at is not False:
            return None
        if name in layout.assumed:
            return dump(layout.assumed[name])
        said = dict(ours.pairs)
        if name not in self._spec.ids:
            return None
        return self.earlier.recall(name, said) or said.get(self._spec.stand_ins.get(name, ""))
