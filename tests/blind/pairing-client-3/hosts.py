"""The registry, and one AHP connection for each host."""

import asyncio
import hashlib
import itertools
import json
import os
import uuid
from pathlib import Path
from urllib.parse import quote

from base import on
from net import OUTAGE, Socket

ROOT = "ahp-root://"
HIDDEN = object()


class Failure(Exception):
    pass


def visible(value):
    """The value without reasoning, `_meta` and encrypted fields."""
    if isinstance(value, list):
        return [each for each in map(visible, value) if each is not HIDDEN]
    if not isinstance(value, dict):
        return value
    if value.get("kind") == "reasoning":
        return HIDDEN
    kept = (
        (name, visible(each))
        for name, each in value.items()
        if name != "_meta" and not name.lower().startswith("encrypted")
    )
    return {name: each for name, each in kept if each is not HIDDEN}


def references(value):
    if isinstance(value, dict):
        if isinstance(value.get("uri"), str):
            yield value["uri"]
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from references(each)


def read_json(path):
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def identity(record):
    """The name of a valid record of a living host, or None."""
    match record:
        case {
            "schemaVersion": 2,
            "type": "editor" | "standalone" as kind,
            "pid": int(pid),
            "instanceId": str(instance),
            "protocolVersion": str(),
            "connectionToken": str(),
            "endpoint": {"type": "socket", "path": str()}
            | {"type": "tcp", "host": str(), "port": int()},
        } if pid > 0:
            try:
                if os.name == "posix":
                    os.kill(pid, 0)
            except (ProcessLookupError, OverflowError):
                return None
            except OSError:
                pass
            return hashlib.sha256(f"{kind}\0{pid}\0{instance}".encode()).hexdigest()
    return None


def registry(folder):
    base = Path(folder, "agent-host", "local-endpoint")
    legacy = read_json(base / "metadata.json")
    found = {identity(each): each for each in legacy} if isinstance(legacy, list) else {}
    for path in sorted(base.glob("entries/*.json")):
        if not path.is_symlink() and identity(record := read_json(path)) == path.stem:
            found[path.stem] = record
    return {name[:16]: record for name, record in found.items() if name}


class Channel:
    """What the bridge must know of one session or chat."""

    def __init__(self):
        self.taps, self.users = {}, 0
        self.load({"state": {}, "fromSeq": -1})

    def load(self, snapshot):
        state, self.seq = snapshot["state"], snapshot["fromSeq"]
        self.chats = {chat["resource"] for chat in state.get("chats", [])}
        self.default = state.get("defaultChat")
        schema = (state.get("config") or {}).get("schema", {})
        self.modes = schema.get("properties", {}).get("autoApprove", {}).get("enum", [])
        self.uris = set(references(visible(state)))
        turn = state.get("activeTurn") or {}
        self.turn, self.open, self.thoughts = turn.get("id"), set(), set()
        for part in turn.get("responseParts", []):
            self.add(part)

    def add(self, part):
        match part:
            case {"kind": "reasoning", "id": name}:
                self.thoughts.add(name)
            case {"kind": "toolCall", "toolCall": {"status": "pending-confirmation"} as call}:
                self.open.add(("call", call["toolCallId"]))
            case {"kind": "inputRequest", "request": {"id": name}}:
                if "response" not in part or on("snapshot-reopens-question"):
                    self.open.add(("question", name))

    def apply(self, envelope):
        """Take in an accepted action, and give what the owner may see of it."""
        if envelope["serverSeq"] <= self.seq:
            return None
        self.seq, action = envelope["serverSeq"], envelope["action"]
        kind = action["type"]
        if kind == "chat/turnStarted":
            self.turn, self.open, self.thoughts = action["turnId"], set(), set()
        current = action.get("turnId", self.turn) == self.turn
        if current:
            self.reduce(kind, action)
        if kind == "chat/reasoning" or action.get("partId") in self.thoughts:
            return None
        shown = visible(action)
        if kind == "chat/responsePart" and "part" not in shown:
            return None
        if current:
            self.uris.update(references(action if on("update-uris-unfiltered") else shown))
        return shown

    def reduce(self, kind, action):
        match kind:
            case "session/chatAdded":
                self.chats.add(action["summary"]["resource"])
            case "session/chatRemoved":
                self.chats.discard(action["chat"])
            case "session/defaultChatChanged":
                self.default = action.get("defaultChat")
            case "chat/responsePart":
                self.add(action["part"])
            case "chat/toolCallReady" if not action.get("confirmed"):
                self.open.add(("call", action["toolCallId"]))
            case "chat/toolCallReady" if on("auto-confirmed-stays-open"):
                pass
            case "chat/toolCallReady" | "chat/toolCallConfirmed" | "chat/toolCallComplete":
                self.open.discard(("call", action["toolCallId"]))
            case "chat/inputRequested":
                self.open.add(("question", action["request"]["id"]))
            case "chat/inputCompleted":
                self.open.discard(("question", action["requestId"]))
            case "chat/turnComplete" | "chat/turnCancelled" | "chat/error":
                self.turn, self.open = None, set()


class Host:
    def __init__(self, scope, name, listener):
        self.scope, self.name, self.listener = scope, name, listener
        self.client, self.numbers = str(uuid.uuid4()), itertools.count(1)
        self.link, self.ready, self.agents, self.modes = None, False, [], []
        self.calls, self.echoes, self.channels, self.sessions, self.drafts = {}, {}, {}, {}, {}
        self.answered, self.notices, self.outbox = set(), [], {}
        self.refreshing = None

    def refresh(self, record):
        if not self.refreshing or self.refreshing.done():
            self.refreshing = self.scope.spawn(self.sync(record))
        return self.refreshing

    async def sync(self, record):
        try:
            if not self.link:
                await self.dial(record)
            await self.list()
        except (*OUTAGE, Failure, KeyError, TypeError, ValueError):
            if self.link and not self.ready:
                self.link.drop()

    async def dial(self, record):
        end = record["endpoint"]
        path = end["path"] if end["type"] == "socket" else None
        host = "localhost" if path else end["host"]
        where = host if path else f"{f'[{host}]' if ':' in host else host}:{end['port']}"
        url = f"ws://{where}/?tkn={quote(record['connectionToken'], safe='')}"
        self.link = await self.scope.within(10, Socket.open(self.scope, url, path=path))
        self.scope.spawn(self.listen(self.link))
        result = await self.call(
            "initialize",
            protocolVersions=["0.9.0"],
            clientId=self.client,
            initialSubscriptions=[ROOT],
        )
        if result["protocolVersion"] != "0.9.0":
            raise Failure("unsupported version")
        for snapshot in result["snapshots"]:
            self.agents = snapshot["state"].get("agents", [])
        self.ready = True
        if on("outbox-flushed-on-redial"):
            for params in self.outbox.values():
                self.notify("dispatchAction", **params)
        self.outbox.clear()

    async def listen(self, link):
        await link.pump(self.receive)
        self.link, self.ready = None, False
        for waiter in self.calls.values():
            settle(waiter, {"error": {"message": "the host is gone"}})
        for waiter in self.echoes.values():
            settle(waiter, {} if on("loss-settles-echo") else None)
        for session in [*self.sessions, *self.drafts]:
            self.remove(session)
        self.channels.clear()
        self.answered.clear()

    def notify(self, method, **params):
        if not self.link:
            raise Failure("the host is gone")
        self.link.post({"jsonrpc": "2.0", "method": method, "params": params})

    async def call(self, method, channel=ROOT, **params):
        if not self.link:
            raise Failure("the host is gone")
        number = next(self.numbers)
        waiter = self.calls[number] = asyncio.get_running_loop().create_future()
        params["channel"] = channel
        self.link.post({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        try:
            reply = await self.scope.within(10, waiter)
        finally:
            del self.calls[number]
        if "error" in reply:
            raise Failure(reply["error"].get("message", "refused"))
        return reply.get("result")

    async def dispatch(self, channel, action):
        """The host's rejection of the action, or None if it was accepted."""
        number = next(self.numbers)
        params = {"channel": channel, "clientSeq": number, "action": action}
        self.notify("dispatchAction", **params)
        self.outbox[number] = params
        waiter = self.echoes[number] = asyncio.get_running_loop().create_future()
        try:
            echo = await self.scope.within(10, waiter)
        finally:
            del self.echoes[number]
        if echo is None:
            raise Failure("delivery is uncertain")
        self.outbox.pop(number, None)
        return echo.get("rejectionReason")

    async def list(self):
        found, cursor, self.notices = {}, {}, []
        for _ in range(100):
            if on("notices-reset-per-page"):
                self.notices = []
            page = await self.call("listSessions", **cursor)
            found |= {item["resource"]: item["title"] for item in page["items"]}
            if page.get("nextCursor") is None:
                break
            cursor = {"cursor": page["nextCursor"]}
        for notice in self.notices:
            follow(found, *notice)
        if not on("relist-keeps-restored"):
            for session in self.sessions.keys() - found.keys():
                self.remove(session)
        self.sessions = found

    def remove(self, session):
        self.sessions.pop(session, None)
        self.drafts.pop(session, None)
        self.listener.unlisted(self, session)

    def lists(self, session):
        return session in self.sessions or session in self.drafts

    def receive(self, message):
        try:
            method, params = message.get("method"), message.get("params", {})
            if method is None:
                settle(self.calls.get(message["id"]), message)
            elif "id" in message:
                error = {"code": -32601, "message": "Method not found"}
                self.link.post({"jsonrpc": "2.0", "id": message["id"], "error": error})
            elif method == "action":
                self.action(params)
            elif method.startswith("root/"):
                if method == "root/sessionRemoved" and (
                    params["session"] in self.sessions or not on("draft-removal-ignored")
                ):
                    self.remove(params["session"])
                follow(self.sessions, method, params)
                self.notices.append((method, params))
        except (KeyError, TypeError, AttributeError):
            pass  # A malformed message drops only itself.

    def action(self, envelope):
        origin = envelope.get("origin") or {}
        rejected = envelope.get("rejectionReason") is not None
        if origin.get("clientId") == self.client:
            settle(self.echoes.get(origin.get("clientSeq")), envelope)
        if rejected and not on("rejected-action-applied"):
            return
        if envelope["action"]["type"] == "root/agentsChanged":
            self.agents = envelope["action"]["agents"]
        if channel := self.channels.get(envelope["channel"]):
            for tap in channel.taps.values():
                tap.append(envelope)
            self.listener.changed(self, envelope["channel"], channel.apply(envelope))

    async def subscribe(self, uri, channel):
        """The visible snapshot, and the visible actions that have followed it."""
        tap = channel.taps[key := object()] = []
        try:
            snapshot = (await self.call("subscribe", uri))["snapshot"]
        finally:
            del channel.taps[key]
        channel.load(snapshot)
        return visible(snapshot["state"]), [shown for shown in map(channel.apply, tap) if shown]

    def hold(self, uri):
        channel = self.channels.setdefault(uri, Channel())
        channel.users += 1
        return channel

    def release(self, uri, channel):
        channel.users -= 1
        if not channel.users and self.link and self.channels.get(uri) is channel:
            del self.channels[uri]
            self.notify("unsubscribe", channel=uri)


def settle(waiter, value):
    if waiter and not waiter.done():
        waiter.set_result(value)


def follow(sessions, method, params):
    if method == "root/sessionAdded":
        sessions[params["summary"]["resource"]] = params["summary"]["title"]
    elif method == "root/sessionRemoved":
        sessions.pop(params["session"], None)
    elif method == "root/sessionSummaryChanged" and params["session"] in sessions:
        sessions[params["session"]] = params["changes"].get("title", sessions[params["session"]])
