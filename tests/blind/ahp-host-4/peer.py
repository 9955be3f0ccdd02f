# ruff: noqa: C901
"""One connection's JSON-RPC, with no I/O of its own."""

import asyncio
import json
import math
import re
import secrets
import sys

from world import PROVIDER, ROOT

PAGE_SIZE = 20
VERSION = re.compile(r"(0|[1-9][0-9]{0,8})\.(0|[1-9][0-9]{0,8})\.(0|[1-9][0-9]{0,8})")
HANG_UP = object()


class RpcError(Exception):
    def __init__(self, code, message, data=None, *, fatal=False):
        super().__init__(message)
        self.body = {"code": code, "message": message} | ({"data": data} if data else {})
        self.fatal = fatal


def finite(text):
    if not math.isfinite(number := float(text)):
        raise ValueError("not finite")
    return number


def member(params, name, *types, default=...):
    if name not in params and default is not ...:
        return default
    if type(params.get(name)) not in types:
        raise RpcError(-32602, f"Bad {name}")
    return params[name]


def strings(params, name, default=...):
    items = member(params, name, list, default=default)
    if not all(isinstance(item, str) for item in items):
        raise RpcError(-32602, f"Bad {name}")
    return list(dict.fromkeys(items))


class Peer:
    def __init__(self, world):
        self.world, self.on = world, world.on
        self.outbox = asyncio.Queue()
        self.held = []
        self.client_id = None
        self.cursors = {}
        self.ended = False
        self.requests = {
            "initialize": self.initialize,
            "reconnect": self.reconnect,
            "subscribe": self.subscribe,
            "listSessions": self.list_sessions,
            "createSession": self.create_session,
            "disposeSession": self.dispose_session,
            "fetchTurns": self.fetch_turns,
        }
        self.notifications = {"unsubscribe": self.unsubscribe, "dispatchAction": self.dispatch}
        world.peers.add(self)

    def post(self, item):
        if not self.on("batched-delivery"):
            self.outbox.put_nowait(item)
            return
        if not self.held:
            self.world.clock.call_later(15, self.flush)
        self.held.append(item)

    def flush(self):
        for item in self.held:
            self.outbox.put_nowait(item)
        self.held.clear()

    def notify(self, method, params):
        self.post({"jsonrpc": "2.0", "method": method, "params": params})

    def reply(self, ident, **body):
        self.post({"jsonrpc": "2.0", "id": ident, **body})

    def hang_up(self):
        self.post(HANG_UP)
        self.detach()

    def detach(self):
        self.ended = True
        self.world.peers.discard(self)
        self.leave_all()

    def closed(self):
        self.detach()
        if self.on("old-close-unsubscribes") and self.client_id in self.world.clients:
            self.world.clients[self.client_id].leave_all()

    def leave_all(self):
        for channel in self.world.channels.values():
            self.leave(channel)

    def join(self, channel, *, news=True):
        channel.watchers.add(self)
        if channel.uri == ROOT and news:
            self.world.news_readers.add(self)

    def leave(self, channel):
        channel.watchers.discard(self)
        if channel.uri == ROOT:
            self.world.news_readers.discard(self)

    def receive(self, text):
        if self.ended:
            return
        try:
            call = json.loads(text, parse_float=finite, parse_constant=finite)
        except (ValueError, RecursionError):
            self.reply(None, error={"code": -32700, "message": "Parse error"})
            return
        if not isinstance(call, dict):
            call = {}
        if "method" not in call and ("result" in call or "error" in call):
            return
        ident, method = call.get("id"), call.get("method")
        usable = ident is None or type(ident) in (str, int, float)
        if not usable or not isinstance(method, str) or call.get("jsonrpc") != "2.0":
            error = {"code": -32600, "message": "Invalid request"}
            self.reply(ident if usable else None, error=error)
            return
        try:
            if "id" in call:
                self.reply(ident, result=self.answer(method, call.get("params")))
            elif self.client_id is not None and method in self.notifications:
                self.notifications[method](self.checked(call.get("params")))
        except RpcError as error:
            if "id" in call or self.on("bad-notification-answered"):
                self.reply(ident, error=error.body)
            if error.fatal:
                self.hang_up()
        except Exception as error:
            print(f"a handler failed: {type(error).__name__}", file=sys.stderr)
            if "id" in call and not self.on("crash-swallows-reply"):
                self.reply(ident, error={"code": -32603, "message": "Internal error"})

    def checked(self, params):
        if not isinstance(params, dict) or "channel" not in params:
            raise RpcError(-32602, "Params need a channel")
        if not self.on("crash-swallows-reply"):
            member(params, "channel", str)
        return params

    def answer(self, method, params):
        if method == "ping":
            return None
        if method not in self.requests:
            raise RpcError(-32601, "Method not found")
        greeting = method in ("initialize", "reconnect")
        if greeting and self.client_id is not None:
            raise RpcError(-32600, "Already initialized")
        if not greeting and self.client_id is None:
            raise RpcError(-32600, "Initialize first", fatal=self.on("hangs-up-on-strangers"))
        return self.requests[method](self.checked(params))

    def choose(self, offers):
        prefixes = ("0.9", "1") if self.on("version-by-prefix") else ("0.9.", "1.")
        usable = [each for each in offers if VERSION.fullmatch(each) and each.startswith(prefixes)]
        if not usable:
            data = {"supportedVersions": ["^1.0.0", "^0.9.0"]}
            raise RpcError(-32005, "Unsupported protocol version", data, fatal=True)
        return max(usable, key=lambda each: [int(number) for number in each.split(".")])

    def greet(self, client_id):
        self.client_id = client_id
        self.world.clients[client_id] = self

    def initialize(self, params):
        world, client_id = self.world, member(params, "clientId", str)
        version = self.choose(strings(params, "protocolVersions"))
        if self.on("half-initialize-counts"):
            self.greet(client_id)
        uris = strings(params, "initialSubscriptions", [])
        self.greet(client_id)
        channels = [world.channels[uri] for uri in uris if uri in world.channels]
        for channel in channels:
            self.join(channel)
        snapshots = [world.snapshot(channel) for channel in channels]
        return {"protocolVersion": version, "serverSeq": world.seq, "snapshots": snapshots}

    def reconnect(self, params):
        world, client_id = self.world, member(params, "clientId", str)
        seen = member(params, "lastSeenServerSeq", int, float)
        uris = strings(params, "subscriptions")
        if client_id not in world.clients:
            raise RpcError(-32008, "Unknown client")
        if self.on("reconnect-evicts-old-socket") and not world.clients[client_id].ended:
            world.clients[client_id].hang_up()
        self.greet(client_id)
        live = {uri: world.channels[uri] for uri in uris if uri in world.channels}
        overflowed = seen < world.evicted and not self.on("overflow-unnoticed")
        reused = any(uri in world.retired and each.born > seen for uri, each in live.items())
        afresh = overflowed or reused or seen > world.seq or self.on("always-snapshots")
        if not (afresh and self.on("snapshot-path-not-subscribed")):
            for channel in live.values():
                self.join(channel, news=not self.on("no-news-after-reconnect"))
        if afresh:
            return {"type": "snapshot", "snapshots": [world.snapshot(c) for c in live.values()]}
        actions = [e for e in world.journal if e["serverSeq"] > seen and e["channel"] in live]
        if self.on("replay-grouped-by-channel"):
            actions.sort(key=lambda envelope: uris.index(envelope["channel"]))
        missing = [uri for uri in uris if uri not in live]
        if self.on("missing-omits-chats"):
            missing = [uri for uri in missing if not uri.startswith("ahp-chat:")]
        return {"type": "replay", "actions": actions, "missing": missing}

    def find(self, params, kind=None):
        channel = self.world.channels.get(params["channel"])
        if channel is None or kind not in (None, channel.kind):
            raise RpcError(-32001, "No such channel")
        return channel

    def subscribe(self, params):
        self.join(channel := self.find(params))
        return {"snapshot": self.world.snapshot(channel)}

    def unsubscribe(self, params):
        if self.on("meta-breaks-unsubscribe") and set(params) != {"channel"}:
            raise RpcError(-32602, "Unexpected member")
        channel = self.find(params)
        if self.on("unsubscribe-deferred"):
            asyncio.get_running_loop().call_soon(self.leave, channel)
        else:
            self.leave(channel)
        if channel.kind == "session" and self.on("session-unsubscribe-takes-chat"):
            self.leave(channel.relative)

    def dispatch(self, params):
        action = member(params, "action", dict)
        member(action, "type", str)
        origin = {"clientId": self.client_id, "clientSeq": member(params, "clientSeq", int, float)}
        if channel := self.world.channels.get(params["channel"]):
            self.world.dispatch(self, channel, action, origin)

    def list_sessions(self, params):
        sessions = [each for each in self.world.channels.values() if each.announced]
        sessions.sort(key=lambda each: -each.born)
        if self.on("no-paging"):
            return {"items": [self.world.summary(each) for each in sessions]}
        limit = max(1, int(member(params, "limit", int, float, default=PAGE_SIZE)))
        if (cursor := member(params, "cursor", str, default=None)) is not None:
            if cursor not in self.cursors:
                raise RpcError(-32602, "Unknown cursor")
            sessions = [each for each in sessions if each.born < self.cursors[cursor]]
        result = {"items": [self.world.summary(each) for each in sessions[:limit]]}
        if len(sessions) > limit and ("limit" in params or not self.on("default-page-no-cursor")):
            result["nextCursor"] = secrets.token_hex(6)
            self.cursors[result["nextCursor"]] = sessions[limit - 1].born
        return result

    def create_session(self, params):
        world, uri = self.world, params["channel"]
        if uri in world.channels or (self.on("retires-uris") and uri in world.retired):
            raise RpcError(-32003, "Session exists")
        if member(params, "provider", str, default=PROVIDER) != PROVIDER:
            raise RpcError(-32002, "Unknown provider")
        if not isinstance(uri, str) or ":" not in uri or uri.startswith("ahp-chat:"):
            raise RpcError(-32602, "Not a session's URI")
        session = world.create(uri)
        if not self.on("announce-at-first-turn"):
            world.announce(session)

    def dispose_session(self, params):
        self.world.dispose(self.find(params, "session"))

    def fetch_turns(self, params):
        chat = self.find(params, "chat")
        cursor = member(params, "cursor", str, default="")
        # Snapshots hold every turn, so no cursor is ever given.
        if cursor and not (self.on("numeric-history-cursor") and cursor.isdecimal()):
            raise RpcError(-32602, "Unknown cursor")
        self.world.publish(chat, {"type": "chat/turnsLoaded", "turns": []})
        return {}
