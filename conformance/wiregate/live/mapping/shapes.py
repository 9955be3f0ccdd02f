"""One value in the shape that a binding gives it. A value that does not fit stays as it is."""

import re
from datetime import UTC, datetime, timedelta

from wiregate.engine.errors import NotCovered
from wiregate.live.mapping.members import Members, dump, items, load, plain
from wiregate_ref.wire.binding import Place

_EPOCH = datetime.fromtimestamp(0, UTC)
_MS = timedelta(milliseconds=1)
_SLOT = re.compile(r"\{(\w*)\}")


def _moment(raw: str, unit: str, now_ms: int) -> float | None:
    value = load(raw)
    if unit == "rfc3339":
        try:
            return (datetime.fromisoformat(value.upper()) - _EPOCH) / _MS
        except (AttributeError, TypeError, ValueError):
            return None
    if type(value) not in (int, float) or not abs(value) < 1e17:
        return None
    ms: float = value * (1000 if unit.endswith("seconds") else 1)
    return ms if unit.startswith("unix") else now_ms + ms


def _retimed(raw: str, source: str, unit: str, now_ms: int) -> str:
    if (ms := _moment(raw, source, now_ms)) is None:
        return raw
    if unit == "rfc3339":
        try:
            return dump((_EPOCH + ms * _MS).isoformat().replace("+00:00", "Z"))
        except OverflowError:
            return raw
    ms -= 0 if unit.startswith("unix") else now_ms
    if unit == "unix-seconds" and source == "rfc3339" and ms % 1000:
        return dump(ms / 1000)  # To round an expiry would move it.
    return dump(round(ms / 1000 if unit.endswith("seconds") else ms))


def shape_for_wire(raw: str, place: Place, our_time: str, now_ms: int) -> str:
    if plain(raw) in place.words:
        return dump(place.words[plain(raw)])
    if place.time:
        if _moment(raw, our_time, now_ms) is None and _moment(raw, place.time, now_ms) is not None:
            raise NotCovered("what is malformed in this case is a good time on the product's wire")
        return _retimed(raw, our_time, place.time, now_ms)
    if place.text:
        inner = Members.parse(raw) or Members()
        filled = _SLOT.sub(lambda m: plain((inner.get(m[1]) or "") if m[1] else raw), place.text)
        return dump(filled)
    if place.key and place.value and (entries := Members.parse(raw)):
        listed = (Members([(place.key, dump(k)), (place.value, v)]) for k, v in entries.pairs)
        return f"[{','.join(map(str, listed))}]"
    return raw


def shape_for_spec(raw: str, place: Place, our_time: str, now_ms: int) -> str:
    for ours, theirs in place.words.items():
        if plain(raw) == plain(dump(theirs)):
            return ours if ours in ("true", "false") else dump(ours)
    if place.time:
        return _retimed(raw, place.time, our_time, now_ms)
    if place.text:
        slots, pieces = _SLOT.findall(place.text), _SLOT.split(place.text)[::2]
        if match := re.fullmatch("(.*)".join(map(re.escape, pieces)), plain(raw), re.S):
            found = dict(zip(slots, match.groups(), strict=True))
            return dump(found.get("", found))
    if place.key and place.value and (listed := items(raw)) is not None:
        entries = [Members.parse(each) or Members() for each in listed]
        pairs = [(each.get(place.key) or "", each.get(place.value) or "") for each in entries]
        if all(map(all, pairs)):
            return str(Members([(plain(key), value) for key, value in pairs]))
    return raw
