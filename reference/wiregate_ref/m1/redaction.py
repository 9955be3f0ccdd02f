"""Best-effort removal of secrets from a command's output."""

import re
from collections.abc import Iterable

MASK = "[redacted]"
MAX_OUTPUT_BYTES = 1024 * 1024

_PATTERNS = re.compile(
    r"""(?xs)
    -----BEGIN\ [A-Z ]{0,40}PRIVATE\ KEY-----.*?(?:-----END\ [A-Z ]{0,40}PRIVATE\ KEY-----|\Z)
  | AKIA[0-9A-Z]{16}
  | gh[pousr]_[A-Za-z0-9]{36,}
  | (?<![\w-])eyJ[\w-]+\.[\w-]+\.[\w-]*
  | (?i:bearer)\ +[\w.~+/-]{16,}=*
  | (?i:password)=\S+
    """
)


def redact(text: str, own_secrets: Iterable[str] = ()) -> str:
    for secret in sorted(own_secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _PATTERNS.sub(MASK, text)


class Capture:
    """One output stream, kept whole so that no chunk border can hide a secret."""

    def __init__(self) -> None:
        self._data = bytearray()

    def write(self, chunk: bytes) -> None:
        self._data += chunk[: MAX_OUTPUT_BYTES + 1 - len(self._data)]

    def redacted(self, own_secrets: Iterable[str]) -> str:
        data = self._data
        if len(data) > MAX_OUTPUT_BYTES:
            # At a line's end, since half of a secret would no longer be recognized.
            data = data[: data.rfind(b"\n") + 1] + b"[truncated]"
        return redact(data.decode(errors="replace"), own_secrets)
