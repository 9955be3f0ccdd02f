"""Replacing each token and key in a capture by a stand-in, the same one wherever it shows.

A stand-in has its secret's length and alphabet, and also replaces its encoded forms, so that a leak
stays a leak. It comes from a key that is thrown away, so nothing leads back from it.
"""

import base64
import hashlib
import json
import os
import re
import string
from collections.abc import Iterator
from urllib.parse import parse_qsl, quote, quote_plus, urlsplit

from wiregate.engine.secrets import SECRET_NAME, all_harmless
from wiregate.live.trace import Entry
from wiregate_ref.m1.redaction import MASK, redact

SHORTEST_SECRET = 4
SHORTEST_IN_ANY_TEXT = 8  # A shorter one is replaced only where it is a whole word.

# Its header is JSON, which may have a space after the brace.
_JWT = re.compile(r"ey(?:J|Ai)[\w-]*+\.[\w-]++\.([\w-]*+)", re.A)
_RUN = re.compile(r"[\w.~+/-]{8,}=*", re.A)
_EVENT_DATA = re.compile(r"(?:^\ufeff?|[\r\n])data: ?([^\r\n]*)")
_BASE64_ENDS = "AEIMQUYcgkosw048"
_WORD = re.compile(r"\w")
_PREFIX = re.compile(r"AKIA|ASIA|gh[pousr]_|github_pat_|eyJ")
_NAMED = re.compile(r"(?i)code$|verifier|signature|session$")
# What an opaque value may be called, and still be no secret. Digests cover these, so they stay.
_PUBLIC = re.compile(
    r"(?i)(?:^|[_.-])(?:id|kid|digest|hash|sha\d*|mac|sig|challenge|type|ur[il]|at|date|cursor)s?$"
    r"|[a-z](?:Id|Kid|Digest|Hash|Type|Ur[il]|At|Cursor)s?$|^(?:resource|channel|n|e)$"
)
_SIGNED = ("args", "arguments")
_NOT_SECRET = re.compile(r"(?i)(?:_|[a-z])(?:type|method|ur[il]|endpoint|kid|in|at)$|^keys?_?id")
_PLAIN_HEADERS = re.compile(
    r"accept.*|content-.*|host|connection|upgrade|user-agent|date|server|vary|origin|cache-control"
    r"|transfer-encoding|last-event-id|retry-after|sec-websocket-(?:key|accept|version|extensions)"
)


class _Guess(str):
    """Nothing but its looks says that this is a secret."""


def _is_secret_name(name: str) -> bool:
    return bool(SECRET_NAME.search(name) or _NAMED.search(name)) and not _NOT_SECRET.search(name)


def _redacted_parts(text: str) -> Iterator[str]:
    """What the reference's redactor would take out of it."""
    first, *others = redact(text).split(MASK)
    start = len(first)
    for number, kept in enumerate(others, 1):
        end = len(text) - len(kept) if number == len(others) else text.find(kept, start + 1)
        secret, start = text[start:end].strip("\"'\\"), end + len(kept)
        lines = secret.splitlines()
        yield from (line for line in lines if len(lines) == 1 or not line.startswith("-----"))


def _in_text(text: str, opaque_too: bool) -> Iterator[str]:
    for token in _JWT.finditer(text):  # With no signature its claims are the whole credential.
        yield token[1] or token[0].split(".")[1]
    rest = _JWT.sub(" ", text)
    if re.match(r"[a-z][\w+.-]*://\S*\?|/\S*\?", rest):
        for name, value in parse_qsl(rest.partition("?")[2]):
            yield from _in_value(name, value)
    else:
        yield from _redacted_parts(rest)
        runs = _RUN.findall(rest) if opaque_too else []
        yield from (_Guess(run) for run in runs if not all_harmless(run))


def _in_value(name: str, value: object, within: str = "") -> Iterator[str]:
    """`within` says that an enclosing member is named as a secret, or is signed."""
    within = within or ("signed" if name in _SIGNED else "secret" if _is_secret_name(name) else "")
    if isinstance(value, dict):
        for member, each in value.items():
            public = within == "secret" and (_PUBLIC.search(member) or _NOT_SECRET.search(member))
            yield from _in_value(member, each, "" if public else within)
    elif isinstance(value, list):
        for each in value:
            yield from _in_value(name, each, within)
    elif isinstance(value, str):
        if within == "secret" and not _JWT.fullmatch(value) and "://" not in value:
            yield value
        yield from _in_text(value, within != "signed" and not _PUBLIC.search(name))


def _in_header(name: str, value: str) -> Iterator[str]:
    if name.endswith("cookie"):
        for pair in value.split(";")[: 1 if name == "set-cookie" else None]:
            yield from _in_value("cookie", pair.partition("=")[2].strip(' "'))
    elif name.endswith("authorization"):
        yield from _in_value("token", value.split(maxsplit=1)[-1] if value.strip() else "")
    elif name == "www-authenticate" or not _PLAIN_HEADERS.fullmatch(name):
        yield from _in_value("" if name == "www-authenticate" else name, value)


def _json_of(entry: Entry) -> object:
    data = _EVENT_DATA.findall(entry.text) if entry.kind == "chunk" else []
    return Entry("", "", body="\n".join(data)).json if data else entry.json


def _signed_ids(value: object) -> set[str]:
    """Those of a proposal. With a stand-in for one, its digest would no longer match."""
    if not (isinstance(value, dict) and "signed_digest" in value):
        return set()
    return {each for name, each in value.items() if isinstance(each, str) and _PUBLIC.search(name)}


def _in_entry(entry: Entry, body: object) -> Iterator[str]:
    for name, value in parse_qsl(urlsplit(entry.target).query):
        yield from _in_value(name, value)
    yield from _in_text(entry.path, False)
    for name, value in entry.headers:
        yield from _in_header(name.lower(), value)
    yield from _in_text(entry.text, True) if body is None else _in_value("", body)


def _spellings(secret: str, encoded_too: bool) -> Iterator[str]:
    """In step for any two secrets of one shape."""
    raw, escaped = secret.encode(errors="replace"), json.dumps(secret)[1:-1]
    yield from (secret, quote(raw, safe=""), quote_plus(raw), escaped, escaped.replace("/", "\\/"))
    if encoded_too:
        yield from (raw.hex(), raw.hex().upper())
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(raw).decode().rstrip("=")
            for skip in range(3):
                yield encode(raw[skip:][: (len(raw) - skip) // 3 * 3]).decode()


class _Replacer:
    """Its time does not grow with the number of texts, as that of one pattern of them all would."""

    def __init__(self) -> None:
        self._shown: dict[str, str] = {}
        self._ends: dict[str, dict[int, set[str]]] = {}  # By a text's start, then by its length.

    def add(self, real: str, shown: str) -> None:
        self._shown.setdefault(real, shown)
        lengths = self._ends.setdefault(real[:SHORTEST_SECRET], {})
        lengths.setdefault(len(real), set()).add(real[-SHORTEST_SECRET:])

    def _longest_at(self, text: str, at: int) -> str | None:
        for length, ends in sorted(self._ends[text[at : at + SHORTEST_SECRET]].items())[::-1]:
            end = at + length
            if end > len(text) or text[end - SHORTEST_SECRET : end] not in ends:
                continue
            in_word = _WORD.search(text[max(at - 1, 0) : at] + text[end : end + 1])
            if text[at:end] in self._shown and not (length < SHORTEST_IN_ANY_TEXT and in_word):
                return text[at:end]
        return None

    def replace(self, text: str, rest: str) -> str:
        """What is not replaced is taken from the same place in `rest`."""
        pieces, done, at = [], 0, 0
        while at < len(text):
            may_start = text[at : at + SHORTEST_SECRET] in self._ends
            if may_start and (real := self._longest_at(text, at)):
                pieces += [rest[done:at], self._shown[real]]
                done = at = at + len(real)
            else:
                at += 1
        return "".join([*pieces, rest[done:]])


class StandIns:
    def __init__(self) -> None:
        self._key = os.urandom(32)
        self._secrets: set[str] = set()
        self._guesses: set[str] = set()
        self._ids: set[str] = set()  # Free text, such as an error's, may quote one.
        self._replacer: _Replacer | None = None

    def learn(self, entry: Entry) -> None:
        value, before = _json_of(entry), self._learnt()
        self._ids |= _signed_ids(value)
        for secret in _in_entry(entry, value):
            if len(secret) >= SHORTEST_SECRET:
                (self._guesses if isinstance(secret, _Guess) else self._secrets).add(secret)
        if self._learnt() != before:
            self._replacer = None

    def _learnt(self) -> int:
        return len(self._secrets) + len(self._guesses) + len(self._ids)

    def _compile(self) -> _Replacer:
        """Shortest first, so that a secret which holds another keeps that one's stand-in."""
        replacer, secrets = _Replacer(), self._secrets | (self._guesses - self._ids)
        for secret in sorted(secrets, key=lambda secret: (len(secret), secret)):
            stand_in = replacer.replace(secret, self._stand_in(secret))
            long = len(secret) >= SHORTEST_IN_ANY_TEXT
            pairs = zip(_spellings(secret, long), _spellings(stand_in, long), strict=True)
            for real, shown in pairs:
                replacer.add(real, shown)
        return replacer

    def _stand_in(self, secret: str) -> str:
        start = prefix.end() if (prefix := _PREFIX.match(secret)) else 0
        noise = hashlib.shake_256(self._key + secret.encode(errors="replace")).digest(len(secret))
        kinds = [string.digits, string.ascii_lowercase, string.ascii_uppercase]
        if is_hex := re.fullmatch(r"[0-9a-fA-F-]+", secret):
            kinds = [string.digits, "abcdef", "ABCDEF"]

        def replaced(character: str, byte: int) -> str:
            kind = next((kind for kind in kinds if character in kind), None)
            return kind[byte % len(kind)] if kind else character if character.isascii() else "x"

        stand_in = secret[:start] + "".join(map(replaced, secret[start:], noise))
        last = len(secret.rstrip("=")) - 1
        if last > 16 and last % 4 in (1, 2) and secret[last] in _BASE64_ENDS and not is_hex:
            # Strict decoders, as of a JWT, refuse base64 whose spare bits are not zero.
            return stand_in[:last] + "A" + stand_in[last + 1 :]
        return stand_in

    def replace(self, text: str) -> str:
        self._replacer = self._replacer or self._compile()
        return self._replacer.replace(text, text)
