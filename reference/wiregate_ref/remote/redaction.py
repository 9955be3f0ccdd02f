"""Masking secrets for as long as anything holds a lease on them."""

import json
from collections import Counter
from collections.abc import Callable
from urllib.parse import quote

MASK = "[REDACTED]"


def _spellings(secret: str) -> set[str]:
    escaped = json.dumps(secret)[1:-1]
    return {secret, quote(secret, safe=""), escaped, escaped.replace("/", "\\/")}


class Redactor:
    def __init__(self) -> None:
        self._leases: Counter[str] = Counter()

    def lease(self, secret: str) -> Callable[[], None]:
        """Mask `secret` until the result is called. Calling that again does nothing."""
        held = [secret] if secret else []
        self._leases.update(held)

        def release() -> None:
            self._leases -= Counter(held)
            held.clear()

        return release

    def redact(self, text: str) -> str:
        spellings = {spelling for secret in self._leases for spelling in _spellings(secret)}
        # Longest first, or a secret that holds another would be left partly readable.
        for spelling in sorted(spellings, key=len, reverse=True):
            text = text.replace(spelling, MASK)
        return text
