"""Inputs that lie just beside valid ones, for the suites that test a pure policy."""

from collections.abc import Iterator, Sequence
from itertools import islice
from random import Random
from typing import AnyStr

from wiregate.engine.search import without_chunks

ASCII = "".join(map(chr, range(128)))
# Where a fixed buffer or a bounded scan would end.
BORDERS = (32, 64, 128, 255, 256, 512, 1000, 1024)
LARGE_BORDERS = (*BORDERS, 2048, 4096, 8192, 16384, 32768, 65536)


def shorter(whole: AnyStr) -> Iterator[AnyStr]:
    """A long input gets only the coarsest cuts, since each one costs a pass over it.

    A shrunk probe has no twin: it no longer differs from one in a single thing.
    """
    return islice(without_chunks(whole), 6 + 30_000 // (len(whole) + 1))


def near_border(rng: Random, large: bool) -> int:
    return rng.choice(LARGE_BORDERS if large else BORDERS) + rng.randint(-2, 2)


def word(rng: Random, alphabet: Sequence[str], length: int) -> str:
    return "".join(rng.choices(alphabet, k=length))


def any_case(rng: Random, text: str) -> str:
    mixed = "".join(rng.choice((letter.lower(), letter.upper())) for letter in text)
    return rng.choice((text, text, text, text.upper(), mixed))


def full_width(character: str) -> str:
    return chr(ord(character) + 0xFEE0) if "!" <= character <= "~" else character


def one_edit(rng: Random, text: str, pieces: Sequence[str]) -> str:
    """`text` with one piece added, or one character changed, doubled, moved or removed."""
    at = rng.choice((0, len(text), *(rng.randint(0, len(text)) for _ in range(6))))
    before, here, after = text[:at], text[at : at + 1], text[at + 1 :]
    piece = rng.choice(pieces if rng.random() < 0.7 else ASCII)
    if rng.random() < 0.1:
        return before + after[:1] + here + after[1:]
    changes = (piece + here, piece + here, piece + here, piece, piece, "", here * 2)
    return before + rng.choice((*changes, here.swapcase(), full_width(here))) + after
