"""The monitor of secrets: each may go to its own destinations, and is looked for everywhere else.

A destination is a glob for a place, such as:

    agents POST /auth/exchange body:refresh_token
    server GET * header:authorization
    host GET / url
    runner response /config/* body:keys
    relay message /ws/control body:text
    reply stored storage
    event approval user_code
    log stderr

That is the receiver, what the entry is, and the part: a header, or a member at the top of a body.
"""

import base64
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import quote, unquote

from wiregate.engine.errors import Violation
from wiregate.live.monitors import Monitor, Recent
from wiregate.live.trace import Entry

TELLING_LENGTH = 15  # A whole number of base64's groups, and enough to tell a secret by.
MAX_INFLATED_BYTES = 32 * 1024 * 1024
_BLOCK = 8192
_LONGEST_NEEDLE = 12 * TELLING_LENGTH  # A character is at most four percent-encoded bytes.

Destination = str | Callable[[Entry, str], bool]  # A function gets the entry and the place.

_COMPRESSED = re.compile(r"(?:H4sI|eJ[w-z]|eN[o-r])[\w+/-]{20,}", re.A)
_ESCAPED = re.compile(r"\\+u00([0-7][0-9a-fA-F])|\\+(/)")


def _encodings(piece: bytes) -> Iterator[tuple[str, str]]:
    yield piece.hex(), "in hex"
    yield piece.hex().upper(), "in hex"
    for skip in range(3):  # Wherever the piece starts in the encoded text, one of these lines up.
        whole = piece[skip:][: (len(piece) - skip) // 3 * 3]
        yield base64.b64encode(whole).decode(), "in base64"
        yield base64.urlsafe_b64encode(whole).decode(), "in base64"


def _needles(secret: str | bytes) -> dict[str, str]:
    """What to search for, and how the secret is spelled there. A part of it counts."""
    if isinstance(secret, str) and secret.startswith("eyJ") and secret.count(".") == 2:
        secret = secret.rpartition(".")[2] or secret  # The rest of a JWT is like any other.
    middle = max(0, len(secret) - TELLING_LENGTH) // 2
    starts = {0, middle, max(0, len(secret) - TELLING_LENGTH)}
    needles: dict[str, str] = {}
    for piece in (secret[start : start + TELLING_LENGTH] for start in starts):
        raw = piece if isinstance(piece, bytes) else piece.encode(errors="replace")
        needles |= {text: form for text, form in _encodings(raw) if len(text) >= 8}
        if isinstance(piece, str):
            needles |= dict.fromkeys((piece, json.dumps(piece)[1:-1], quote(raw, safe="")), "")
        elif raw.isascii():
            needles[raw.decode()] = ""
    return needles


def _inflated(data: bytes) -> str:
    for window in (zlib.MAX_WBITS | 32, -zlib.MAX_WBITS):  # gzip or zlib, and then raw deflate.
        with suppress(zlib.error):
            inflater = zlib.decompressobj(window)
            return inflater.decompress(data, MAX_INFLATED_BYTES).decode(errors="replace")
    return ""


def _readings(text: str) -> Iterator[str]:
    """The text, and what it says once escapes and compression are undone."""
    yield text
    if "%" in text:
        yield unquote(unquote(text))
    if "\\/" in text or "\\u00" in text:
        yield _ESCAPED.sub(lambda match: match[2] or chr(int(match[1], 16)), text)
    if "H4sI" in text or "eJ" in text or "eN" in text:
        for run in _COMPRESSED.findall(text):
            yield _inflated(base64.urlsafe_b64decode(run[: len(run) // 4 * 4]))


def _without_repeats(text: str) -> str:
    """Each distinct block once, so that megabytes of filler are not searched for each needle."""
    if len(text) <= _BLOCK:
        return text
    starts = range(0, len(text), _BLOCK)
    return "\0".join({text[start : start + _BLOCK + _LONGEST_NEEDLE] for start in starts})


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _body(entry: Entry) -> str:
    compressed = entry.header("content-encoding") or entry.body[:2] in (b"\x1f\x8b", b"x\x9c")
    inflated = _inflated(entry.body) if compressed and isinstance(entry.body, bytes) else ""
    return inflated or entry.text + ("" if entry.data is None else _as_text(entry.data))


def _places(entry: Entry) -> Iterator[tuple[str, str]]:
    """Each place in an entry, and the text there."""
    if entry.kind in ("reply", "event", "log", "op"):
        prefix, member = f"{entry.kind} {entry.name}", ""
    else:
        what = entry.name if entry.kind == "request" else entry.kind
        prefix, member = f"{entry.receiver} {what} {entry.path}", "body:"
        yield f"{prefix} url", entry.target
        yield from ((f"{prefix} header:{name.lower()}", value) for name, value in entry.headers)
    if isinstance(members := entry.json, dict) and members and entry.kind != "log":
        yield from ((f"{prefix} {member}{name}", _as_text(v)) for name, v in members.items())
        yield f"{prefix} {member}", " ".join(members)
    else:
        yield f"{prefix} {member[:-1]}".rstrip(), _body(entry)


@dataclass(frozen=True)
class _Confined:
    what: str
    rule: str
    to: tuple[Destination, ...]
    needles: dict[str, str]

    def spelling_in(self, text: str) -> str | None:
        return self.needles.get(next(filter(text.__contains__, self.needles), ""))

    def may_go(self, entry: Entry, place: str) -> bool:
        return any(
            fnmatchcase(place, each) if isinstance(each, str) else each(entry, place)
            for each in self.to
        )


class Confinement(Monitor):
    """A monitor that finds its secrets in the traffic subclasses it, and calls `learn`."""

    def __init__(self, remembered: int = 10_000) -> None:
        self._secrets = Recent[str | bytes, _Confined](remembered)

    def __bool__(self) -> bool:
        return bool(self._secrets)

    def add(self, secret: str | bytes, what: str, rule: str, *to: Destination) -> None:
        """Adding a secret again replaces its destinations."""
        if secret:
            self._secrets[secret] = _Confined(what, rule, to, _needles(secret))

    def learn(self, secret: object, what: str, rule: str, *to: Destination) -> None:
        """Add it if it is text, and long enough to tell. It stays what it first was."""
        if isinstance(secret, str) and secret.startswith("ey") and secret.count(".") == 2:
            secret = secret.rpartition(".")[2]  # The rest of a JWT is like any other.
        if isinstance(secret, str) and len(secret) >= TELLING_LENGTH:
            self.applied = True
            if secret not in self._secrets or self._secrets[secret].what == what:
                self.add(secret, what, rule, *to)

    def blame(self, rule: str, entry: Entry, place: str) -> str:
        """The rule that a secret breaks at this place. `rule` is the one it was added with."""
        return rule

    def _present(self, entry: Entry) -> list[_Confined]:
        whole = "\n".join([entry.target, *(value for _, value in entry.headers), _body(entry)])
        whole = "\n".join(map(_without_repeats, _readings(whole)))
        return [each for each in self._secrets.values() if each.spelling_in(whole) is not None]

    def see(self, entry: Entry) -> None:
        if not (entry.by_subject and self._secrets):
            return
        present = self._present(entry)
        for secret in self._present(entry.travelled) if entry.travelled else ():
            if secret not in present:
                where = f"a part of {entry.travelled and entry.travelled.path}"
                rule = self.blame(secret.rule, entry, "")
                raise Violation(f"{secret.what} is in {where} that the binding omits", rule)
        for place, text in _places(entry) if present else ():
            readings = "\n".join(_readings(text))
            for secret in present:
                form = secret.spelling_in(readings)
                if form is not None and not secret.may_go(entry, place):
                    spelled = f", {form}," if form else ""
                    rule = self.blame(secret.rule, entry, place)
                    raise Violation(f"{secret.what} is{spelled} in: {place}", rule)
