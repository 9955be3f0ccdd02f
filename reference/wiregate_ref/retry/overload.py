"""The one reply that triggers a retry, and the waits between sends."""

import math
from typing import Literal

OVERLOADED = -32001
BASE_WAITS_MS = (250, 500, 1000)
MAX_SENDS = len(BASE_WAITS_MS) + 1
JITTER = 0.2

ReplyKind = Literal["result", "overloaded", "error", "malformed"]


def classify_reply(message: object) -> ReplyKind:
    """For a parsed reply whose id the caller has matched. Only `overloaded` is ever retried."""
    if not isinstance(message, dict) or ("result" in message) == ("error" in message):
        return "malformed"
    if "result" in message:
        return "result"
    error = message["error"]
    if not isinstance(error, dict):
        return "malformed"
    code = error.get("code")
    if type(code) is not int or not isinstance(error.get("message"), str):
        return "malformed"
    return "overloaded" if code == OVERLOADED else "error"


def backoff_ms(retry_number: int, sample: float) -> int:
    """The wait before retry 1, 2 or 3. `sample` is uniform from 0 to 1, and is clamped to that."""
    if not 1 <= retry_number < MAX_SENDS:
        raise ValueError(f"retries are numbered from 1 to {MAX_SENDS - 1}")
    sample = min(max(sample, 0.0), 1.0) if math.isfinite(sample) else 0.5
    return round(BASE_WAITS_MS[retry_number - 1] * (1 - JITTER + 2 * JITTER * sample))
