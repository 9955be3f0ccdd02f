"""Topics, their shared journal, and a scripted model. Nothing here waits."""

from collections import deque
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

ROOT = "ahp-root://"
PROVIDER = "scripted"
JOURNAL = 256
STEP_MS = 20
IDLE, BUSY = 1, 8
ENDINGS = {"chat/turnComplete": "complete", "chat/turnCancelled": "cancelled"}


@dataclass(eq=False)
class Topic:
    uri: str
    kind: str
    state: dict
    session: "Topic | None" = None
    summary: dict | None = None
    rank: int = 0
    reborn: int = -1
    announced: bool = False
    listeners: list = field(default_factory=list)


def iso(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def is_number(value):
    return isinstance(value, int | float) and not isinstance(value, bool)


class Broker:
    def __init__(self, clock, on):
        self.clock, self.on = clock, on
        agent = {"provider": PROVIDER, "displayName": "Scripted", "description": "", "models": []}
        self.topics = {ROOT: Topic(ROOT, "root", {"agents": [agent]})}
        self.seq = 0
        self.created = 0
        self.journal = deque()
        self.evicted = 0
        self.retired = {}
        self.clients = set()
        self.links = []

    def now(self):
        return iso(datetime.fromtimestamp(self.clock.now_ms() / 1000, UTC))

    def snapshot(self, topic):
        return {"resource": topic.uri, "state": deepcopy(topic.state), "fromSeq": self.seq}

    def sessions(self):
        return [topic for topic in self.topics.values() if topic.announced]

    def news(self, method, **params):
        for link in self.topics[ROOT].listeners:
            if link.resumed and self.on("no-news-after-reconnect"):
                continue
            link.notify(method, {"channel": ROOT, **params})
        if method == "root/sessionRemoved" and self.on("removal-told-to-strangers"):
            for link in self.links:
                if link not in self.topics[ROOT].listeners:
                    link.notify(method, {"channel": ROOT, **params})

    def create(self, uri):
        now, lazy = self.now(), self.on("announce-on-first-turn")
        chat_uri = "ahp-chat:/" + quote(uri, safe="")
        chat = {"resource": chat_uri, "title": "Chat", "status": IDLE, "modifiedAt": now}
        common = {"provider": PROVIDER, "title": "New session", "status": IDLE}
        state = common | {
            "lifecycle": "creating" if lazy else "ready",
            "activeClients": [],
            "chats": [chat],
            "defaultChat": chat_uri,
        }
        summary = common | {"resource": uri, "createdAt": now, "modifiedAt": now}
        self.created += 1
        session = Topic(uri, "session", state, summary=summary, rank=self.created)
        child = Topic(chat_uri, "chat", chat | {"turns": []}, session)
        if uri in self.retired:
            self.seq += 1
            session.reborn = child.reborn = self.seq
            if self.on("reused-uri-keeps-turns"):
                child.state["turns"] = self.retired[uri]
        self.topics |= {uri: session, chat_uri: child}
        if not lazy:
            self.announce(session)

    def announce(self, session):
        session.announced = True
        self.news("root/sessionAdded", summary=session.summary)

    def dispose(self, session):
        chat = self.topics[session.state["defaultChat"]]
        self.retired[session.uri] = chat.state["turns"]
        del self.topics[session.uri]
        if not ("activeTurn" in chat.state and self.on("busy-chat-outlives-session")):
            del self.topics[chat.uri]
        if self.on("dispose-purges-by-prefix"):
            gone = (session.uri, chat.uri)
            self.journal = deque(e for e in self.journal if not e["channel"].startswith(gone))
        self.news("root/sessionRemoved", session=session.uri)

    def objection(self, topic, action):
        """Why a client may not send this action, or None."""
        kind, active = (topic.kind, action["type"]), topic.state.get("activeTurn")
        if kind == ("session", "session/titleChanged"):
            return None if isinstance(action.get("title"), str) else "A title is required"
        if kind == ("chat", "chat/turnStarted"):
            message = action.get("message")
            text = message.get("text") if isinstance(message, dict) else None
            fields = (action.get("turnId"), action.get("startedAt"), text)
            if not all(isinstance(each, str) for each in fields):
                return "Malformed turn"
            if active and self.on("refused-turn-replaces-message"):
                active["message"] = message
            return "A turn is in progress" if active else None
        if kind == ("chat", "chat/turnCancelled"):
            if not active or active["id"] != action.get("turnId"):
                return "That turn is not active"
            return None if is_number(action.get("duration")) else "A duration is required"
        return "A client may not send this action here"

    def dispatch(self, link, topic, action, origin):
        if reason := self.objection(topic, action):
            envelope = self.envelope(topic, action, origin) | {"rejectionReason": reason}
            if not self.on("private-rejections"):
                self.publish(topic, envelope)
            elif link in topic.listeners:
                link.notify("action", envelope)
            return
        self.commit(topic, action, origin)
        if action["type"] == "chat/turnStarted":
            if not topic.session.announced:
                self.announce(topic.session)
                self.commit(topic.session, {"type": "session/ready"})
            self.answer(topic)

    def envelope(self, topic, action, origin):
        self.seq += 7 if self.on("sequence-gaps") else 1
        envelope = {"channel": topic.uri, "action": action, "serverSeq": self.seq}
        return envelope | {"origin": origin} if origin else envelope

    def commit(self, topic, action, origin=None):
        changes = self.reduce(topic.state, action)
        self.publish(topic, self.envelope(topic, action, origin))
        session = topic.session or topic
        if changes:
            session.summary |= changes
            if session.announced and self.topics.get(session.uri) is session:
                self.news("root/sessionSummaryChanged", session=session.uri, changes=changes)

    def publish(self, topic, envelope):
        kept = envelope
        if "rejectionReason" in envelope and self.on("replay-loses-rejection"):
            kept = {key: value for key, value in envelope.items() if key != "rejectionReason"}
        if topic.listeners or topic.kind != "chat" or not self.on("unwatched-chat-not-journaled"):
            self.journal.append(kept)
        if len(self.journal) > JOURNAL:
            self.evicted = self.journal.popleft()["serverSeq"]
        for link in topic.listeners:
            if link.gone:  # Only where dead links are pruned lazily.
                topic.listeners.remove(link)
            else:
                link.notify("action", envelope)

    def reduce(self, state, action):
        """Apply an action, and return what it changes in the session's summary."""
        kind = action["type"]
        if kind == "session/titleChanged":
            title = action["title"]
            state["title"] = " ".join(title.split()) if self.on("stored-title-tidied") else title
            return {"title": state["title"], "modifiedAt": self.now()}
        if kind == "session/ready":
            state["lifecycle"] = "ready"
        elif kind == "chat/turnStarted":
            state["activeTurn"] = {
                "id": action["turnId"],
                "startedAt": action["startedAt"],
                "message": deepcopy(action["message"]),
                "responseParts": [],
            }
            state |= {"status": BUSY, "modifiedAt": action["startedAt"]}
            return {"status": BUSY}
        elif kind == "chat/responsePart":
            part = action["part"] if self.on("journal-shares-part") else dict(action["part"])
            state["activeTurn"]["responseParts"].append(part)
        elif kind == "chat/delta":
            state["activeTurn"]["responseParts"][-1]["content"] += action["content"]
        elif kind in ENDINGS:
            duration = max(0, action["duration"])
            turn = state.pop("activeTurn") | {"state": ENDINGS[kind], "duration": duration}
            if turn["state"] == "cancelled" and self.on("cancel-discards-parts"):
                turn["responseParts"] = []
            state["turns"].append(turn)
            state["status"] = IDLE
            try:
                began = datetime.fromisoformat(turn["startedAt"])
                state["modifiedAt"] = iso(began + timedelta(milliseconds=duration))
            except (ValueError, OverflowError):
                state["modifiedAt"] = self.now()
            return {"status": IDLE}
        return None

    def answer(self, chat):
        turn = chat.state["activeTurn"]
        part = f"part-{self.seq}"
        script = deque(
            [
                ("chat/responsePart", {"part": {"kind": "markdown", "id": part, "content": ""}}),
                ("chat/delta", {"partId": part, "content": "Hello"}),
                ("chat/delta", {"partId": part, "content": ", world."}),
                ("chat/turnComplete", {"duration": 2 * STEP_MS}),
            ]
        )

        def say():
            kind, members = script.popleft()
            self.commit(chat, {"type": kind, "turnId": turn["id"], **members})

        def step():
            if self.topics.get(chat.uri) is chat and chat.state.get("activeTurn") is turn:
                say()
                if script:
                    self.clock.call_later(STEP_MS, step)

        say()
        step()
