"""The `token-file` suite: the vectors, then the properties."""

import re
import string
from collections.abc import Iterator
from random import Random

from wiregate.areas.token_file.diagnosis import diagnose_contents
from wiregate.areas.token_file.oracle import (
    ASCII_SPACE,
    BOM,
    MAX_BYTES,
    MIN_LENGTH,
    PARSE,
    TOKEN_CHARACTERS,
    judge_contents,
)
from wiregate.engine import neighbours
from wiregate.engine.neighbours import near_border, shorter, word
from wiregate.engine.probe import Probe, unb64
from wiregate.engine.pure_suite import Draw, PureSuite, rules_of
from wiregate_ref.whitespace import WHITE_SPACE

VALID = rules_of("token-file", "value trim bom max-size")
SIZES = rules_of("token-file", "max-size min-length value trim bom")
FAULTS = rules_of("token-file", "grammar control inner-whitespace ascii encoding min-length")

# Surrogate escapes stand for bytes that are not UTF-8.
EDITS = (
    *"== \t\r\n\n\0\x1a\x1c\x1f\x7f\x80\x85\x9f\xa0,:;\"'\\%@[^`{",
    *"éſKİ٣２\xad\u200b\u2028\u2060\u3000\ufeff\ufffd😀\udc80\udc85\udca0\udcc3\udcff",
    *("\r\n", "\udcc0\udca0", "\udcef\udcbb", "\udced\udca0\udc80", "Bearer ", "\n#"),
)


def plainer(probe: Probe) -> Iterator[Probe]:
    """A valid file's token alone and clear of the least length, then with a plain margin."""
    text = unb64(probe.params["bytes_b64"]).decode(errors="replace").removeprefix(BOM)
    if probe.ok is not None and (token := text.strip(WHITE_SPACE)):
        longer = token.rjust(MIN_LENGTH + 8, "a")[-MAX_BYTES // 2 :]
        before, _, after = (re.sub(f"[^{ASCII_SPACE}]", " ", s[:8]) for s in text.partition(token))
        for plain in (longer, before + longer + after):
            if (control := judge_contents(plain.encode())) and control.ok:
                yield control


def simpler(probe: Probe) -> Iterator[Probe | None]:
    data = unb64(probe.params["bytes_b64"])
    for group in (TOKEN_CHARACTERS + "=", string.ascii_letters + string.digits, *"-._~+/="):
        yield judge_contents(data.translate(bytes.maketrans(group.encode(), b"a" * len(group))))
    yield from map(judge_contents, (data.removeprefix(BOM.encode()), data.strip(), *shorter(data)))


suite = PureSuite("token-file", PARSE, diagnose_contents, plainer, simpler, aimed=True)


def _token(rng: Random, length: int) -> str:
    padding = min(length - 1, rng.choice((0, 0, 0, 0, 1, 2, 3, rng.randrange(40))))
    alphabet = rng.choice((TOKEN_CHARACTERS, TOKEN_CHARACTERS, "0123456789abcdef", "-._~+/aZ0"))
    return word(rng, alphabet, length - padding) + "=" * padding


def _saved(rng: Random, token: str, spaces: str = ASCII_SPACE) -> str:
    """As an editor or a shell might leave it."""
    before, after = (word(rng, spaces, rng.choice((0, 0, 1, 2, 5))) for _ in range(2))
    return rng.choice(("", "", BOM)) + before + token + after


def _valid(draw: Draw, spaces: str = ASCII_SPACE) -> str:
    long = min(near_border(draw, draw.large or draw.random() < 0.3), MAX_BYTES - 40)
    return _saved(draw, _token(draw, max(MIN_LENGTH, draw.choice((32, 33, 43, 64, long)))), spaces)


def _file(text: str, twin: str) -> Probe | None:
    return judge_contents(text.encode(errors="surrogateescape"), twin.encode())


@suite.generated(*VALID, examples=35)
def valid_files(draw: Draw) -> Probe | None:
    """Tokens of any alphabet, length and padding, with a byte order mark and whitespace."""
    return judge_contents(_valid(draw).encode())


@suite.generated(*SIZES, examples=30)
def limits(draw: Draw) -> Probe | None:
    """Files around 32 characters and around 16,384 bytes, filled in different ways."""
    if draw.random() < 0.5:
        return _file(_saved(draw, _token(draw, MIN_LENGTH + draw.randint(-3, 1))), _valid(draw))
    text = _valid(draw, draw.choice((ASCII_SPACE, ASCII_SPACE + "\u3000")))
    surplus = draw.choice((-1, 0, 0, 1, 1, 2, 3, 4, near_border(draw, draw.large)))
    room = MAX_BYTES + surplus - len(text.encode())
    token = text.strip(BOM + WHITE_SPACE)
    space = draw.choice(ASCII_SPACE) * room
    filled = draw.choice((space + token, token + space, "a" * room + token, token + "=" * room))
    return _file(text.replace(token, filled), _valid(draw))


@suite.generated(*FAULTS, *VALID, examples=140)
def one_edit(draw: Draw) -> Probe | None:
    """A valid file with one character or byte added, changed, moved or removed."""
    valid = _valid(draw)
    return _file(neighbours.one_edit(draw, valid, EDITS), valid)


@suite.generated(*FAULTS)
def any_character(draw: Draw) -> Probe | None:
    """A character from anywhere in Unicode, beside the token or inside it."""
    valid = _valid(draw)
    token = valid.strip(BOM + ASCII_SPACE)
    at = draw.choice((0, len(token), draw.randrange(len(token))))
    low, high = draw.choice(((0, 0x100), (0x2000, 0x2070), (0x100, 0xD800), (0xE000, 0x110000)))
    inserted = token[:at] + chr(draw.randrange(low, high)) + token[at:]
    return _file(valid.replace(token, inserted), valid)


@suite.generated("token-file.unicode-trim", examples=20)
def unicode_margins(draw: Draw) -> Probe | None:
    """Mixtures of Unicode whitespace around a token."""
    return judge_contents(_valid(draw, WHITE_SPACE).encode())


@suite.generated("token-file.stray-bom", examples=10)
def stray_marks(draw: Draw) -> Probe | None:
    """A byte order mark among the whitespace around a token."""
    return _file(_valid(draw, ASCII_SPACE + BOM), _valid(draw))
