"""Where the expected text and the actual one differ, by character and by byte."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from wiregate.engine.results import Result
from wiregate.engine.text import printable

MAX_CHARACTERS = 400  # Matching takes quadratic time.
BEFORE, AFTER = 4, 8  # Characters shown as bytes, around the first difference.
# One character, as `engine.text` spells it.
_CHARACTER = re.compile(r"<x([0-9A-F]{2})>|<U\+((?:10|[0-9A-F])?[0-9A-F]{4})>|.")


@dataclass(frozen=True)
class Piece:
    text: str
    differs: bool

    @property
    def hex(self) -> str:
        """Of a piece that is one character."""
        spelled = _CHARACTER.fullmatch(self.text)
        assert spelled is not None
        character = chr(int(spelled[2], 16)) if spelled[2] else self.text
        return spelled[1] or character.encode(errors="surrogatepass").hex(" ").upper()


@dataclass(frozen=True)
class Side:
    runs: list[Piece]
    near_difference: list[Piece]  # Single characters; empty unless the texts stand for bytes.


def _runs(left: list[str], right: list[str]) -> tuple[list[Piece], list[Piece]]:
    edits = SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
    return (
        [Piece("".join(left[a:b]), kind != "equal") for kind, a, b, _, _ in edits if a < b],
        [Piece("".join(right[a:b]), kind != "equal") for kind, _, _, a, b in edits if a < b],
    )


def _by_position(own: list[str], other: list[str]) -> list[Piece]:
    return [Piece(text, other[index : index + 1] != [text]) for index, text in enumerate(own)]


def compare(result: Result) -> list[Side]:
    """The expected side, then the actual one. Only wrong values are marked, not wrong outcomes."""
    texts = [printable(text or "") for text in (result.expected, result.actual)]
    left, right = ([match[0] for match in _CHARACTER.finditer(text)] for text in texts)
    of_bytes = (result.message or "").startswith("the bytes differ")
    worded = not of_bytes and SequenceMatcher(None, left, right).quick_ratio() < 0.7
    if worded or max(len(left), len(right)) > MAX_CHARACTERS:
        return [Side([Piece(text, False)], []) for text in texts]
    # Long data is cut around its difference; if only one side was, the two do not line up.
    aligned = texts[0].startswith("...") == texts[1].startswith("...") and "(no bytes)" not in texts
    shorter = min(len(left), len(right))
    first = next((index for index in range(shorter) if left[index] != right[index]), shorter)
    window = slice(max(0, first - BEFORE), first + AFTER) if of_bytes and aligned else slice(0)
    near = _by_position(left[window], right[window]), _by_position(right[window], left[window])
    return list(map(Side, _runs(left, right), near))
