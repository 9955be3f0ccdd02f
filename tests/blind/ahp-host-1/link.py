"""One connection to a model-written AHP host: JSON-RPC and the methods."""

import asyncio
import json
import re
import secrets
from dataclasses import dataclass, field

from store import PROVIDER, objection

PAGE = 4
IO_SECONDS = 0.02
NUMBER = (int, float)
VERSION = re.compile(r"(0|[1-9][0-9]{0,8})\.(0|[1-9][0-9]{0,8})\.(0|[1-9][0-9]{0,8})")


class RpcError(Exception):
    def __init__(self, code, message, data=None, hang_up=False):
        super().__init__(message)
        self.body = {"code": code, "message": message} | ({"data": data} if data else {})
        self.hang_up = hang_up


@dataclass
class Client:
    link: "Link"
    client_seq: float | None = None
    subscriptions: list = field(default_factory=list)


def need(params, name, kind):
    value = params.get(name)
    if not isinstance(value, kind) or isinstance(value, bool):
        raise RpcError(-32602, f"Bad {name}")
    return value


def strings(params, name):
    values = need(params, name, list)
    if not all(isinstance(value, str) for value in values):
        raise RpcError(-32602, f"Bad {name}")
    return list(dict.fromkeys(values))


def no_constant(name):
    raise ValueError(name)


class Link:
    def __init__(self, store):
        self.store, self.switch = store, store.switch
        self.outbox = asyncio.Queue()
        self.client_id = None
        self.subscriptions = []
        self.cursors = {}
        self.resumed = self.closing = False
        self.requests = {
            "initialize": self.initialize,
            "reconnect": self.reconnect,
            "ping": lambda _params: None,
            "subscribe": self.subscribe,
            "listSessions": self.list_sessions,
            "createSession": self.create_session,
            "disposeSession": self.dispose_session,
            "fetchTurns": self.fetch_turns,
        }
        store.links.append(self)

    def send(self, **members):
        self.outbox.put_nowait(json.dumps({"jsonrpc": "2.0", **members}))

    def notify(self, method, params):
        self.send(method=method, params=params)

    def hang_up(self):
        self.closing = True
        self.subscriptions = []
        self.outbox.put_nowait(None)

    def ended(self):
        self.store.links.remove(self)
        client = self.store.clients.get(self.client_id)
        if client and self.switch == "old-close-unsubscribes-new":
            client.link.subscriptions = []

    async def receive(self, text):
        if self.closing:
            return
        try:
            message = json.loads(text, parse_constant=no_constant)
        except (ValueError, RecursionError):
            self.send(id=None, error={"code": -32700, "message": "Parse error"})
            return
        if not isinstance(message, dict):
            message = {}
        if "method" not in message and ("result" in message or "error" in message):
            return
        id_, method, params = message.get("id"), message.get("method"), message.get("params", {})
        good_id = id_ is None or type(id_) in (str, int, float)
        if not good_id or message.get("jsonrpc") != "2.0" or not isinstance(method, str):
            error = {"code": -32600, "message": "Invalid request"}
            self.send(id=id_ if good_id else None, error=error)
        elif "id" not in message or (self.switch == "falsy-id-is-notification" and not id_):
            self.notification(method, params)
        else:
            await self.request(id_, method, params)

    async def request(self, id_, method, params):
        try:
            early = ["initialize", "reconnect", "ping"]
            if self.switch == "dispose-before-handshake":
                early.append("disposeSession")
            if self.client_id is None and method not in early:
                raise RpcError(-32600, "Not initialized", hang_up=self.switch == "hangs-up-early")
            if method not in self.requests:
                raise RpcError(-32601, "Method not found")
            if not isinstance(params, dict):
                raise RpcError(-32602, "Bad params")
            if method != "ping":
                need(params, "channel", str)
            result = self.requests[method](params)
            if asyncio.iscoroutine(result):
                result = await result
        except RpcError as error:
            if not (error.hang_up and error.body["code"] == -32600):
                self.send(id=id_, error=error.body)
            if self.switch == "dispose-error-then-result" and method == "disposeSession":
                self.send(id=id_, result=None)
            if error.hang_up:
                self.hang_up()
            return
        if method == "listSessions" and self.switch == "one-slow-page":
            asyncio.get_running_loop().call_later(
                IO_SECONDS, lambda: self.send(id=id_, result=self.list_sessions(params))
            )
        else:
            self.send(id=id_, result=result)

    def notification(self, method, params):
        try:
            if self.client_id is None or not isinstance(params, dict):
                return
            if method == "unsubscribe":
                self.unsubscribe(need(params, "channel", str))
            elif method == "dispatchAction":
                self.dispatch(params)
        except RpcError as error:
            if self.switch == "bad-notification-answered":
                self.send(id=None, error=error.body)

    def rank(self, offer):
        if not (match := VERSION.fullmatch(offer)):
            return None
        version = tuple(map(int, match.groups()))
        if self.switch == "only-0-9":
            return version if version == (0, 9, 0) else None
        if self.switch == "any-0-x-accepted" and version[0] == 0:
            return version
        return version if version[0] == 1 or version[:2] == (0, 9) else None

    def adopt(self, client_id):
        self.client_id = client_id
        client = self.store.clients.setdefault(client_id, Client(self))
        client.link, client.subscriptions = self, self.subscriptions

    def initialize(self, params):
        if self.client_id is not None:
            raise RpcError(-32600, "Already initialized")
        offers, client_id = strings(params, "protocolVersions"), need(params, "clientId", str)
        wanted = strings(params, "initialSubscriptions") if "initialSubscriptions" in params else []
        if not (usable := [offer for offer in offers if self.rank(offer)]):
            supported = ["0.9.0"] if self.switch == "only-0-9" else ["^1.0.0", "^0.9.0"]
            raise RpcError(-32005, "Unsupported version", {"supportedVersions": supported}, True)
        version = max(usable, key=self.rank)
        if self.switch == "answers-own-version":
            version = "1.0.0" if version.startswith("1.") else "0.9.0"
        self.adopt(client_id)
        snapshots = []
        for uri in wanted:
            if uri in self.store.channels:
                self.join(uri)
                snapshots.append(self.store.snapshot(uri))
            elif self.switch == "initial-stops-at-unknown":
                break
        return {"protocolVersion": version, "serverSeq": self.store.seq, "snapshots": snapshots}

    def reconnect(self, params):
        store = self.store
        if self.client_id is not None:
            raise RpcError(-32600, "Already initialized")
        client_id, wanted = need(params, "clientId", str), strings(params, "subscriptions")
        seen = need(params, "lastSeenServerSeq", NUMBER)
        if self.switch == "reconnect-refuses-meta" and params.get("_meta"):
            raise RpcError(-32602, "Unexpected member in _meta")
        if (client := store.clients.get(client_id)) is None:
            if self.switch == "failed-reconnect-greets":
                self.client_id = client_id
            raise RpcError(-32008, "Unknown client")
        if self.switch == "evicts-old-connection":
            client.link.hang_up()
        alive = [uri for uri in wanted if uri in store.channels]
        missing = [uri for uri in wanted if uri not in store.channels]
        if self.switch == "missing-omits-chats":
            missing = [uri for uri in missing if uri in store.disposed]
        kept = client.subscriptions if self.switch == "empty-list-keeps-old" and not wanted else []
        self.subscriptions = [uri for uri in alive + kept if uri in store.channels]
        self.resumed = True
        self.adopt(client_id)
        lost = seen < store.forgotten and self.switch != "replay-past-journal"
        reborn = any(store.channels[uri].born > seen for uri in alive)
        if lost or reborn or seen > store.seq or self.switch == "snapshots-only":
            if self.switch == "snapshot-fallback-unsubscribed":
                self.subscriptions.clear()
            return {"type": "snapshot", "snapshots": [store.snapshot(uri) for uri in alive]}
        actions = [e for e in store.journal if e["serverSeq"] > seen and e["channel"] in alive]
        if self.switch == "replay-by-channel":
            actions.sort(key=lambda e: alive.index(e["channel"]))
        elif self.switch == "replay-skips-own":
            actions = [e for e in actions if e.get("origin", {}).get("clientId") != client_id]
        elif self.switch == "replay-loses-rejection":
            actions = [{k: v for k, v in e.items() if k != "rejectionReason"} for e in actions]
        return {"type": "replay", "actions": actions, "missing": missing}

    def join(self, uri):
        again = self.resumed and self.switch == "double-after-reconnect"
        if again or uri not in self.subscriptions:
            self.subscriptions.append(uri)

    async def subscribe(self, params):
        uri = params["channel"]
        if uri not in self.store.channels:
            if self.switch == "failed-subscribe-sticks":
                self.join(uri)
            raise RpcError(-32001, "No such channel")
        snapshot = self.store.snapshot(uri)
        if self.switch == "subscribe-gap":
            await asyncio.sleep(IO_SECONDS)
        self.join(uri)
        return {"snapshot": snapshot}

    def unsubscribe(self, uri):
        if self.switch == "unsubscribe-takes-chats":
            channels = self.store.channels.values()
            chats = {c.uri for c in channels if c.parent and c.parent.uri == uri}
            self.subscriptions[:] = [u for u in self.subscriptions if u not in chats]
        self.subscriptions[:] = [u for u in self.subscriptions if u != uri]

    def list_sessions(self, params):
        store = self.store
        sessions = [s for s in reversed(store.sessions()) if s.listed]
        if self.switch == "one-slow-page":
            return {"items": [store.summary(s) for s in sessions]}
        limit = max(1, int(min(PAGE, need(params, "limit", NUMBER)))) if "limit" in params else PAGE
        offset = 0
        if "cursor" in params:
            if (cursor := need(params, "cursor", str)) not in self.cursors:
                raise RpcError(-32602, "Unknown cursor")
            last, offset = self.cursors[cursor]
            if self.switch == "offset-cursor":
                sessions = sessions[offset:]
            elif self.switch == "timestamp-cursor":
                sessions = [s for s in sessions if s.created < last.created]
            else:
                sessions = [s for s in sessions if s.ordinal < last.ordinal]
        result = {"items": [store.summary(s) for s in sessions[:limit]]}
        if len(sessions) > limit:
            result["nextCursor"] = cursor = secrets.token_urlsafe(9)
            self.cursors[cursor] = sessions[limit - 1], offset + limit
        return result

    def create_session(self, params):
        store, uri = self.store, params["channel"]
        if uri in store.channels:
            raise RpcError(-32003, "The session exists")
        if params.get("provider", PROVIDER) != PROVIDER:
            raise RpcError(-32002, "No such provider")
        session = store.create(uri)
        if self.switch == "ready-later":
            asyncio.get_running_loop().call_later(IO_SECONDS, store.make_ready, session)
        else:
            store.make_ready(session)
        if self.switch != "announces-at-first-turn":
            store.announce(session)

    def find(self, params, kind):
        channel = self.store.channels.get(params["channel"])
        if channel is None or channel.kind != kind:
            raise RpcError(-32001, f"No such {kind}")
        return channel

    def dispose_session(self, params):
        self.store.dispose(self.find(params, "session"))

    def fetch_turns(self, params):
        chat = self.find(params, "chat")
        # A snapshot holds every turn, so no cursor for history is ever given.
        if "cursor" in params and (params["cursor"] or self.switch != "empty-history-cursor"):
            raise RpcError(-32602, "Unknown cursor")
        self.store.publish(chat, {"type": "chat/turnsLoaded", "turns": []})
        return {}

    def dispatch(self, params):
        store = self.store
        channel = store.channels.get(need(params, "channel", str))
        client_seq, action = need(params, "clientSeq", NUMBER), need(params, "action", dict)
        kind = need(action, "type", str)
        if channel is None:
            return
        if self.switch == "client-seq-survives-initialize":
            client = store.clients[self.client_id]
            if client.client_seq is not None and client_seq <= client.client_seq:
                return
            client.client_seq = client_seq
        reason = objection(channel, action)
        if not reason and kind == "session/titleChanged":
            if self.switch == "same-title-no-echo" and action["title"] == channel.state["title"]:
                return
            if self.switch == "echo-drops-meta":
                action = {"type": kind, "title": action["title"]}
        if self.switch == "sparse-and-chatty":
            store.count_sessions()
        origin = {"clientId": self.client_id, "clientSeq": client_seq}
        store.publish(channel, action, origin, reason, self)
        if not reason:
            store.after(channel, action)
