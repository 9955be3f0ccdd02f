# ruff: noqa: C901
"""A model-written AHP host: one hub of channels, and a link for each connection."""

import asyncio
import json
import re
import sys
import uuid
from collections import deque
from copy import deepcopy
from datetime import UTC, datetime

ROOT = "ahp-root://"
AGENT = {"provider": "echo", "displayName": "Echo", "description": "Repeats", "models": []}
VERSION = re.compile(r"(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)")
NUMBER = (int, float)


def on(switch):
    return sys.argv[-1] == switch


class RpcError(Exception):
    def __init__(self, code, message, **more):
        super().__init__(message)
        self.body = {"code": code, "message": message, **more}


def need(params, name, kind, *default):
    if name not in params and default:
        return default[0]
    value = params.get(name)
    wrong = not isinstance(value, kind) or isinstance(value, bool)
    if wrong or (kind is list and not all(isinstance(item, str) for item in value)):
        raise RpcError(-32602, f"Bad or missing {name}")
    return value


class Hub:
    def __init__(self, clock):
        self.clock = clock
        self.seq = 5000 if on("sparse-seq") else 0
        self.states = {ROOT: {"agents": [AGENT]}}
        self.born = {ROOT: -1}
        self.touched = {}
        self.summaries = {}
        self.ranks = {}
        self.owners = {}
        self.retired = set()
        self.log = deque()
        self.evicted = -1
        self.links = []
        self.clients = set()
        for _ in range(0 if on("empty-unpaged") else 3):
            self.create(f"ahp-session:/{uuid.uuid4()}")

    def now(self):
        moment = datetime.fromtimestamp(self.clock.now_ms() / 1000, UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def tick(self):
        self.seq += 7 if on("sparse-seq") else 1
        return self.seq

    def create(self, uri):
        chat, now = f"ahp-chat:/{uuid.uuid4()}", self.now()
        brief = {"resource": chat, "title": "Chat", "status": 1, "modifiedAt": now}
        common = {"provider": "echo", "title": "New session", "status": 1}
        self.states[uri] = common | {
            "lifecycle": "ready",
            "activeClients": [],
            "chats": [brief],
            "defaultChat": chat,
        }
        self.states[chat] = brief | {"turns": []}
        self.owners[chat] = uri
        self.born[uri] = self.born[chat] = self.ranks[uri] = self.tick()
        self.summaries[uri] = common | {"resource": uri, "createdAt": now, "modifiedAt": now}
        self.announce("root/sessionAdded", summary=self.summaries[uri])

    def dispose(self, uri):
        chat = self.states[uri]["defaultChat"]
        del self.summaries[uri]
        self.retired.add(uri)
        for channel in (uri, chat):
            watched = any(channel in link.channels for link in self.links)
            if channel == chat and watched and on("watched-chat-survives"):
                continue
            del self.states[channel]
            for link in self.links:
                if channel in link.channels:
                    link.channels.remove(channel)
        self.announce("root/sessionRemoved", session=uri)

    def announce(self, method, **params):
        for link in self.links:
            if ROOT not in link.channels:
                continue
            if on("reconnect-loses-announcements") and link.resumed:
                continue
            link.notify(method, {"channel": ROOT, **params})

    def snapshot(self, channel):
        seq = self.seq
        if on("chat-from-seq-stale") and channel in self.owners:
            seq = self.touched.get(channel, self.born[channel])
        return {"resource": channel, "state": deepcopy(self.states[channel]), "fromSeq": seq}

    def publish(self, channel, action, sender=None, **more):
        envelope = {"channel": channel, "action": action, "serverSeq": self.tick(), **more}
        self.touched[channel] = self.seq
        rejected = "rejectionReason" in more
        private = rejected and on("private-rejections")
        if not private:
            self.log.append(envelope)
        if len(self.log) > (2 if on("tiny-log") else 100):
            self.evicted = self.log.popleft()["serverSeq"]
        for link in self.links:
            if (link is sender and rejected) or (channel in link.channels and not private):
                link.notify("action", envelope)
        if rejected and on("rejection-reuses-seq"):
            self.seq -= 1

    def objection(self, channel, action):
        kind, state = action["type"], self.states[channel]
        if kind == "session/titleChanged" and channel in self.summaries:
            return None if isinstance(action.get("title"), str) else "A title is a string"
        if kind == "session/titleChanged" and on("rejected-title-applied") and "title" in state:
            state["title"] = action.get("title")
        if kind == "chat/turnStarted" and channel in self.owners:
            message = action.get("message")
            text = message.get("text") if isinstance(message, dict) else None
            fields = (action.get("turnId"), action.get("startedAt"), text)
            if not all(isinstance(field, str) for field in fields):
                return "Malformed turn"
            return "A turn is in progress" if "activeTurn" in state else None
        if kind == "chat/turnCancelled" and "activeTurn" in state:
            return None if state["activeTurn"]["id"] == action.get("turnId") else "Another turn"
        return "Not allowed here"

    def dispatch(self, sender, channel, action, origin):
        if channel not in self.states:
            return
        if reason := self.objection(channel, action):
            self.publish(channel, action, sender, origin=origin, rejectionReason=reason)
            return
        state = self.states[channel]
        if action["type"] == "session/titleChanged":
            title = action["title"]
            if on("same-title-dropped") and title == state["title"]:
                return
            state["title"] = title.strip() if on("state-title-trimmed") else title
            changes = {"title": state["title"], "modifiedAt": self.now()}
            self.summaries[channel] |= changes
            self.publish(channel, action, origin=origin)
            self.announce("root/sessionSummaryChanged", session=channel, changes=changes)
        elif action["type"] == "chat/turnStarted":
            turn = {"id": action["turnId"], "startedAt": action["startedAt"]}
            turn |= {"message": action["message"], "responseParts": []}
            state |= {"activeTurn": turn, "status": 8}
            self.publish(channel, action, origin=origin)
            part = {"kind": "markdown", "id": "p1", "content": action["message"]["text"]}
            turn["responseParts"].append(part)
            self.publish(channel, {"type": "chat/responsePart", "turnId": turn["id"], "part": part})
            self.finish(state, "complete")
            done = {"type": "chat/turnComplete", "turnId": turn["id"], "duration": 0}
            self.publish(channel, done)
        else:
            self.finish(state, "cancelled")
            self.publish(channel, action, origin=origin)

    def finish(self, state, how):
        turn = state.pop("activeTurn")
        state["turns"].append(turn | {"state": how})
        state |= {"status": 1, "modifiedAt": turn["startedAt"]}


class Link:
    def __init__(self, hub):
        self.hub = hub
        self.outbox = asyncio.Queue()
        self.client = None
        self.channels = set()
        self.cursors = {}
        self.early = []
        self.resumed = self.closing = False
        self.requests = {
            "ping": lambda _params: {} if on("object-results") else None,
            "initialize": self.initialize,
            "reconnect": self.reconnect,
            "subscribe": self.subscribe,
            "listSessions": self.list_sessions,
            "createSession": self.create_session,
            "disposeSession": self.dispose_session,
            "fetchTurns": self.fetch_turns,
        }
        hub.links.append(self)

    def end(self, clean):
        self.hub.links.remove(self)
        if clean and on("clean-close-forgets"):
            self.hub.clients.discard(self.client)

    def send(self, **body):
        self.outbox.put_nowait(json.dumps({"jsonrpc": "2.0", **body}))

    def notify(self, method, params):
        self.send(method=method, params=params)

    def receive(self, frame):
        if self.closing:
            return
        try:
            message = json.loads(frame)
        except (ValueError, RecursionError):
            self.send(id=None, error={"code": -32700, "message": "Parse error"})
            return
        if not isinstance(message, dict):
            message = {}
        if "method" not in message and ("result" in message or "error" in message):
            return
        method, ident = message.get("method"), message.get("id")
        if not isinstance(method, str) or not isinstance(ident, str | int | float | None):
            ident = ident if isinstance(ident, str | int | float) else None
            self.send(id=ident, error={"code": -32600, "message": "Invalid request"})
            return
        params = message.get("params")
        params = params if isinstance(params, dict) else {}
        if "id" not in message:
            try:
                self.notification(method, params)
            except RpcError as error:
                if on("bad-notification-answered"):
                    self.send(id=None, error=error.body)
            return
        try:
            self.send(id=ident, result=self.request(method, params))
        except RpcError as error:
            self.send(id=ident or None if on("error-loses-falsy-id") else ident, error=error.body)
        if self.closing:
            self.outbox.put_nowait(None)
        while self.client is not None and self.early:
            self.notification("dispatchAction", self.early.pop(0))

    def request(self, method, params):
        if method not in self.requests:
            raise RpcError(-32601, "Method not found")
        free = ["ping", "initialize", "reconnect"]
        if on("early-fetch-turns"):
            free.append("fetchTurns")
        if self.client is None and method not in free:
            self.closing = on("hangs-up-early")
            raise RpcError(-32600, "Handshake first")
        if self.client is not None and method in ("initialize", "reconnect"):
            raise RpcError(-32600, "Already initialized")
        return self.requests[method](params)

    def notification(self, method, params):
        if self.client is None:
            if method == "dispatchAction" and on("early-actions-queued"):
                self.early.append(params)
        elif method == "unsubscribe":
            if on("unsubscribe-strict-meta") and set(params) != {"channel"}:
                return
            channel = need(params, "channel", str)
            self.channels.discard(channel)
            if channel == ROOT and on("root-unsubscribe-clears-all"):
                self.channels.clear()
        elif method == "dispatchAction":
            action = need(params, "action", dict)
            need(action, "type", str)
            origin = {"clientId": self.client, "clientSeq": need(params, "clientSeq", NUMBER)}
            if on("client-seq-int32"):
                origin["clientSeq"] = int(origin["clientSeq"]) & 0x7FFFFFFF
            self.hub.dispatch(self, need(params, "channel", str), action, origin)

    def initialize(self, params):
        offers, client = need(params, "protocolVersions", list), need(params, "clientId", str)
        wanted = need(params, "initialSubscriptions", list, [])
        usable = {}
        for offer in offers:
            if match := VERSION.fullmatch(offer):
                version = tuple(map(int, match.groups()))
                if version[:2] == (0, 9) or version[0] == 1:
                    usable[version] = offer
            elif on("malformed-offer-stops-scan"):
                break
        if not usable:
            self.closing = True
            data = {"supportedVersions": ["^1.0.0", "^0.9.0"]}
            raise RpcError(-32005, "Unsupported version", data=data)
        self.client = client
        self.hub.clients.add(client)
        alive = [channel for channel in dict.fromkeys(wanted) if channel in self.hub.states]
        self.channels = set(wanted if on("unknown-initial-kept") else alive)
        return {
            "protocolVersion": usable[max(usable)],
            "serverSeq": self.hub.seq,
            "snapshots": [self.hub.snapshot(channel) for channel in alive],
        }

    def reconnect(self, params):
        hub, client = self.hub, need(params, "clientId", str)
        seen = need(params, "lastSeenServerSeq", NUMBER)
        listed = need(params, "subscriptions", list)
        if client not in hub.clients:
            raise RpcError(-32008, "Unknown client")
        if on("reconnect-once"):
            hub.clients.remove(client)
        wanted = list(dict.fromkeys(listed))
        alive = [channel for channel in wanted if channel in hub.states]
        missing = [channel for channel in wanted if channel not in hub.states]
        self.client, self.channels, self.resumed = client, set(alive), True
        if on("reconnect-adopts-live-subscriptions"):
            for link in hub.links:
                if link.client == client:
                    self.channels |= link.channels
        if on("missing-omits-chats"):
            missing = [channel for channel in missing if channel not in hub.owners]
        reborn = any(c in hub.retired and hub.born[c] > seen for c in alive)
        if on("replay-across-rebirth"):
            reborn = False
        lost = seen < hub.evicted and not on("replay-truncated")
        if lost or reborn or on("always-snapshots"):
            if on("fallback-not-subscribed"):
                self.channels.clear()
            return {"type": "snapshot", "snapshots": [hub.snapshot(c) for c in alive]}
        actions = [e for e in hub.log if e["serverSeq"] > seen and e["channel"] in alive]
        if on("replay-by-channel"):
            actions.sort(key=lambda envelope: alive.index(envelope["channel"]))
        if on("replay-repeats-listed-twice"):
            actions = [e for e in actions for channel in listed if channel == e["channel"]]
        if on("replay-drops-rejection"):
            actions = [{k: v for k, v in e.items() if k != "rejectionReason"} for e in actions]
        return {"type": "replay", "actions": actions, "missing": missing}

    def subscribe(self, params):
        channel = need(params, "channel", str)
        if channel not in self.hub.states:
            if on("failed-subscribe-kept"):
                self.channels.add(channel)
            raise RpcError(-32001, "No such channel")
        self.channels.add(channel)
        return {"snapshot": self.hub.snapshot(channel)}

    def list_sessions(self, params):
        hub = self.hub
        uris = list(reversed(hub.summaries))
        if on("empty-unpaged"):
            return {"items": [hub.summaries[uri] for uri in uris]}
        limit = max(1, int(need(params, "limit", NUMBER, 50)))
        if (cursor := need(params, "cursor", str, None)) is not None:
            if cursor not in self.cursors:
                raise RpcError(-32602, "Unknown cursor")
            uris = [uri for uri in uris if hub.ranks[uri] < self.cursors[cursor]]
        result = {"items": [hub.summaries[uri] for uri in uris[:limit]]}
        if len(uris) > limit:
            result["nextCursor"] = uuid.uuid4().hex
            self.cursors[result["nextCursor"]] = hub.ranks[uris[limit - 1]]
        return result

    def create_session(self, params):
        uri = need(params, "channel", str)
        if uri in self.hub.states:
            raise RpcError(-32003, "Session exists")
        if need(params, "provider", str, "echo") != "echo":
            raise RpcError(-32002, "No such provider")
        if uri in self.hub.retired and on("hangs-up-early"):
            raise RpcError(-32003, "That URI was used")
        self.hub.create(uri)
        return {} if on("object-results") else None

    def dispose_session(self, params):
        uri = need(params, "channel", str)
        if uri not in self.hub.summaries:
            raise RpcError(-32001, "No such session")
        self.hub.dispose(uri)
        return {} if on("object-results") else None

    def fetch_turns(self, params):
        channel = need(params, "channel", str)
        if channel not in self.hub.states or channel not in self.hub.owners:
            raise RpcError(-32001, "No such chat")
        cursor = need(params, "cursor", str, "")
        if cursor and not (on("list-cursor-fetches-turns") and cursor in self.cursors):
            raise RpcError(-32602, "Unknown cursor")
        self.hub.publish(channel, {"type": "chat/turnsLoaded", "turns": []})
        return {}
