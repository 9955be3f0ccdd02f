"""Keeping tokens and keys out of everything that a run writes.

A list of names will always miss one. So a word is shown only if it is harmless: it holds no part of
a known secret, and it looks like language. A server makes secrets of its own, in any shape, so of
its words only those are shown that the spec uses or that the runner said first.
"""

import json
import os
import re
from functools import cache
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

from wiregate.engine.specfiles import spec_files, spec_text

MASK = "[secret]"
TELLING_LENGTH = 12  # This much of a secret gives it away.
LONGEST_WORD = 14
SHORT_WORD = 7

SECRET_NAME = re.compile(r"(?i)token|secret|pass|pwd|tkn|key|auth|cred|cookie|bearer|jwt|hmac")
_WORD = re.compile(r"[A-Za-z0-9](?:[\w.~+/%-]*[A-Za-z0-9])?", re.A)
_PIECES = re.compile(r"%[0-9A-Fa-f]{2}|[\W_]", re.A)
_HUMPS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_UNSPOKEN = re.compile(r"(?i)[^aeiouy]{6}")
_VOWEL = re.compile(r"(?i)[aeiouy]")
_ESCAPE = re.compile(r"(?<=\\)[nrtu]")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d|\d\d(\.\d+)?(Z|\+\d\d)|-?\d{1,13}(\.\d+)?")
_VERSION = re.compile(r"\d{1,3}\.\d{1,3}\.\d{1,3}")
_MEMBER_NAME = re.compile(r'"\s*:')
# Places in which even a plain word is a secret.
_NAMED = re.compile(
    r"""(?x)
    (?P<bearer>\b[Bb]earer\ +)[\w.~+/-]{16,}=*
  | \beyJ[\w-]{8,}\.[\w-]*\.[\w-]*
  | (?P<userinfo>://)[^/@\s"':]*:[^/@\s"']+(?=@)
  | (?P<named>(?:(?i:token|secret|password|tkn|[\w?&-]key)|KEY)=["']?
      | (?i:token|secret|password)":\ ?")(?!\$|\[)[^\s&"'()]{4,}
    """
)


def spellings(secret: str) -> set[str]:
    """A secret as it may be echoed: plain, percent-encoded or JSON-escaped."""
    escaped = json.dumps(secret)[1:-1]
    return {
        secret,
        quote(secret, safe="", errors="replace"),
        quote_plus(secret, errors="replace"),
        escaped,
        escaped.replace("/", "\\/"),
    }


@cache
def _vocabulary() -> frozenset[str]:
    """Every word of the spec's pages and schemas."""
    names = (name for name in spec_files() if not name.startswith("vectors/"))
    words = {word for name in names for word in _WORD.findall(spec_text(name).lower())}
    return frozenset(words | {piece for word in words for piece in _PIECES.split(word)})


def _is_speech(piece: str) -> bool:
    """`accessToken` and `sha256` are; `c2VjcmV0` and `9f86d081` are not."""
    humps = _HUMPS.findall(piece)
    numbers = sum(hump.isdigit() for hump in humps)
    if len(piece) <= SHORT_WORD - 2 or (piece.isdigit() and len(piece) <= 13):
        return True
    words = [hump for hump in humps if not hump.isdigit()]
    stubs = sum(len(word) < 3 or not _VOWEL.search(word) for word in words)
    return piece.lower() in _vocabulary() or (
        numbers <= 1
        and all(len(hump) <= 4 for hump in humps if hump.isdigit())
        and stubs <= 1
        and all(len(word) <= LONGEST_WORD and not _UNSPOKEN.search(word) for word in words)
    )


def _is_path(word: str) -> bool:
    try:
        return os.sep in word and any(Path(root, word).exists() for root in ("", os.sep, ".."))
    except OSError:
        return False


def looks_harmless(word: str) -> bool:
    if len(word) <= SHORT_WORD or _TIME.fullmatch(word) or word.lower() in _vocabulary():
        return True
    pieces = _PIECES.split(word)
    # A token may be cut into short pieces, as a UUID is.
    mixed = sum(not (piece.isalpha() or piece.isdigit()) for piece in filter(None, pieces))
    humps = [hump for piece in pieces for hump in _HUMPS.findall(piece) if not hump.isdigit()]
    # Random letters change their case far more often than names do.
    jumpy = not word.islower() and sum(map(len, humps)) < 3.5 * (len(humps) - 1)
    return (mixed <= 2 and not jumpy and all(map(_is_speech, pieces))) or _is_path(word)


def all_harmless(text: str) -> bool:
    return all(map(looks_harmless, _WORD.findall(text))) and not _NAMED.search(text)


class Secrets:
    def __init__(self, parent: "Secrets | None" = None) -> None:
        self._values: list[str] = list(parent._values) if parent else []
        self._unknown: set[str] = set()  # A server's words that may be anything.
        self._said: set[str] = set()  # Words that the runner said before a server did.
        self._public: dict[str, bool] = {}  # True for a word that the runner said before a client.
        self._stand_ins: dict[str, int] = {}

    def add(self, secret: str) -> str:
        if secret:
            self._values.append(secret)
        return secret

    def we_said(self, text: str) -> None:
        self._said.update(set(_WORD.findall(text)) - self._unknown)

    def said_with_a_client(self, text: str, by_client: bool) -> None:
        """What a scripted peer makes up is test data, unless it is registered as a secret."""
        for word in _WORD.findall(text):
            self._public.setdefault(word, not by_client)

    def server_said(self, text: str) -> None:
        text = _ESCAPE.sub(" ", text)
        for match in _WORD.finditer(text):
            word = match[0]
            quoted = text[match.start() - 1 : match.start()] == '"'
            number = _TIME.fullmatch(word) and not (quoted and word.isdigit() and len(word) > 5)
            name = _MEMBER_NAME.match(text, match.end())
            if not (
                number or name or _VERSION.fullmatch(word) or len(word) < 4 or word in self._said
            ):
                self._unknown.update({word} if word.lower() not in _vocabulary() else ())

    def mask_known(self, text: str) -> str:
        """Only what is known to be a secret: for text that is public otherwise."""
        every = {spelling for value in self._values for spelling in spellings(value)}
        for secret in sorted(every, key=len, reverse=True):
            text = text.replace(secret, MASK)
        return _NAMED.sub(
            lambda match: (match["bearer"] or match["userinfo"] or match["named"] or "") + MASK,
            text,
        )

    def mask(self, text: str) -> str:
        """Mask before clipping. Each hidden word gets a number, so that it can be followed."""
        known = [value.lower() for value in self._values]
        known += [word.lower() for word in self._unknown if len(word) >= TELLING_LENGTH]

        def shown(match: re.Match[str]) -> str:
            word = match[0]
            escape = word[0] if text[match.start() - 1 : match.start()] == "\\" else ""
            plain = unquote(word.removeprefix(escape))
            if not {word, plain} & self._unknown:
                if _gives_away(plain.lower(), known):
                    return escape + MASK
                if self._public.get(word) or looks_harmless(word.removeprefix(escape)):
                    return word
            number = self._stand_ins.setdefault(plain, len(self._stand_ins) + 1)
            return f"{escape}[hidden {number}]"

        text = self.mask_known(text)
        return _WORD.sub(shown, text)


def _gives_away(word: str, secrets: list[str]) -> bool:
    """Whether it is a secret cut short, or holds a telling part of one."""
    if len(word) < 4 or word in _vocabulary():
        return False
    for secret in secrets:
        size = min(TELLING_LENGTH, max(4, 2 * len(secret) // 3), len(word))
        if any(secret[start : start + size] in word for start in range(len(secret) - size + 1)):
            return True
    return False
