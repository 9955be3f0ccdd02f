"""Masking secrets for as long as anything holds a lease on them."""

import json
import re
from collections import Counter
from collections.abc import Callable

MASK = "[REDACTED]"


def _spellings(character: str) -> str:
    """Encoders differ in which punctuation they escape, and in the case of their hex digits."""
    if character.isascii() and character.isalnum():
        return character
    percent = "".join(f"%{byte:02x}" for byte in character.encode(errors="surrogatepass"))
    escapes = {percent, f"\\u{ord(character):04x}", json.dumps(character)[1:-1], f"\\{character}"}
    escaped = "|".join(map(re.escape, sorted(escapes - {character})))
    return f"(?:(?i:{escaped})|{re.escape(character)})"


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
        # Longest first, or a secret that holds another would be left partly readable.
        for secret in sorted(self._leases, key=len, reverse=True):
            text = re.sub("".join(map(_spellings, secret)), MASK, text)
        return text
