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
# No pattern looks at what stands before it: a colour code, an escape or a diff's sign may.
_PATTERNS = re.compile(
    rf"""(?xs)
    -----BEGIN\ [A-Z ]{{0,40}}PRIVATE\ KEY[A-Z ]{{0,9}}-----
        .*?(?:-----END\ [A-Z ]{{0,40}}PRIVATE\ KEY[A-Z ]{{0,9}}-----|\Z)
  | (?:AKIA|ASIA)[0-9A-Z]{{16}}
  | gh[pousr]_[A-Za-z0-9]{{36,}} | github_pat_\w{{22,}}
  | (?P<url>://[^\s/:@]{{0,256}}:)[^\s/]{{1,256}}(?=@)
  | (?P<scheme>(?i:bearer)(?:[ \t+]|%20)++{_GAP})[\w.~+/%-]{{16,}}=*
  | (?P<header>(?i:authorization)\\*+["']?:\ *\\*+["']?(?i:basic|bearer|token)\ +)[^\s"']+
  | (?P<name>(?i:{_NAMES})\\*+["']?{_GAP}(?:=>?|:|%3[dD]){_GAP})
        (?: \\+"[^\n]*?(?:\\+"|(?=\n)|\Z) | "(?:\\.|[^"\\\n])*+"?\S* | '[^'\n]*+'?\S* | \S+ )
    """
)
# It takes a whole run, so that a long one is not searched again from each eyJ.
_JWT = re.compile(r"eyJ[\w-]*+(?P<rest>(?:\.|%2[eE])[\w-]++(?:\.|%2[eE])[\w.-]*+)?", re.A)


def _spellings(secret: str) -> set[str]:
    escaped = json.dumps(secret)[1:-1]
    return {secret, quote(secret, safe="", errors="replace"), escaped, escaped.replace("/", "\\/")}


def _masked(match: re.Match[str]) -> str:
    return (match["url"] or match["scheme"] or match["header"] or match["name"] or "") + MASK


def redact(text: str, own_secrets: Iterable[str] = ()) -> str:
    every = {spelling for secret in own_secrets if secret for spelling in _spellings(secret)}
    for secret in sorted(every, key=len, reverse=True):
        text = text.replace(secret, MASK)
    text = _JWT.sub(lambda match: MASK if match["rest"] else match[0], text)
    return _PATTERNS.sub(_masked, text)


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
