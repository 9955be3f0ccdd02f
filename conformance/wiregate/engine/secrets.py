"""Keeping tokens and keys out of everything that a run writes."""

import json
import re
from urllib.parse import quote, quote_plus

MASK = "[secret]"

# For what was never registered: a token that a real server issued, or one in a command line.
_PATTERNS = re.compile(
    r"""(?x)
    (?P<bearer>\b[Bb]earer\ +)[\w.~+/-]{16,}=*
  | \beyJ[\w-]{8,}\.[\w-]*\.[\w-]*
  | (?P<userinfo>://)[^/@\s"']*:[^/@\s"']+(?=@)
  | (?P<named>(?i:token|secret|password|tkn|key)=["']?
      | --[\w-]{0,40}(?i:token|secret|password|key)\ +["']?
      | "(?:access_token|refresh_token|id_token|connectionToken)":\ ?")[^\s&"'()]{8,}
    """
)


def spellings(secret: str) -> set[str]:
    """A secret as it may be echoed: plain, percent-encoded or JSON-escaped."""
    escaped = json.dumps(secret)[1:-1]
    return {
        secret,
        quote(secret, safe=""),
        quote_plus(secret),
        escaped,
        escaped.replace("/", "\\/"),
    }


class Secrets:
    def __init__(self, parent: "Secrets | None" = None) -> None:
        self._spellings: set[str] = set(parent._spellings) if parent else set()

    def add(self, secret: str) -> str:
        if secret:
            self._spellings |= spellings(secret)
        return secret

    def mask(self, text: str) -> str:
        """Mask before clipping: half of a secret would no longer be found."""
        for secret in sorted(self._spellings, key=len, reverse=True):
            text = text.replace(secret, MASK)
        return _PATTERNS.sub(
            lambda match: (match["bearer"] or match["userinfo"] or match["named"] or "") + MASK,
            text,
        )
