"""The host's sessions, and the one ordered stream of actions that changes them. No I/O."""

from collections import deque
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from uuid import uuid4

from wiregate_ref.ahp.protocol import ROOT, Json, notification, timestamp
from wiregate_ref.ahp.reducer import IDLE, reduce
from wiregate_ref.clock import Clock

PROVIDER = "wiregate"
REPLY = "This is wiregate's reference host. No model is behind it."
REPLY_MS = 1000
KEPT_ENVELOPES = 1000


@dataclass(eq=False)
class Peer:
    """One connection."""

    send: Callable[[Json], None]
    close: Callable[[], None]
    client_id: str | None = None
    subscribed: set[str] = field(default_factory=set)


def _rejection(state: Json, action: Json) -> str | None:
    active = state.get("activeTurn")
    match action:
        case {"type": "session/titleChanged", "title": str()} if "chats" in state:
            return None
        case {
            "type": "chat/turnStarted",
            "turnId": str(),
            "startedAt": str(),
            "message": {"text": str(), "origin": {"kind": str()}},
        } if "turns" in state:
            return "A turn is in progress" if active else None
        case {"type": "chat/turnCancelled", "turnId": str(turn_id), "duration": int() | float()}:
            return None if active and active["id"] == turn_id else "That turn is not active"
    return "A client may not send that action here"


class Sessions:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        agent = {"provider": PROVIDER, "displayName": "wiregate", "description": REPLY}
        self.states: dict[str, Json] = {ROOT: {"agents": [agent | {"models": []}]}}
        self.summaries: dict[str, Json] = {}
        self.peers: list[Peer] = []
        self.seq = 0
        self.recent: deque[Json] = deque(maxlen=KEPT_ENVELOPES)
        self._last_disposal = -1  # As a `serverSeq`.
        self._disposal_before: dict[str, int] = {}  # The last one before each session was made.

    def may_be_reused(self, channel: str, seen: int) -> bool:
        """Whether a client that stopped at `seen` may know another session by this URI."""
        return seen <= self._disposal_before.get(channel, -1)

    def snapshot(self, channel: str) -> Json:
        return {"resource": channel, "state": deepcopy(self.states[channel]), "fromSeq": self.seq}

    def create(self, uri: str, title: str = "") -> None:
        now = timestamp(self._clock.now_ms())
        chat = {"resource": f"ahp-chat:/{uuid4()}", "title": "", "status": IDLE, "modifiedAt": now}
        common = {"provider": PROVIDER, "title": title, "status": IDLE}
        self.states[str(chat["resource"])] = {**chat, "turns": []}
        self.states[uri] = common | {
            "lifecycle": "ready",
            "activeClients": [],
            "chats": [chat],
            "defaultChat": chat["resource"],
        }
        self.summaries[uri] = {"resource": uri, **common, "createdAt": now, "modifiedAt": now}
        self._disposal_before[uri] = self._last_disposal
        self._announce("root/sessionAdded", summary=self.summaries[uri])

    def dispose(self, uri: str) -> None:
        chat = self.states.pop(uri)["defaultChat"]
        del self.summaries[uri], self.states[chat]
        del self._disposal_before[uri]
        self._last_disposal = self.seq
        for peer in self.peers:  # A new session may take the same URI.
            peer.subscribed -= {uri, chat}
        self._announce("root/sessionRemoved", session=uri)

    def dispatch(self, channel: str, action: Json, origin: Json) -> None:
        if channel not in self.states:
            return
        if reason := _rejection(self.states[channel], action):
            self.publish(channel, action, origin=origin, rejectionReason=reason)
            return
        self.publish(channel, action, origin=origin)
        if action["type"] == "chat/turnStarted":
            self._clock.call_later(REPLY_MS, lambda: self._reply(channel, action["turnId"]))
        elif action["type"] == "session/titleChanged":
            changes = {"title": action["title"]}
            self.summaries[channel] |= changes
            self._announce("root/sessionSummaryChanged", session=channel, changes=changes)

    def publish(self, channel: str, action: Json, **members: object) -> None:
        self.seq += 1
        envelope = {"channel": channel, "action": action, "serverSeq": self.seq, **members}
        if "rejectionReason" not in envelope:
            reduce(self.states[channel], action)
        self.recent.append(envelope)
        for peer in self.peers:
            if channel in peer.subscribed:
                peer.send(notification("action", envelope))

    def _announce(self, method: str, **params: object) -> None:
        for peer in self.peers:
            if ROOT in peer.subscribed:
                peer.send(notification(method, {"channel": ROOT, **params}))

    def _reply(self, chat: str, turn_id: str) -> None:
        if self.states.get(chat, {}).get("activeTurn", {}).get("id") == turn_id:
            part = {"kind": "markdown", "id": "reply", "content": REPLY}
            self.publish(chat, {"type": "chat/responsePart", "turnId": turn_id, "part": part})
            done = {"type": "chat/turnComplete", "turnId": turn_id, "duration": REPLY_MS}
            self.publish(chat, done)
