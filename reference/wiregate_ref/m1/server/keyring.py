"""The HMAC keys and their rotation. No I/O."""

import secrets
from typing import Any

from wiregate_ref import canonical, digest

ACTION_LIFETIME_MS = 600_000
TTL_SECONDS = 300


def new_key() -> bytes:
    """Text, so that every key encoding can spell it."""
    return secrets.token_urlsafe(32).encode()


class Keyring:
    def __init__(self, signing: digest.Binding) -> None:
        self._signing = signing
        self._keys: dict[str, bytes] = {}
        self._retire_at_ms: dict[str, int] = {}
        self.active_kid = ""
        self._activate()

    def _activate(self) -> None:
        self.active_kid = f"key-{secrets.token_hex(4)}"
        self._keys[self.active_kid] = new_key()

    def rotate(self, now_ms: int) -> None:
        """The old key stays listed for as long as an action that it signed can live."""
        self._retire_at_ms[self.active_kid] = now_ms + ACTION_LIFETIME_MS
        self._activate()

    def bootstrap(self, now_ms: int) -> dict[str, Any]:
        for kid, at_ms in list(self._retire_at_ms.items()):
            if now_ms >= at_ms:
                del self._keys[kid], self._retire_at_ms[kid]
        keys = {kid: digest.write_key(key, self._signing) for kid, key in self._keys.items()}
        return {"active_kid": self.active_kid, "keys": keys, "ttl_seconds": TTL_SECONDS}

    def sign(self, action: dict[str, Any]) -> dict[str, Any]:
        """Raises Refusal for `args` that two parsers would read differently."""
        named = action | {"digest_kid": self.active_kid}
        mac = digest.sign(canonical.dumps(named), self._keys[self.active_kid], self._signing)
        return named | {"signed_digest": mac}
