"""Ways in which the runner's side of a connection is rude, yet within every standard."""

import json
from itertools import pairwise
from typing import Any

TRICKLES = "trickles"  # Each write comes in pieces: its first byte, its halves and its last byte.
FRAGMENTS = "fragments"  # Messages are cut inside characters, with a ping between; bodies chunked.
DEAF = "deaf"  # A close frame gets no answer, and the connection stays open.
ONE_SHOT = "one-shot"  # No HTTP connection is kept alive.
# JSON has white space, and escapes for all that is not ASCII and for "/". A request's header names
# are in capitals, and its type has a charset.
SPRAWLS = "sprawls"

MANNERS = (TRICKLES, FRAGMENTS, DEAF, ONE_SHOT, SPRAWLS)


def pieces(data: bytes) -> list[bytes]:
    odd = next((at for at, byte in enumerate(data[:4096]) if byte >= 0xC0), len(data) // 2 - 1)
    cuts = sorted({0, 1, max(0, odd + 1), max(0, len(data) - 1), len(data)})
    return [piece for a, b in pairwise(cuts) if (piece := data[a:b])]


def json_text(value: Any, manners: frozenset[str]) -> str:
    if SPRAWLS in manners:
        return " " + json.dumps(value, indent="\t").replace("/", "\\/") + "\r\n"
    try:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        text.isascii() or text.encode()
    except UnicodeEncodeError:  # A lone surrogate can travel only as an escape.
        text = json.dumps(value, separators=(",", ":"))
    return text
