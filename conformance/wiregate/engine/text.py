"""Showing untrusted text and bytes so that they stay text, and every character can be told."""

import difflib
import unicodedata
from collections.abc import Iterable

WIDTH = 160


def _visible(character: str) -> str:
    code = ord(character)
    if character.isprintable() and not unicodedata.category(character).startswith("M"):
        return character
    return f"<U+{code:04X}>"


def printable(text: str) -> str:
    """One line with no control, invisible or combining character left in it."""
    return text if text.isascii() and text.isprintable() else "".join(map(_visible, text))


def clip(text: str, limit: int = 400) -> str:
    return text if len(text) <= limit else f"{text[:limit]}... ({len(text):,} characters)"


def first_difference(left: bytes, right: bytes) -> int:
    pairs = enumerate(zip(left, right, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(left), len(right)))


def show_bytes(data: bytes, around: int = 0) -> str:
    """Bytes as text, with `<xFF>` for one that is not UTF-8. Long data is cut near `around`."""
    start = 0 if len(data) <= WIDTH else max(0, around - WIDTH // 2)
    end = start + WIDTH
    for _ in range(3):  # Do not cut a character in two.
        start -= 0 < start < len(data) and data[start] & 0xC0 == 0x80
        end += end < len(data) and data[end] & 0xC0 == 0x80
    shown = "".join(
        f"<x{ord(character) - 0xDC00:02X}>" if "\udc80" <= character <= "\udcff" else character
        for character in data[start:end].decode(errors="surrogateescape")
    )
    tail = f"... ({len(data):,} bytes)" if end < len(data) else ""
    return ("..." if start else "") + printable(shown) + tail if data else "(no bytes)"


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    names = sorted(known)
    close = difflib.get_close_matches(word.lower(), names, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from: {', '.join(names)}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
