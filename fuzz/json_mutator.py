"""Changes one part of a JSON value. Changed bytes alone seldom get past a JSON parser."""

import json
from collections.abc import Sequence
from random import Random
from typing import Any

SCALARS = (
    *(None, True, False, 0, 1, 2, 3, -1, 1.0, 2.0, 0.5, -0.0, 1e21, 1e-7, 5e-324, 1e308, -32001),
    *(65535, 65536, 2**53 - 1, 2**53, 2**53 + 1, 2**63 - 1, 2**63, -(2**63), 10**400),
    *("", "1", "\0", "\n", "é", "\ud800", "\udfff", "\uffff", "😀"),
)


def _changed(rng: Random, value: Any, words: Sequence[str]) -> Any:
    fresh: Any = rng.choice((rng.choice(SCALARS), rng.choice(words), rng.choice(([], {}))))
    if not isinstance(value, dict | list) or rng.random() < 0.1:
        return rng.choice((fresh, fresh, fresh, [value], {rng.choice(words): value}))
    keys = list(value) if isinstance(value, dict) else list(range(len(value)))
    action = rng.random()
    if not keys or action < 0.2:
        return value | {rng.choice(words): fresh} if isinstance(value, dict) else [*value, fresh]
    key = rng.choice(keys)
    if action < 0.3:
        del value[key]
    else:
        value[key] = _changed(rng, value[key], words)
    return value


def mutate_json(data: bytes, words: Sequence[str], rng: Random) -> bytes | None:
    """Works on one line, so that it also serves JSON lines. None if that line is not JSON."""
    lines = data.split(b"\n")
    at = rng.randrange(len(lines))
    try:
        value = _changed(rng, json.loads(lines[at]), words)
        text = json.dumps(value, ensure_ascii=rng.random() < 0.7, separators=(",", ":"))
    except (ValueError, RecursionError):
        return None
    lines[at] = text.encode(errors="surrogatepass")
    return b"\n".join(lines)
