"""The registry, and one connection to an agent host."""

import asyncio
import contextlib
import hashlib
import json
import os
import uuid
from collections import Counter
from pathlib import Path
from urllib.parse import quote

from base import Failed, Socket, on
from privacy import objects, reasoning, references, visible

ROOT = "ahp-root://"
TURN_ENDS = ("chat/turnComplete", "chat/turnCancelled", "chat/error")


def identity(entry):
    """The name of a usable record, or None."""
    try:
        if entry["schemaVersion"] != 2 or entry["type"] not in ("editor", "standalone"):
            return None
        if type(entry["pid"]) is not int or entry["pid"] < 1:
            return None
        if not isinstance(entry["connectionToken"], str) or "type" not in entry["endpoint"]:
            return None
        with contextlib.suppress(PermissionError):
            os.kill(entry["pid"], 0)
        key = "\0".join([entry["type"], str(entry["pid"]), entry["instanceId"]])
    except (KeyError, TypeError, OSError, OverflowError):
        return None
    return hashlib.sha256(key.encode()).hexdigest()


def registry(folder):
    def load(path):
        with contextlib.suppress(OSError, ValueError):
            return json.loads(path.read_bytes())
        return None

    base = Path(folder, "agent-host", "local-endpoint")
    legacy = load(base / "metadata.json")
    found = {identity(each): each for each in legacy} if isinstance(legacy, list) else {}
    for path in sorted(base.glob("entries/*.json")):
        if not path.is_symlink() and identity(entry := load(path)) == path.stem:
            found[path.stem] = entry
    return {name[:16]: entry for name, entry in found.items() if name}


class Session:
    def __init__(self, state):
        self.chats = [chat["resource"] for chat in state.get("chats", [])]
        self.default = state.get("defaultChat")
        schema = (state.get("config") or {}).get("schema", {})
        self.modes = schema.get("properties", {}).get("autoApprove", {}).get("enum", [])

    def apply(self, action):
        if action["type"] == "session/chatAdded":
            self.chats.append(action["summary"]["resource"])
        elif action["type"] == "session/defaultChatChanged":
            self.default = action.get("defaultChat")
        elif action["type"] == "session/chatRemoved":
            self.chats = [chat for chat in self.chats if chat != action["chat"]]
            if self.default == action["chat"]:
                self.default = None
        return action


class Chat:
    def __init__(self, state):
        turn = state.get("activeTurn") or {}
        self.turn, self.open = turn.get("id"), set()
        self.uris = references(visible(state))
        self.hidden = {each.get("id") for each in objects(turn) if reasoning(each)}
        if on("snapshot-reasoning-ids-forgotten"):
            self.hidden = set()
        for part in turn.get("responseParts", []):
            call = part.get("toolCall", {})
            if part["kind"] == "toolCall" and call.get("status") == "pending-confirmation":
                self.open.add(("call", call["toolCallId"]))
            elif part["kind"] == "inputRequest" and part.get("response") is None:
                self.open.add(("question", part["request"]["id"]))

    def apply(self, action):
        """Return what the owner may see of the action, if anything."""
        kind, call = action["type"], ("call", action.get("toolCallId"))
        if reasoning(action.get("part")):
            self.hidden.add(action["part"].get("id"))
            if kind not in TURN_ENDS:
                return None
        if kind == "chat/reasoning" or action.get("partId", ()) in self.hidden:
            if on("hidden-actions-make-references"):
                self.uris |= references(action)
            return None
        shown = visible(action)
        if kind == "chat/turnStarted":
            self.turn, self.open, self.hidden = action["turnId"], set(), set()
        elif action.get("turnId", self.turn) != self.turn:
            return shown
        elif kind in TURN_ENDS:
            self.turn = None
            keeps = on("cancel-leaves-questions") and kind == "chat/turnCancelled"
            self.open = {each for each in self.open if keeps and each[0] == "question"}
        elif kind == "chat/toolCallReady" and not action.get("confirmed"):
            self.open.add(call)
        elif kind in ("chat/toolCallReady", "chat/toolCallConfirmed", "chat/toolCallComplete"):
            self.open.discard(call)
        elif kind == "chat/inputRequested":
            self.open.add(("question", action["request"]["id"]))
        elif kind == "chat/inputCompleted":
            self.open.discard(("question", action["requestId"]))
        self.uris |= references(action if on("hidden-actions-make-references") else shown)
        return shown


class Host:
    def __init__(self, name, scope, forward):
        self.name, self.scope, self.forward = name, scope, forward
        self.client_id, self.counter = str(uuid.uuid4()), 0
        self.socket, self.ready, self.agents = None, False, []
        self.calls, self.echoes, self.views = {}, {}, {}
        self.listed, self.drafts, self.selected = {}, set(), set()
        self.departures, self.answering = Counter(), set()
        self.taps, self.journals = {}, {}
        self.listings = self.newest_listing = 0

    async def start(self, entry):
        where, query = entry["endpoint"], "/?tkn=" + quote(entry["connectionToken"], safe="")
        if where["type"] == "socket":
            opening = Socket.open(f"ws://localhost{query}", path=where["path"])
        else:
            host = f"[{where['host']}]" if ":" in where["host"] else where["host"]
            opening = Socket.open(f"ws://{host}:{where['port']}{query}")
        self.socket = await self.scope.within(10, opening)
        self.scope.spawn(self.listen())
        try:
            hello = await self.call(
                "initialize",
                ROOT,
                protocolVersions=["0.9.0"],
                clientId=self.client_id,
                initialSubscriptions=[ROOT],
            )
            if hello["protocolVersion"] != "0.9.0":
                raise Failed("unsupported version")
            for snapshot in hello["snapshots"]:
                self.agents = snapshot["state"].get("agents", [])
            await self.relist()
        except Exception:
            if self.socket:
                self.socket.close()
            raise
        self.ready = True

    async def listen(self):
        try:
            async for message in self.socket.messages():
                with contextlib.suppress(KeyError, TypeError, AttributeError):
                    self.hear(message)
        finally:
            self.socket.close()
            self.socket, self.ready = None, False
            for waiter in [*self.calls.values(), *(each[0] for each in self.echoes.values())]:
                if not waiter.done():
                    waiter.set_result({"lost": True})

    def hear(self, message):
        if "method" not in message:
            if (waiter := self.calls.get(message["id"])) and not waiter.done():
                waiter.set_result(message)
        elif "id" in message:
            self.send(id=message["id"], error={"code": -32601, "message": "not offered"})
        elif message["method"] == "action":
            self.hear_action(message["params"])
        else:
            notice = message["method"], message["params"]
            for journal in self.journals.values():
                journal.append(notice)
            self.note(self.listed, *notice)
            if notice[0] == "root/sessionRemoved":
                self.depart(notice[1]["session"])
            self.drafts -= self.listed.keys()

    def note(self, listed, method, params):
        if method == "root/sessionAdded":
            listed[params["summary"]["resource"]] = params["summary"].get("title", "")
        elif method == "root/sessionRemoved":
            listed.pop(params["session"], None)
        elif method == "root/sessionSummaryChanged" and params["session"] in listed:
            session = params["session"]
            listed[session] = params["changes"].get("title", listed[session])

    def depart(self, session):
        self.departures[session] += 1
        if not on("removed-draft-stays"):
            self.drafts.discard(session)
        elif session in self.drafts:
            return
        self.selected = {each for each in self.selected if each[0] != session}

    def hear_action(self, envelope):
        channel, action = envelope["channel"], envelope["action"]
        origin = envelope.get("origin") or {}
        mine = origin.get("clientId") == self.client_id
        for seq, (waiter, sent_on, sent) in self.echoes.items():
            echo = mine and origin.get("clientSeq") == seq
            if on("mode-echo-by-content") and sent["type"] == "session/configChanged":
                echo = echo or action == sent
            if echo and channel == sent_on and not waiter.done():
                waiter.set_result(envelope)
        reason = envelope.get("rejectionReason")
        if reason or (reason is not None and not on("empty-rejection-applied-to-session")):
            return
        if reason is not None and not isinstance(self.views.get(channel), Session):
            return
        if action["type"] == "root/agentsChanged":
            self.agents = action["agents"]
        if action["type"] == "session/chatRemoved":
            self.departures[channel, action["chat"]] += 1
            self.selected.discard((channel, action["chat"]))
        for tapped, heard in self.taps.values():
            if tapped == channel:
                heard.append(envelope)
        if (view := self.views.get(channel)) and envelope["serverSeq"] > view.seq:
            view.seq = envelope["serverSeq"]
            if shown := view.apply(action):
                self.forward(self, channel, shown)

    def send(self, **message):
        if not self.socket:
            raise Failed("the host is gone")
        self.socket.send({"jsonrpc": "2.0", **message})

    async def call(self, method, channel, **params):
        self.counter = number = self.counter + 1
        self.send(id=number, method=method, params={"channel": channel, **params})
        self.calls[number] = waiter = asyncio.get_running_loop().create_future()
        try:
            reply = await self.scope.within(20, waiter)
        finally:
            del self.calls[number]
        if "result" not in reply:
            raise Failed(reply.get("error", {}).get("message", "the host is gone"))
        return reply["result"]

    async def dispatch(self, channel, action):
        self.counter = seq = self.counter + 1
        params = {"channel": channel, "clientSeq": seq, "action": action}
        self.send(method="dispatchAction", params=params)
        waiter = asyncio.get_running_loop().create_future()
        self.echoes[seq] = waiter, channel, action
        try:
            echo = await self.scope.within(10, waiter)
        finally:
            del self.echoes[seq]
        if echo.get("lost"):
            raise Failed("uncertain")
        if echo.get("rejectionReason") is not None:
            raise Failed(f"refused: {echo['rejectionReason']}")
        return echo["action"]

    async def relist(self):
        self.listings = number = self.listings + 1
        self.journals[number] = journal = []
        found, cursor = {}, {}
        try:
            for _ in range(100):
                page = await self.call("listSessions", ROOT, **cursor)
                found |= {item["resource"]: item.get("title", "") for item in page["items"]}
                if page.get("nextCursor") is None:
                    break
                cursor = {"cursor": page["nextCursor"]}
                if on("notices-lost-between-pages"):
                    journal.clear()
        finally:
            del self.journals[number]
        if number < self.newest_listing:
            return
        self.newest_listing = number
        for notice in journal:
            self.note(found, *notice)
        for session in self.listed.keys() - found.keys():
            if found or not on("empty-listing-keeps-selection"):
                self.depart(session)
        self.listed = found
        self.drafts -= found.keys()

    async def subscribe(self, channel, build):
        """Return the view, its snapshot's state, and the visible actions that came after it."""
        key, heard = object(), []
        self.taps[key] = channel, heard
        try:
            snapshot = (await self.call("subscribe", channel))["snapshot"]
        finally:
            del self.taps[key]
        view, later = build(snapshot["state"]), []
        view.seq = snapshot["fromSeq"]
        for envelope in [] if on("early-actions-dropped") else heard:
            if envelope["serverSeq"] > snapshot["fromSeq"]:
                view.seq = envelope["serverSeq"]
                later.append(view.apply(envelope["action"]))
        old = self.views.get(channel)
        if on("modes-from-first-snapshot") and isinstance(old, Session):
            view.modes = old.modes
        self.views[channel] = view
        return view, snapshot["state"], [each for each in later if each]
