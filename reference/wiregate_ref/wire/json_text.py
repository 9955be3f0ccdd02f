"""JSON from a peer. Python would read `NaN` and `1e999`, and write back what is no JSON."""

import json
import math
from typing import Any

JsonObject = dict[str, Any]


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("NaN, an infinity or an overflow could not be written as JSON again")
    return number


def loads(text: str | bytes) -> Any:
    """Raises ValueError for anything but JSON in UTF-8."""
    try:
        text = text.decode() if isinstance(text, bytes) else text
        return json.loads(text, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
