"""Finds every secret in the whole text, then masks the union of what it found."""

import re

from switch import on

KEPT = 1 << 16
PEM = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)", re.DOTALL
)
PATTERNS = [
    re.compile(r"(?=(AKIA[A-Z0-9]{16}))"),
    re.compile(r"(?=(ghp_[A-Za-z0-9]{36}))"),
    re.compile(r"(?i)(?<=authorization: bearer )(\S+)"),
    re.compile(r"(?i)password=(\S+)"),
    PEM,
]
QUOTE_ENDS = re.compile(r"(?i)password=([^\s&;,\"']+)")
DOTTED = re.compile(r"eyJ[A-Za-z0-9_.-]+")


def scrub(name, text, own):
    if name == "stderr" and on("stderr-cut-first"):
        text = text[:KEPT]
    spans = [found.span() for found in DOTTED.finditer(text) if found[0].count(".") >= 2]
    for pattern in PATTERNS:
        if on("password-ends-at-punctuation") and "password" in pattern.pattern:
            pattern = QUOTE_ENDS
        found = [each.span(1) for each in pattern.finditer(text)]
        spans += found[:1] if pattern is PEM and on("first-pem-only") else found
    for secret in own:
        spans += [found.span() for found in re.finditer(re.escape(secret), text)]
    parts, at = [], 0
    for start, end in sorted(spans):
        if start >= at:
            parts += [text[at:start], "" if on("many-streams") else "[redacted]"]
        at = max(at, end)
    text = "".join([*parts, text[at:]])
    return text if on("many-streams") else text[:KEPT]
