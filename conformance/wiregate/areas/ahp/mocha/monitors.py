"""What a Mocha client sends, set against what it was asked for. They need the adapter's ops."""

from collections import Counter

from wiregate.areas.ahp.monitors import HANDSHAKE, member, subscribed_by
from wiregate.live.monitors import Monitor, require
from wiregate.live.trace import Entry
from wiregate_ref.ahp.protocol import Json

OBSERVER, ROOT_ONLY = "ahp-mocha.observer", "ahp-mocha.root-only"
REPLAY, NO_CANCEL = "ahp-mocha.never-replayed", "ahp-mocha.no-implicit-cancel"
PRIVATE = "ahp-mocha.diagnostics-private"
_READS = (*HANDSHAKE, "listSessions", "subscribe", "unsubscribe", "fetchTurns", "resourceRead")


def _place(request: Json, uri: object) -> tuple[str, object]:
    """A scripted host's id is its name on the timeline, and a suffix."""
    return str(request.get("host")).rpartition("-")[0], uri


class OnlyWhenAsked(Monitor):
    """Each subscription, turn and cancel has an op that asked for it, on that host and channel."""

    rules = (OBSERVER, ROOT_ONLY, REPLAY, NO_CANCEL)

    def __init__(self) -> None:
        self._leases: dict[str, Json] = {}
        self._channels: set[tuple[str, object]] = set()
        self._owed: Counter[tuple[object, ...]] = Counter()

    def see(self, entry: Entry) -> None:
        if entry.kind == "op":
            self._asked(entry.name, entry.data)
        elif entry.kind == "message" and entry.by_subject and "method" in (call := entry.members):
            self._sent(entry.receiver, call)

    def _asked(self, op: str, params: Json) -> None:
        if op == "subscribe":
            request = self._leases[params["lease"]] = params["request"]
            self._channels |= {_place(request, request.get(name)) for name in ("session", "chat")}
        elif op in ("send", "cancel"):
            request = self._leases[params["lease"]]
            self._owed[*_place(request, request.get("chat")), params.get("text")] += 1

    def _sent(self, host: str, message: Json) -> None:
        for uri in subscribed_by(message):
            asked = (host, uri) in self._channels
            require(asked, f"it subscribed to {uri} on {host}, which nobody asked for", ROOT_ONLY)
        method, params = message["method"], member(message, "params")
        if method in _READS:
            return
        action = member(params, "action")
        kind, text = action.get("type", method), member(action, "message").get("text")
        allowed = kind in ("chat/turnStarted", "chat/turnCancelled")
        require(allowed, f"the client claimed more, in {kind}", OBSERVER)
        key = host, str(params.get("channel")), None if text is None else str(text)
        what, rule = ("a turn", REPLAY) if kind == "chat/turnStarted" else ("a cancel", NO_CANCEL)
        require(self._owed[key], f"{what} went to {host} more often than it was asked for", rule)
        self._owed[key] -= 1


def is_diagnostic(entry: Entry) -> bool:
    """A log, an error or the diagnostics, as opposed to what the product shows its user."""
    refusal = entry.kind == "reply" and entry.data is None
    return refusal or entry.name in ("diagnostics", "log", "stderr")


class NoAddresses(Monitor):
    """Addresses share most of their characters, so each is looked for whole."""

    rules = (PRIVATE,)

    def __init__(self, addresses: list[str]) -> None:
        self._addresses = addresses

    def see(self, entry: Entry) -> None:
        if entry.by_subject and is_diagnostic(entry):
            text = f"{entry.text} {entry.data}".replace("\\\\", "\\")
            leaked = any(address in text for address in self._addresses)
            require(not leaked, f"a host's address is in: {entry.kind} {entry.name}", PRIVATE)
