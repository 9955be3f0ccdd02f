"""Best-effort removal of secrets from a command's output."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote

MASK = "[redacted]"
MAX_OUTPUT_BYTES = 1024 * 1024

_GAP = r"(?:[ \t]|\x1b\[[0-9;]{0,20}m){0,20}+"  # Spaces and colour codes.
_NAMES = (
    r"passw(?:or)?d|passphrase|pwd|secret|token|credentials?"
    r"|(?:api|access|secret|private|signing|account|hmac)[_-]?key"
)
# No pattern looks at what stands before it: a colour code, an escape or a diff's sign may. Each
# searches the whole text, so that none can swallow the start of another's secret. Group 1 goes.
_PATTERNS = [
    re.compile(pattern, re.VERBOSE | re.DOTALL)
    for pattern in (
        r"""(-----BEGIN\ [A-Z ]{0,40}PRIVATE\ KEY[A-Z ]{0,9}-----
            .*?(?:-----END\ [A-Z ]{0,40}PRIVATE\ KEY[A-Z ]{0,9}-----|\Z))""",
        r"((?:AKIA|ASIA)[0-9A-Z]{16})",
        r"(gh[pousr]_[A-Za-z0-9]{36,} | github_pat_\w{22,})",
        r"://[^\s/:@]{0,256}:([^\s/]{1,256})(?=@)",
        rf"(?i:bearer)(?:[ \t+]|%20)++{_GAP}([\w.~+/%-]{{16,}}=*)",
        r"""(?i:authorization)\\*+["']?:\ *\\*+["']?(?i:basic|bearer|token)\ +([^\s"']+)""",
        rf"""(?i:{_NAMES})\\*+["']?{_GAP}(?:=>?|:|%3[dD]){_GAP}
            ( \\+"[^\n]*?(?:\\+"|(?=\n)|\Z) | "(?:\\.|[^"\\\n])*+"?\S* | '[^'\n]*+'?\S* | \S+ )""",
        # The second choice takes a whole run, so that a long one is not searched from each eyJ.
        r"(?a:(eyJ[\w-]*+(?:\.|%2[eE])[\w-]++(?:\.|%2[eE])[\w.-]*+) | eyJ[\w-]*+)",
    )
]


def _spellings(secret: str) -> set[str]:
    escaped = json.dumps(secret)[1:-1]
    return {secret, quote(secret, safe="", errors="replace"), escaped, escaped.replace("/", "\\/")}


def redact(text: str, own_secrets: Iterable[str] = ()) -> str:
    fitting = (secret for secret in own_secrets if 0 < len(secret) <= len(text))
    every = {spelling for secret in fitting for spelling in _spellings(secret)}
    for secret in sorted(every, key=len, reverse=True):
        text = text.replace(secret, MASK)
    spans = (match.span(1) for each in _PATTERNS for match in each.finditer(text) if match[1])
    kept, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            kept.append(text[position:start] + MASK)
        position = max(position, end)
    return "".join(kept) + text[position:]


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
