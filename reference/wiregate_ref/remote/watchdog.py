"""When to probe a silent peer, and when to give it up."""

from typing import Literal

IDLE_MS = 30_000
PROBE_MS = 10_000
MAX_SILENT_PROBES = 2
PROBE_METHOD, PROBE_PARAMS = "account/read", {"refreshToken": False}


class Watchdog:
    """Call `heard` for each valid message, and `check` at `due_ms`."""

    def __init__(self, now_ms: int) -> None:
        self._probes = 0
        self.due_ms = now_ms + IDLE_MS

    def heard(self, now_ms: int) -> None:
        self._probes, self.due_ms = 0, now_ms + IDLE_MS

    def check(self, now_ms: int) -> Literal["wait", "probe", "close"]:
        if now_ms < self.due_ms:
            return "wait"
        if self._probes == MAX_SILENT_PROBES:
            return "close"
        self._probes += 1
        self.due_ms = now_ms + PROBE_MS
        return "probe"
