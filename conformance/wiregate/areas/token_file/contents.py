"""The `token-file` suite: the vectors, then the properties."""

import re
import string
from collections.abc import Callable, Iterator
from functools import partial
from random import Random

from hypothesis import strategies as st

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
from wiregate.engine.neighbours import aimed, near_border, shorter, word
from wiregate.engine.probe import Probe, unb64
from wiregate.engine.properties import Inputs, generated
from wiregate.engine.vectors import Vectors
from wiregate_ref.whitespace import WHITE_SPACE


def _rules(names: str) -> tuple[str, ...]:
    return tuple(f"token-file.{name}" for name in names.split())


VALID = _rules("value trim bom max-size")
SIZES = _rules("max-size min-length value trim bom")
FAULTS = _rules("grammar control inner-whitespace ascii encoding min-length")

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


vectors = Vectors("token-file", diagnose_contents, plainer=plainer)


def _simpler_files(data: bytes) -> Iterator[bytes]:
    for group in (TOKEN_CHARACTERS + "=", string.ascii_letters + string.digits, *"-._~+/="):
        yield data.translate(bytes.maketrans(group.encode(), b"a" * len(group)))
    yield data.removeprefix(BOM.encode())
    yield data.strip()
    yield from shorter(data)


def smaller(probe: Probe) -> Iterator[Probe]:
    data = unb64(probe.params["bytes_b64"])
    for simpler in _simpler_files(data):
        candidate = judge_contents(simpler) if simpler != data else None
        if candidate is None or candidate.refusal_breaks != probe.refusal_breaks:
            continue
        # A valid file that loses its whitespace shows the rule for what remains.
        if (probe.ok and candidate.ok) or (candidate.rule, candidate.ok) == (probe.rule, probe.ok):
            yield candidate


def _token(rng: Random, length: int) -> str:
    padding = min(length - 1, rng.choice((0, 0, 0, 0, 1, 2, 3, rng.randrange(40))))
    alphabet = rng.choice((TOKEN_CHARACTERS, TOKEN_CHARACTERS, "0123456789abcdef", "-._~+/aZ0"))
    return word(rng, alphabet, length - padding) + "=" * padding


def _saved(rng: Random, token: str, spaces: str = ASCII_SPACE) -> str:
    """As an editor or a shell might leave it."""
    before, after = (word(rng, spaces, rng.choice((0, 0, 1, 2, 5))) for _ in range(2))
    return rng.choice(("", "", BOM)) + before + token + after


def _valid(rng: Random, large: bool, spaces: str = ASCII_SPACE) -> str:
    long = min(near_border(rng, large or rng.random() < 0.3), MAX_BYTES - 40)
    return _saved(rng, _token(rng, max(MIN_LENGTH, rng.choice((32, 33, 43, 64, long)))), spaces)


def _at_a_limit(rng: Random, large: bool) -> str:
    if rng.random() < 0.5:
        return _saved(rng, _token(rng, MIN_LENGTH + rng.randint(-3, 1)))
    text = _valid(rng, large, rng.choice((ASCII_SPACE, ASCII_SPACE + "\u3000")))
    surplus = rng.choice((-1, 0, 0, 1, 1, 2, 3, 4, near_border(rng, large)))
    room = MAX_BYTES + surplus - len(text.encode())
    token = text.strip(BOM + WHITE_SPACE)
    space = rng.choice(ASCII_SPACE) * room
    filled = rng.choice((space + token, token + space, "a" * room + token, token + "=" * room))
    return text.replace(token, filled)


def _files(
    inputs: Inputs,
    rules: tuple[str, ...],
    change: Callable[[Random, str], str],
    milder: bool = False,
) -> st.SearchStrategy[Probe]:
    """`change` gets a valid file. `milder` keeps those whose acceptance is only a SHOULD."""

    def make(rng: Random) -> Probe | None:
        valid = _valid(rng, inputs.large)
        probe = judge_contents(change(rng, valid).encode(errors="surrogateescape"), valid.encode())
        return probe if probe and bool(probe.refusal_breaks) == milder else None

    return aimed(make, rules)


file_property = partial(
    generated, op=PARSE, diagnose=diagnose_contents, smaller=smaller, plainer=plainer
)


@file_property(*VALID, examples=35)
def valid_files(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Tokens of any alphabet, length and padding, with a byte order mark and whitespace."""
    return _files(inputs, VALID, lambda _rng, valid: valid)


@file_property(*SIZES, examples=30)
def limits(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Files around 32 characters and around 16,384 bytes, filled in different ways."""
    return _files(inputs, SIZES, lambda rng, _valid: _at_a_limit(rng, inputs.large))


@file_property(*FAULTS, *VALID, examples=140)
def one_edit(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """A valid file with one character or byte added, changed, moved or removed."""
    return _files(inputs, FAULTS + VALID, partial(neighbours.one_edit, pieces=EDITS))


@file_property(*FAULTS, examples=40)
def any_character(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """A character from anywhere in Unicode, beside the token or inside it."""

    def insert(rng: Random, valid: str) -> str:
        token = valid.strip(BOM + ASCII_SPACE)
        at = rng.choice((0, len(token), rng.randrange(len(token))))
        code = rng.randrange(
            *rng.choice(((0, 0x100), (0x2000, 0x2070), (0x100, 0xD800), (0xE000, 0x110000)))
        )
        return valid.replace(token, token[:at] + chr(code) + token[at:])

    return _files(inputs, FAULTS, insert)


@file_property("token-file.unicode-trim", examples=20)
def unicode_margins(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Mixtures of Unicode whitespace around a token."""
    return _files(
        inputs, VALID, lambda rng, _text: _valid(rng, inputs.large, WHITE_SPACE), milder=True
    )


@file_property("token-file.stray-bom", examples=10)
def stray_marks(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """A byte order mark among the whitespace around a token."""
    rules = ("token-file.stray-bom",)
    return _files(inputs, rules, lambda rng, _text: _valid(rng, inputs.large, ASCII_SPACE + BOM))
