# ruff: noqa: C901
"""One client's connection: JSON-RPC, the handshake and the commands."""

import json
import re

from broker import PROVIDER, is_number

PAGE = 50
VERSION = re.compile(r"(0|[1-9][0-9]{0,8})\.(0|[1-9][0-9]{0,8})\.(0|[1-9][0-9]{0,8})")
HANDSHAKES = ("initialize", "reconnect")


class RpcError(Exception):
    def __init__(self, code, message, **extra):
        super().__init__(message)
        self.body = {"code": code, "message": message, **extra}


def need(params, name, kind):
    if not isinstance(params.get(name), kind):
        raise RpcError(-32602, f"Bad or missing {name}")
    return params[name]


def strings(value):
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        raise RpcError(-32602, "Expected a list of strings")
    return list(dict.fromkeys(value))


def no_constant(name):
    raise ValueError(name)


class Link:
    def __init__(self, broker, write):
        self.broker, self.write, self.on = broker, write, broker.on
        self.client = None
        self.resumed = self.gone = self.closing = False
        self.cursors = {}
        self.restored = set()
        self.requests = {
            "ping": lambda _params: None,
            "initialize": self.initialize,
            "reconnect": self.reconnect,
            "subscribe": self.subscribe,
            "listSessions": self.list_sessions,
            "createSession": self.create_session,
            "disposeSession": self.dispose_session,
            "fetchTurns": self.fetch_turns,
        }
        self.notifications = {"unsubscribe": self.unsubscribe, "dispatchAction": self.dispatch}
        broker.links.append(self)

    def send(self, **message):
        escape = not self.on("lone-surrogate-dropped")
        self.write(json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=escape))

    def notify(self, method, params):
        self.send(method=method, params=params)

    def ended(self):
        self.broker.links.remove(self)
        succeeded = any(link.client == self.client for link in self.broker.links)
        if succeeded and self.on("old-close-forgets-client"):
            self.broker.clients.discard(self.client)
        self.gone = True
        for topic in self.broker.topics.values():
            if topic.kind == "root" or not self.on("pruning-skips-next-listener"):
                self.leave(topic)

    def receive(self, frame):
        if self.closing:
            return
        try:
            message = json.loads(frame, parse_constant=no_constant)
        except (ValueError, RecursionError):
            self.send(id=None, error={"code": -32700, "message": "Parse error"})
            return
        message = message if isinstance(message, dict) else {}
        method, ident = message.get("method"), message.get("id")
        if "method" not in message and ("result" in message or "error" in message):
            return
        good_id = ident is None or isinstance(ident, str) or is_number(ident)
        if not isinstance(method, str) or message.get("jsonrpc") != "2.0" or not good_id:
            error = {"code": -32600, "message": "Invalid request"}
            self.send(id=ident if good_id else None, error=error)
        elif "id" in message:
            try:
                self.send(id=ident, result=self.call(method, message))
            except RpcError as error:
                self.send(id=ident, error=error.body)
            if self.closing:
                self.write(None)
        elif self.client is not None and method in self.notifications:
            try:
                self.notifications[method](need(message, "params", dict))
            except RpcError as error:
                if self.on("bad-dispatch-answered") and method == "dispatchAction":
                    self.send(id=None, error=error.body)
        elif method in self.requests and self.on("request-method-always-answered"):
            try:
                self.send(id=None, result=self.call(method, message))
            except RpcError as error:
                self.send(id=None, error=error.body)

    def call(self, method, message):
        if method not in self.requests:
            raise RpcError(-32601, "Method not found")
        if method == "ping":
            return None
        if method in HANDSHAKES and self.client is not None:
            raise RpcError(-32600, "Already initialized")
        exempt = method == "fetchTurns" and self.on("fetch-turns-unguarded")
        if method not in HANDSHAKES and self.client is None and not exempt:
            self.closing = self.on("hangs-up-on-strangers")
            raise RpcError(-32600, "Initialize first")
        params = need(message, "params", dict)
        need(params, "channel", str)
        if method == "disposeSession" and self.on("dispose-refuses-meta") and len(params) > 1:
            raise RpcError(-32602, "Unexpected params")
        return self.requests[method](params)

    def join(self, topic):
        if self not in topic.listeners:
            topic.listeners.append(self)

    def leave(self, topic):
        self.restored.discard(topic)
        while self in topic.listeners:
            topic.listeners.remove(self)

    def known(self, uris):
        return [self.broker.topics[uri] for uri in uris if uri in self.broker.topics]

    def initialize(self, params):
        client, old = need(params, "clientId", str), self.on("speaks-only-0-9")
        usable = {}
        for offer in strings(params.get("protocolVersions")):
            if match := VERSION.fullmatch(offer):
                number = tuple(map(int, match.groups()))
                if offer == "0.9.0" if old else number[0] == 1 or number[:2] == (0, 9):
                    usable[number] = offer
        if not usable:
            self.closing = True
            data = {"supportedVersions": ["0.9.0"] if old else ["^1.0.0", "^0.9.0"]}
            raise RpcError(-32005, "Unsupported protocol version", data=data)
        version = usable[max(usable)]
        if self.on("answers-own-patch"):
            version = version.rpartition(".")[0] + ".0"
        if self.on("failed-initialize-admits"):
            self.client = client
        topics = self.known(strings(params.get("initialSubscriptions", [])))
        self.client = client
        self.broker.clients.add(client)
        for topic in topics:
            self.join(topic)
        snapshots = [self.broker.snapshot(topic) for topic in topics]
        return {"protocolVersion": version, "serverSeq": self.broker.seq, "snapshots": snapshots}

    def reconnect(self, params):
        broker, client = self.broker, need(params, "clientId", str)
        seen = need(params, "lastSeenServerSeq", int | float)
        uris = strings(params.get("subscriptions"))
        if client not in broker.clients:
            raise RpcError(-32008, "Unknown client")
        self.client, self.resumed = client, True
        topics = self.known(uris)
        self.restored = set(topics)
        floor = 0 if self.on("replay-ignores-eviction") else broker.evicted
        whole = floor <= seen <= broker.seq and all(topic.reborn <= seen for topic in topics)
        if whole or not self.on("snapshot-fallback-unsubscribed"):
            for topic in topics:
                self.join(topic)
        if not whole or self.on("never-replays"):
            return {"type": "snapshot", "snapshots": [broker.snapshot(each) for each in topics]}
        live = [topic.uri for topic in topics]
        actions = [e for e in broker.journal if e["serverSeq"] > seen and e["channel"] in live]
        if self.on("replay-grouped-by-channel"):
            actions.sort(key=lambda envelope: live.index(envelope["channel"]))
        missing = [uri for uri in uris if uri not in live]
        if self.on("missing-omits-chats"):
            missing = [uri for uri in missing if not uri.startswith("ahp-chat:")]
        return {"type": "replay", "actions": actions, "missing": missing}

    def find(self, params, kind=None):
        topic = self.broker.topics.get(params["channel"])
        if topic is None or kind not in (None, topic.kind):
            raise RpcError(-32001, "No such channel")
        return topic

    def subscribe(self, params):
        topic = self.find(params)
        self.join(topic)
        if topic in self.restored and self.on("second-subscribe-after-reconnect-doubles"):
            self.restored.discard(topic)
            topic.listeners.append(self)
        return {"snapshot": self.broker.snapshot(topic)}

    def unsubscribe(self, params):
        for topic in self.known([need(params, "channel", str)]):
            self.leave(topic)

    def list_sessions(self, params):
        limit = params.get("limit", PAGE)
        if not is_number(limit) or limit < 1:
            raise RpcError(-32602, "Bad limit")
        limit, rows = int(min(limit, PAGE)), self.broker.sessions()[::-1]
        if self.on("one-page"):
            return {"items": [row.summary for row in rows]}
        if "cursor" in params:
            if need(params, "cursor", str) not in self.cursors:
                raise RpcError(-32602, "Unknown cursor")
            rows = [row for row in rows if row.rank < self.cursors[params["cursor"]]]
        result = {"items": [row.summary for row in rows[:limit]]}
        if len(rows) > limit:
            rank = rows[limit - 1].rank
            result["nextCursor"] = "next" if self.on("one-cursor-slot") else f"before-{rank}"
            self.cursors[result["nextCursor"]] = rank
        return result

    def create_session(self, params):
        uri, broker = params["channel"], self.broker
        if uri in broker.topics or (uri in broker.retired and self.on("no-uri-reuse")):
            raise RpcError(-32003, "That URI is taken")
        if params.get("provider", PROVIDER) != PROVIDER:
            raise RpcError(-32002, "No such provider")
        if not uri or uri.startswith("ahp-chat:"):
            raise RpcError(-32602, "Not a session's URI")
        broker.create(uri)

    def dispose_session(self, params):
        self.broker.dispose(self.find(params, "session"))

    def fetch_turns(self, params):
        chat = self.find(params, "chat")
        # Snapshots hold every turn, so no cursor is ever given.
        if (cursor := params.get("cursor", "")) != "":
            ids = [turn["id"] for turn in chat.state["turns"]]
            if not (self.on("turn-id-taken-as-cursor") and cursor in ids):
                raise RpcError(-32602, "Unknown cursor")
        self.broker.commit(chat, {"type": "chat/turnsLoaded", "turns": []})
        return {}

    def dispatch(self, params):
        action, number = need(params, "action", dict), need(params, "clientSeq", int | float)
        need(action, "type", str)
        for topic in self.known([need(params, "channel", str)]):
            origin = {"clientId": self.client, "clientSeq": number}
            if self.on("client-seq-32-bit"):
                origin["clientSeq"] = int(number) & 0x7FFFFFFF
            self.broker.dispatch(self, topic, action, origin)
