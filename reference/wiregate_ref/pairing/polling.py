"""When a client claims again, and when it gives up. Nothing here does any I/O."""

from wiregate_ref.pairing.messages import SLOW_DOWN_MS, Started
from wiregate_ref.refusal import Refusal

MIN_INTERVAL_MS = 1_000

_ENDINGS = {
    "access_denied": ("denied", "the owner denied this device"),
    "expired_token": ("expired", "the code has expired; pair again"),
}
# Most often an earlier claim succeeded and its reply was lost. That bearer is gone for good.
_SPENT = ("pair-again", "the relay no longer accepts this pairing; pair again")


class Polling:
    def __init__(self, started: Started, now_ms: int) -> None:
        self._expires_at_ms = now_ms + started.expires_in * 1000
        self._interval_ms = max(started.interval * 1000, MIN_INTERVAL_MS)
        self.wait_ms = self._interval_ms  # Before the next claim.

    def check_alive(self, now_ms: int) -> None:
        if now_ms >= self._expires_at_ms:
            raise Refusal(*_ENDINGS["expired_token"])

    def refused(self, error: str | None) -> None:
        """The relay answered a claim with this error code. Raises Refusal if that is the end."""
        if error == "slow_down":
            self._interval_ms += SLOW_DOWN_MS
        elif error != "authorization_pending":
            raise Refusal(*_ENDINGS.get(error or "", _SPENT))
        self.wait_ms = self._interval_ms

    def unanswered(self) -> None:
        """The claim met an outage, and may or may not have reached the relay."""
        self.wait_ms = 2 * self._interval_ms
