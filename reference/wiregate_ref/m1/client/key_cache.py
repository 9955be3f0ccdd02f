"""Which HMAC keys may be used, and when they may be fetched. No I/O."""

from collections.abc import Mapping

FETCH_PAUSE_MS = 10_000


class KeyCache:
    def __init__(self) -> None:
        self._keys: Mapping[str, bytes] | None = None
        self._stale_at_ms = 0
        self._forced = False
        self._next_fetch_ms: int | None = None

    def fresh(self, now_ms: int) -> Mapping[str, bytes] | None:
        return self._keys if now_ms < self._stale_at_ms else None

    def invalidate(self) -> None:
        """A check failed, or a fetch did. The next fetch is a forced one."""
        self._keys = None
        self._forced = True

    def pause_ms(self, now_ms: int) -> int:
        """How long a fetch has to wait, so that bad digests cannot become a flood."""
        return 0 if self._next_fetch_ms is None else max(0, self._next_fetch_ms - now_ms)

    def fetch_ended(self, now_ms: int) -> None:
        if self._forced:
            self._next_fetch_ms, self._forced = now_ms + FETCH_PAUSE_MS, False

    def store(self, keys: Mapping[str, bytes], ttl_seconds: int, asked_at_ms: int) -> None:
        self._keys = keys
        self._stale_at_ms = asked_at_ms + ttl_seconds * 1000
