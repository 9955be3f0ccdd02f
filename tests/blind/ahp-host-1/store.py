"""The state of a model-written AHP host: channels, their reducers and the journal."""

import copy
import itertools
import secrets
from collections import deque
from dataclasses import dataclass
from datetime import UTC, datetime

ROOT = "ahp-root://"
PROVIDER = "parrot"
IDLE, BUSY = 1, 8
JOURNAL = 100
FROM_CLIENTS = {
    "session/titleChanged": {"title": str},
    "chat/turnStarted": {"turnId": str, "startedAt": str, "message": dict},
    "chat/turnCancelled": {"turnId": str, "duration": (int, float)},
}
ENDINGS = {"chat/turnComplete": "complete", "chat/turnCancelled": "cancelled"}


@dataclass(eq=False)
class Channel:
    uri: str
    kind: str
    state: dict
    born: int
    last: int
    parent: "Channel | None" = None
    ordinal: int = 0
    created: str = ""
    modified: str = ""
    listed: bool = False


def reduce(state, action):
    turn = state.get("activeTurn")
    current = turn is not None and turn["id"] == action.get("turnId")
    match action["type"]:
        case "root/activeSessionsChanged":
            state["activeSessions"] = action.get("activeSessions", 0)
        case "session/titleChanged":
            state["title"] = action.get("title")
        case "session/ready":
            state["lifecycle"] = "ready"
        case "session/chatAdded" if "summary" in action:
            state["chats"].append(action["summary"])
        case "session/chatRemoved":
            state["chats"] = [c for c in state["chats"] if c["resource"] != action.get("chat")]
        case "chat/turnStarted":
            state["activeTurn"] = {
                "id": action["turnId"],
                "startedAt": action["startedAt"],
                "message": action["message"],
                "responseParts": [],
            }
            state.update(status=BUSY, modifiedAt=action["startedAt"])
        case "chat/responsePart" if current:
            turn["responseParts"].append(action["part"])
        case kind if kind in ENDINGS and current:
            ended = {"state": ENDINGS[kind], "duration": action["duration"]}
            state["turns"].append(state.pop("activeTurn") | ended)
            state["status"] = IDLE


def objection(channel, action):
    """Why a client may not send this action, if it may not."""
    kind = action["type"]
    if kind not in FROM_CLIENTS or not kind.startswith(f"{channel.kind}/"):
        return "A client may not send this action on this channel"
    for name, expected in FROM_CLIENTS[kind].items():
        if not isinstance(action.get(name), expected):
            return f"Bad {name}"
    turn = channel.state.get("activeTurn")
    if kind == "chat/turnStarted":
        if turn:
            return "A turn is in progress"
        if not isinstance(action["message"].get("text"), str):
            return "Bad message"
    if kind == "chat/turnCancelled" and (not turn or turn["id"] != action["turnId"]):
        return "That turn is not active"
    return None


class Store:
    def __init__(self, clock, switch):
        self.clock, self.switch = clock, switch
        self.seq = 0
        self.forgotten = 0
        self.journal = deque()
        self.links = []
        self.clients = {}
        self.announced = set()
        self.disposed = set()
        self.ordinals = itertools.count(1)
        agent = {"provider": PROVIDER, "displayName": "Parrot", "description": "", "models": []}
        state = {"agents": [agent], "activeSessions": 0}
        self.channels = {ROOT: Channel(ROOT, "root", state, 0, 0)}
        for n in range(5):
            session = self.create(f"ahp-session:/{secrets.token_hex(16)}", f"Earlier work {n}")
            session.created = session.modified = self.now(-60_000 * (5 - n))
            self.make_ready(session)
            self.announce(session)

    def now(self, offset_ms=0):
        moment = datetime.fromtimestamp((self.clock.now_ms() + offset_ms) / 1000, UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def sessions(self):
        return [c for c in self.channels.values() if c.kind == "session"]

    def summary(self, session):
        return {
            "resource": session.uri,
            "createdAt": session.created,
            "modifiedAt": session.modified,
            **{name: session.state[name] for name in ("provider", "title", "status")},
        }

    def snapshot(self, uri):
        channel = self.channels[uri]
        stale = self.switch == "from-seq-of-channel"
        return {
            "resource": uri,
            "state": copy.deepcopy(channel.state),
            "fromSeq": channel.last if stale else self.seq,
        }

    def publish(self, channel, action, origin=None, reason=None, sender=None):
        if not (reason and self.switch == "rejection-reuses-seq"):
            self.seq += 1 + secrets.randbelow(1000) if self.switch == "sparse-and-chatty" else 1
        envelope = {"channel": channel.uri, "action": action, "serverSeq": self.seq}
        if origin:
            envelope["origin"] = origin
        if reason:
            envelope["rejectionReason"] = reason
        if not reason or (self.switch == "applies-then-rejects" and channel.kind == "session"):
            reduce(channel.state, copy.deepcopy(action))
        channel.last = self.seq
        self.journal.append(envelope)
        if len(self.journal) > JOURNAL:
            self.forgotten = self.journal.popleft()["serverSeq"]
        for link in self.links:
            copies = link.subscriptions.count(channel.uri)
            if link is sender and self.switch == "echo-to-unsubscribed-sender":
                copies = 1
            for _ in range(copies):
                link.notify("action", envelope)

    def tell_root(self, method, **params):
        for link in self.links:
            if link.resumed and self.switch == "no-announcements-after-reconnect":
                continue
            if ROOT in link.subscriptions:
                link.notify(method, {"channel": ROOT, **params})

    def count_sessions(self):
        action = {"type": "root/activeSessionsChanged", "activeSessions": len(self.sessions())}
        self.publish(self.channels[ROOT], action)

    def create(self, uri, title=""):
        state = {
            "provider": PROVIDER,
            "title": title,
            "status": IDLE,
            "lifecycle": "creating",
            "activeClients": [],
            "chats": [],
        }
        session = self.channels[uri] = Channel(uri, "session", state, 0, 0)
        session.ordinal = next(self.ordinals)
        session.created = session.modified = self.now()
        self.count_sessions()
        session.born = session.last = self.seq
        return session

    def make_ready(self, session):
        if self.channels.get(session.uri) is not session:
            return
        uri = f"ahp-chat:/{secrets.token_hex(16)}"
        summary = {"resource": uri, "title": "", "status": IDLE, "modifiedAt": session.created}
        state = summary | {"turns": []}
        self.channels[uri] = Channel(uri, "chat", state, self.seq, self.seq, session)
        if self.switch != "ready-later":
            session.state["defaultChat"] = uri
        self.publish(session, {"type": "session/chatAdded", "summary": summary})
        self.publish(session, {"type": "session/ready"})

    def announce(self, session):
        if session.listed:
            return
        session.listed = True
        if session.uri in self.announced and self.switch == "reused-uri-unannounced":
            return
        self.announced.add(session.uri)
        self.tell_root("root/sessionAdded", summary=self.summary(session))

    def dispose(self, session):
        gone = {c.uri for c in self.channels.values() if session in (c, c.parent)}
        if self.switch == "watched-chat-outlives-session":
            gone -= {uri for link in self.links for uri in link.subscriptions} - {session.uri}
        for uri in gone:
            del self.channels[uri]
        self.disposed.add(session.uri)
        for link in self.links:
            link.subscriptions[:] = [uri for uri in link.subscriptions if uri not in gone]
        self.tell_root("root/sessionRemoved", session=session.uri)
        self.count_sessions()

    def after(self, channel, action):
        """What follows from a client's accepted action."""
        if action["type"] == "session/titleChanged":
            channel.modified = self.now()
            if channel.listed:
                changes = {"title": action["title"], "modifiedAt": channel.modified}
                self.tell_root("root/sessionSummaryChanged", session=channel.uri, changes=changes)
        elif action["type"] == "chat/turnStarted":
            self.announce(channel.parent)
            self.clock.call_later(20, lambda: self.reply(channel, action["turnId"]))

    def reply(self, chat, turn_id):
        active = chat.state.get("activeTurn", {}).get("id")
        if self.channels.get(chat.uri) is chat and active == turn_id:
            part = {"kind": "markdown", "id": f"{turn_id}-reply", "content": "Noted."}
            self.publish(chat, {"type": "chat/responsePart", "turnId": turn_id, "part": part})
            self.publish(chat, {"type": "chat/turnComplete", "turnId": turn_id, "duration": 20})
