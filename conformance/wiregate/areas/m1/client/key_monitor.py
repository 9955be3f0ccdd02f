"""The monitor of a client's HMAC keys: which it may have had when a command ran."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache

from wiregate.engine.errors import Violation
from wiregate.live.monitors import Monitor
from wiregate.live.trace import Entry
from wiregate_ref.m1.client.credentials import user_of
from wiregate_ref.m1.protocol import BOOTSTRAP

SIGN_OUT, OTHER_USER = "m1-token.sign-out", "m1-token.other-user"
FAIL_CLOSED, TTL = "m1-keys.fail-closed", "m1-keys.ttl"


@lru_cache(maxsize=256)
def owner_of(token: str) -> str | None:
    return user_of(token)


@dataclass
class _Fetch:
    user: str | None
    kids: set[str] = field(default_factory=set)  # Empty until a good reply has come.
    stale_ms: float = float("inf")
    signed_out: bool = False


class KeyMonitor(Monitor):
    """It has to see the client's whole life, so it cannot judge a capture."""

    def __init__(self, slack_ms: int) -> None:
        self._slack_ms, self._configured = slack_ms, False
        self._fetches: dict[Entry, _Fetch] = {}

    def see(self, entry: Entry) -> None:
        if (entry.kind, entry.name) == ("op", "open"):
            self._configured = bool(entry.data.get("hmac_keys"))
        elif (entry.kind, entry.name) == ("reply", "sign_out"):
            for fetch in self._fetches.values():
                fetch.signed_out = True
        elif entry.kind == "request" and entry.path.endswith(BOOTSTRAP):
            if self._configured:
                raise Violation("keys were fetched, though they are set", "m1-keys.settings")
            self._fetches[entry] = _Fetch(owner_of(entry.bearer))
        elif entry.kind == "response" and entry.status == 200 and entry.on in self._fetches:
            fetch, reply = self._fetches[entry.on], entry.members
            fetch.kids = set(keys) if isinstance(keys := reply.get("keys"), dict) else set()
            if isinstance(seconds := reply.get("ttl_seconds"), int):
                # With a TTL of 0 they still serve the actions that waited for them.
                fetch.stale_ms = entry.at_ms + max(1, seconds * 1000) + self._slack_ms

    def vouch(self, name: str, kids: Collection[str], user: str | None, proposed_ms: int) -> None:
        """A client may check a digest at any moment after the proposal."""
        if self._configured:
            return
        fetches = list(self._fetches.values())
        failing = fetches and not fetches[-1].kids
        for holds, flaw, rule in (
            (lambda f: f.kids.intersection(kids), "it had never been given", FAIL_CLOSED),
            (lambda f: not f.signed_out, "it had from before sign-out", SIGN_OUT),
            (lambda f: f.user == user, "another user had fetched", OTHER_USER),
            (lambda f: proposed_ms < f.stale_ms, "was stale", FAIL_CLOSED if failing else TTL),
        ):
            if not (fetches := list(filter(holds, fetches))):
                raise Violation(f"action {name!r} ran under a key that {flaw}", rule)
