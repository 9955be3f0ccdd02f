"""A model-written AHP host: its channels, their journal and the scripted model."""

import copy
import uuid
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime

ROOT = "ahp-root://"
PROVIDER = "scripted"
JOURNAL_SIZE = 128
STEP_MS = 400
IDLE, BUSY = 1, 8
ENDINGS = {"chat/turnComplete": "complete", "chat/turnCancelled": "cancelled"}


@dataclass(eq=False)
class Channel:
    uri: str
    kind: str
    state: dict
    born: int = 0
    created_at: str = ""
    announced: bool = False
    relative: "Channel | None" = None  # A session's chat, or a chat's session.
    timer: object = None
    watchers: set = field(default_factory=set)


class World:
    def __init__(self, clock, switch):
        self.clock, self.switch = clock, switch
        self.seq = 0
        self.journal = deque()
        self.evicted = 0
        self.peers = set()
        self.news_readers = set()
        self.clients = {}
        self.retired = {}
        agent = {"provider": PROVIDER, "displayName": "Scripted", "description": "", "models": []}
        self.root = Channel(ROOT, "root", {"agents": [agent]})
        self.channels = {ROOT: self.root}
        for title in ("Notes", "Build"):
            self.announce(self.create(f"ahp-session:/{uuid.uuid4()}", title))

    def on(self, name):
        return self.switch == name

    def now(self):
        moment = datetime.fromtimestamp(self.clock.now_ms() / 1000, UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def snapshot(self, channel):
        state = channel.state if self.on("snapshot-encoded-late") else copy.deepcopy(channel.state)
        return {"resource": channel.uri, "state": state, "fromSeq": self.seq}

    def summary(self, session):
        return {
            "resource": session.uri,
            "provider": PROVIDER,
            "title": session.state["title"],
            "status": session.state["status"],
            "createdAt": session.created_at,
            "modifiedAt": session.created_at,
        }

    def news(self, method, audience=None, **params):
        for peer in self.news_readers if audience is None else audience:
            peer.notify(method, {"channel": ROOT, **params})

    def create(self, uri, title=""):
        self.seq += 1
        now = self.now()
        chat_uri = f"ahp-chat:/{uuid.uuid4()}"
        brief = {"resource": chat_uri, "title": "Chat", "status": IDLE, "modifiedAt": now}
        chat = Channel(chat_uri, "chat", {**brief, "turns": []}, self.seq)
        if self.on("reused-uri-keeps-turns") and uri in self.retired:
            chat.state["turns"] = self.retired[uri]
        state = {
            "provider": PROVIDER,
            "title": title,
            "status": IDLE,
            "lifecycle": "creating" if self.on("announce-at-first-turn") else "ready",
            "activeClients": [],
            "chats": [brief],
            "defaultChat": chat_uri,
        }
        session = Channel(uri, "session", state, self.seq, now, relative=chat)
        chat.relative = session
        self.channels |= {uri: session, chat_uri: chat}
        return session

    def announce(self, session):
        if not session.announced:
            session.announced = True
            if session.state["lifecycle"] == "creating":
                self.publish(session, {"type": "session/ready"})
            self.news("root/sessionAdded", summary=self.summary(session))

    def dispose(self, session):
        chat = session.relative
        self.halt(chat)
        del self.channels[session.uri]
        if not (self.on("dispose-spares-busy-chat") and "activeTurn" in chat.state):
            del self.channels[chat.uri]
        self.retired[session.uri] = chat.state["turns"]
        audience = self.peers if self.on("removal-news-to-every-socket") else None
        self.news("root/sessionRemoved", audience, session=session.uri)

    def envelope(self, channel, action, **more):
        self.seq += 1
        return {"channel": channel.uri, "action": action, "serverSeq": self.seq, **more}

    def record(self, envelope):
        if self.on("null-origin-in-replay"):
            envelope = {"origin": None, **envelope}
        if self.on("replay-loses-rejection"):
            envelope = {key: value for key, value in envelope.items() if key != "rejectionReason"}
        self.journal.append(envelope)
        if len(self.journal) > JOURNAL_SIZE:
            self.evicted = self.journal.popleft()["serverSeq"]

    def publish(self, channel, action, **more):
        self.reduce(channel.state, copy.deepcopy(action))
        envelope = self.envelope(channel, action, **more)
        if more or channel.watchers or not self.on("unwatched-stream-not-journalled"):
            self.record(envelope)
        for peer in channel.watchers:
            peer.notify("action", envelope)

    def reject(self, sender, channel, action, origin, reason):
        envelope = self.envelope(channel, action, origin=origin, rejectionReason=reason)
        audience = {sender}
        if not self.on("private-rejections"):
            self.record(envelope)
            audience |= channel.watchers
        for peer in audience:
            peer.notify("action", envelope)

    def reduce(self, state, action):
        kind, turn = action["type"], state.get("activeTurn")
        if kind == "session/titleChanged":
            title = action["title"]
            state["title"] = title.strip() if self.on("stored-title-trimmed") else title
        elif kind == "session/ready":
            state["lifecycle"] = "ready"
        elif kind == "chat/turnStarted":
            state["status"] = BUSY
            state["activeTurn"] = {
                "id": action["turnId"],
                "startedAt": action["startedAt"],
                "message": action["message"],
                "responseParts": [],
            }
        elif (
            turn is None
            or "turnId" not in action
            or (action["turnId"] != turn["id"] and not self.on("cancelled-stream-feeds-next-turn"))
        ):
            return
        elif kind == "chat/responsePart":
            turn["responseParts"].append(action["part"])
        elif kind == "chat/delta":
            for part in turn["responseParts"]:
                if part["id"] == action["partId"]:
                    part["content"] += action["content"]
        elif kind in ENDINGS:
            if kind == "chat/turnCancelled" and self.on("cancel-drops-parts"):
                turn["responseParts"] = []
            state["turns"].append({**turn, "state": ENDINGS[kind], "duration": action["duration"]})
            state["status"] = IDLE
            del state["activeTurn"]

    def objection(self, channel, action):
        """Why a client's action is invalid, or None."""
        kind, turn = (channel.kind, action["type"]), channel.state.get("activeTurn")
        if kind == ("session", "session/titleChanged"):
            return None if isinstance(action.get("title"), str) else "A title is a string"
        if kind == ("chat", "chat/turnStarted"):
            message = action.get("message")
            text = message.get("text") if isinstance(message, dict) else None
            if not all(isinstance(x, str) for x in (action.get("turnId"), action.get("startedAt"))):
                return "A turn needs an id and a start"
            if not isinstance(text, str):
                return "A turn needs a message"
            if self.on("turn-ids-host-wide"):
                turns = (each.state.get("activeTurn") for each in self.channels.values())
                if any(each and each["id"] == action["turnId"] for each in turns):
                    return "That turn is running"
            return "A turn is running" if turn else None
        if kind == ("chat", "chat/turnCancelled"):
            if type(action.get("duration")) not in (int, float):
                return "A duration is a number"
            if turn and turn["id"] == action.get("turnId"):
                return None
            if turn and self.on("rejected-cancel-ends-turn"):
                self.halt(channel)
                self.reduce(channel.state, {**action, "turnId": turn["id"]})
            return "That turn is not running"
        return "A client may not send that here"

    def dispatch(self, sender, channel, action, origin):
        if reason := self.objection(channel, action):
            self.reject(sender, channel, action, origin, reason)
            return
        kind = action["type"]
        if kind == "chat/turnStarted" and self.on("echo-drops-attachments"):
            message = {k: v for k, v in action["message"].items() if k in ("text", "origin")}
            action = {**action, "message": message}
        self.publish(channel, action, origin=origin)
        if kind == "chat/turnStarted":
            self.announce(channel.relative)
            self.stream(channel, action["turnId"])
        elif kind == "chat/turnCancelled":
            if not self.on("cancelled-stream-feeds-next-turn"):
                self.halt(channel)
        elif channel.announced:
            changes = {"title": channel.state["title"]}
            self.news("root/sessionSummaryChanged", session=channel.uri, changes=changes)

    def stream(self, chat, turn_id):
        steps = deque(
            [
                {
                    "type": "chat/responsePart",
                    "part": {"kind": "markdown", "id": "p", "content": "A"},
                },
                {"type": "chat/delta", "partId": "p", "content": " scripted"},
                {"type": "chat/delta", "partId": "p", "content": " reply."},
                {"type": "chat/turnComplete", "duration": 3 * STEP_MS},
            ]
        )

        def step():
            if self.channels.get(chat.uri) is chat:
                self.publish(chat, {**steps.popleft(), "turnId": turn_id})
                chat.timer = self.clock.call_later(STEP_MS, step) if steps else None

        step()

    def halt(self, chat):
        if chat.timer:
            chat.timer.cancel()
            chat.timer = None
