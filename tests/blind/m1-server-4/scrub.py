"""Every pattern looks at the original text, so that no mask hides another secret's start."""

import re

from signing import SURROGATE
from switch import on

GAP = r"\s*" if on("password-takes-next-line") else ""
PATTERNS = [
    re.compile(r"(?=(AKIA[A-Z0-9]{16}))"),
    re.compile(r"(?=(ghp_[A-Za-z0-9]{36}))"),
    re.compile(r"(?<=Authorization: Bearer )(\S+)", re.ASCII | re.IGNORECASE),
    re.compile(rf"(?<=password=){GAP}(\S+)", re.ASCII | re.IGNORECASE),
]
JWT = re.compile(r"eyJ[A-Za-z0-9_.-]*")
BEGIN, END = "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"


def _spans(text):
    for pattern in PATTERNS:
        yield from (found.span(1) for found in pattern.finditer(text))
    yield from (found.span() for found in JWT.finditer(text) if found[0].count(".") >= 2)
    find_end = text.rfind if on("pem-greedy") else text.find
    end = 0
    while (start := text.find(BEGIN, end)) >= 0 and (end := find_end(END, start)) >= 0:
        yield start, end + len(END)


def scrub(text):
    kept, at = [], 0
    for start, end in sorted(_spans(text)):
        if on("drops-lines-and-cuts"):
            start = text.rfind("\n", 0, start) + 1
            end = text.find("\n", end) + 1 or len(text)
        if start >= at:
            kept += [text[at:start], "" if on("drops-lines-and-cuts") else "[redacted]"]
        at = max(at, end)
    clean = SURROGATE.sub("\ufffd", "".join(kept) + text[at:])
    return clean[:16384] if on("drops-lines-and-cuts") else clean
