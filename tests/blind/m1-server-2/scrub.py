"""Masks secrets. Every pattern looks at the original text, so that none hides one from another."""

import re

from switches import on

PATTERNS = [
    re.compile(r"(?<=password=)(\S+)"),
    re.compile(r"(?<=Bearer )(\S+)"),
    re.compile(r"AKIA(?=([A-Z0-9]{16}))"),
    re.compile(r"ghp_(?=([A-Za-z0-9]{36}))"),
]
DOTTED = re.compile(r"eyJ[A-Za-z0-9_.-]*")
BEGIN, END = "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"


def _patterns(text):
    for pattern in PATTERNS:
        yield from (found.span(1) for found in pattern.finditer(text))
    yield from (found.span() for found in DOTTED.finditer(text) if found[0].count(".") >= 2)


def _blocks(text):
    end = 0
    while (start := text.find(BEGIN, end)) >= 0 and (end := text.find(END, start)) >= 0:
        yield start + len(BEGIN), end


def _mask(text, spans):
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], "[masked]"]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def scrub(text, known):
    if on("scrub-passes-in-sequence"):
        text = _mask(text, _patterns(text))
        text = _mask(text, _blocks(text))
    else:
        text = _mask(text, [*_patterns(text), *_blocks(text)])
    for secret in known:
        text = text.replace(secret, "[masked]")
    return text
