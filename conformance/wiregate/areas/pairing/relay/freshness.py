"""Whether a code or a bearer can be worked out from what was known before."""

import hashlib
import re
from base64 import b64encode, urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator, Sequence
from itertools import permutations, takewhile

MIN_NEW_CHARACTERS = 9
TIME_BASED_UUID = re.compile(r"(?i)[\da-f]{8}-[\da-f]{4}-1[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}")


def flaw_in(secret: str, last: str) -> str | None:
    """What it begins and ends with like the last one of its kind is not new."""
    ends = ((last, secret), (last[::-1], secret[::-1]))
    new = len(secret) - sum(sum(takewhile(bool, map(str.__eq__, *pair))) for pair in ends)
    if new < MIN_NEW_CHARACTERS:
        return f"has only {new} new characters"
    return "is a time-based UUID" if TIME_BASED_UUID.fullmatch(secret) else None


def readings(secret: str) -> tuple[str, str]:
    """As it is, and with each run of base64 undone, such as the parts of a JWT."""
    runs = [run for run in re.findall(r"[\w+/-]+", secret, re.ASCII) if len(run) % 4 != 1]
    return secret, "".join(urlsafe_b64decode(f"{run}==").decode("latin-1") for run in runs)


def _derived(known: str) -> Iterator[str]:
    """What anyone can make of it with no key."""
    data = known.encode(errors="replace")
    names = ("md5", "sha1", "sha256", "sha512")
    for raw in (data, *(hashlib.new(n, data, usedforsecurity=False).digest() for n in names)):
        yield raw.hex()
        yield from (encode(raw).decode().rstrip("=") for encode in (b64encode, urlsafe_b64encode))
    yield known


def follows_from(secret: str, known: Sequence[str]) -> bool:
    """Little is left of it without the copies, encodings and hashes of one or two of these."""
    joined = [mark.join(pair) for pair in permutations(known, 2) for mark in ("", ":", ".", "|")]
    forms = [form for each in (*joined, *known) for form in _derived(each)]
    for reading in readings(secret):
        rest = reading
        for form in forms:
            rest = (
                "" if len(rest) >= MIN_NEW_CHARACTERS and rest in form else rest.replace(form, "")
            )
        if rest != reading and len(rest) < MIN_NEW_CHARACTERS:
            return True
    return False
