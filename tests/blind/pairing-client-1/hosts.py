# ruff: noqa: C901
"""Finding agent hosts, and one connection to each."""

import asyncio
import hashlib
import json
import os
import re
import uuid
from pathlib import Path
from urllib.parse import quote

from base import LOOPBACK, Outage, Socket, dial, on

ROOT = "ahp-root://"
ENDS = ("chat/turnComplete", "chat/turnCancelled", "chat/error")


class Failure(Exception):
    pass


def load(path):
    try:
        return None if path.is_symlink() else json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def registry(folder):
    folder = Path(folder, "agent-host", "local-endpoint")
    legacy, found = load(folder / "metadata.json"), {}
    records = [(None, entry) for entry in legacy] if isinstance(legacy, list) else []
    for name, entry in records + [(f.stem, load(f)) for f in sorted(folder.glob("entries/*.json"))]:
        try:
            identity = f"{entry['type']}\0{entry['pid']}\0{entry['instanceId']}"
            digest = hashlib.sha256(identity.encode()).hexdigest()
            shaped = isinstance(entry["connectionToken"], str) and entry["endpoint"]["type"]
            if entry["schemaVersion"] != 2 or name not in (None, digest) or entry["pid"] < 1:
                continue
            if os.name == "posix":
                os.kill(entry["pid"], 0)
        except PermissionError:
            pass
        except (KeyError, TypeError, OverflowError, ProcessLookupError):
            continue
        if shaped:
            found[digest[:12]] = entry
    return found


def is_reasoning(value):
    return isinstance(value, dict) and value.get("kind") == "reasoning"


def public(value, reasoning=False):
    if isinstance(value, list):
        return [public(item, reasoning) for item in value if reasoning or not is_reasoning(item)]
    if isinstance(value, dict):
        return {
            name: public(item, reasoning)
            for name, item in value.items()
            if name != "_meta" and not name.startswith("encrypted") and not is_reasoning(item)
        }
    return value


def uris(value):
    if isinstance(value, dict):
        if isinstance(value.get("uri"), str):
            yield value["uri"]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from uris(item)


class Channel:
    """A snapshot, the actions since, and what is open in it."""

    def __init__(self):
        self.state, self.early, self.actions, self.users = None, [], [], 0
        self.calls, self.questions, self.hidden, self.refs = set(), set(), set(), set()
        self.turn = self.loading = None

    def load(self, snapshot):
        self.state, self.seq = snapshot["state"], snapshot["fromSeq"]
        self.refs = set(uris(public(self.state)))
        active = self.state.get("activeTurn") or {}
        self.turn = active.get("id")
        for part in active.get("responseParts", []):
            self.note(part)
        self.questions |= {request["id"] for request in self.state.get("inputRequests", [])}
        for envelope in self.early:
            self.apply(envelope)

    def note(self, part):
        if is_reasoning(part):
            self.hidden.add(part.get("id"))
        if part.get("toolCall", {}).get("status") == "pending-confirmation":
            self.calls.add(part["toolCall"]["toolCallId"])
        if part.get("kind") == "inputRequest" and "response" not in part:
            self.questions.add(part["request"]["id"])

    def apply(self, envelope):
        """Returns the action as the owner may see it, if at all."""
        if self.state is None:
            return self.early.append(envelope)
        if envelope["serverSeq"] <= self.seq or "rejectionReason" in envelope:
            return None
        self.seq, action = envelope["serverSeq"], envelope["action"]
        kind = action["type"]
        if kind == "chat/turnStarted" or (kind in ENDS and action.get("turnId") == self.turn):
            self.turn = None if kind in ENDS else action["turnId"]
            self.calls.clear()
            self.hidden.clear()
            if not (on("question-outlives-cancel") and kind != "chat/turnComplete"):
                self.questions.clear()
        elif action.get("turnId", self.turn) != self.turn:
            return None
        elif kind == "chat/responsePart":
            self.note(action["part"])
        elif kind == "chat/toolCallReady" and not action.get("confirmed"):
            self.calls.add(action["toolCallId"])
        elif kind in ("chat/toolCallReady", "chat/toolCallConfirmed", "chat/toolCallComplete"):
            self.calls.discard(action["toolCallId"])
        elif kind == "chat/inputRequested":
            self.questions.add(action["request"]["id"])
        elif kind == "chat/inputCompleted":
            self.questions.discard(action["requestId"])
        elif kind == "session/chatAdded":
            self.state["chats"].append(action["summary"])
        elif kind == "session/chatRemoved" and not on("removed-chat-stays"):
            chats = self.state["chats"]
            chats[:] = [chat for chat in chats if chat["resource"] != action["chat"]]
        elif kind == "session/defaultChatChanged":
            self.state["defaultChat"] = action.get("defaultChat")
        elif kind == "root/agentsChanged":
            self.state["agents"] = action["agents"]
        hidden = "partId" in action and action["partId"] in self.hidden
        if kind == "chat/reasoning" or is_reasoning(action.get("part")) or hidden:
            return None
        shown = public(action, on("older-turns-keep-reasoning") and kind == "chat/turnsLoaded")
        self.refs |= set(uris(shown))
        self.actions.append(shown)
        return shown


class Host:
    def __init__(self, desk, name, entry):
        self.desk, self.life, self.name, self.entry = desk, desk.life, name, entry
        self.client_id, self.count, self.socket = str(uuid.uuid4()), 0, None
        self.sessions, self.drafts, self.channels, self.waits = {}, set(), {}, {}
        self.listings = []

    async def open(self):
        endpoint = self.entry["endpoint"]
        if endpoint["type"] == "socket":
            streams = await asyncio.open_unix_connection(endpoint["path"])
        else:
            host = f"[{endpoint['host']}]" if ":" in endpoint["host"] else endpoint["host"]
            if not re.fullmatch(LOOPBACK, host):
                raise Outage
            streams = await dial(f"http://{host}:{endpoint['port']}", None)
        target = "/?tkn=" + quote(self.entry["connectionToken"], safe="")
        self.socket = await Socket(*streams).upgrade("localhost", target)
        self.life.spawn(self.listen())
        result = await self.call(
            "initialize",
            protocolVersions=["0.9.0"],
            clientId=self.client_id,
            initialSubscriptions=[ROOT],
        )
        if result.get("protocolVersion") != "0.9.0":
            raise Outage
        for snapshot in result["snapshots"]:
            self.channels.setdefault(snapshot["resource"], Channel()).load(snapshot)

    async def list(self):
        found, cursor, news = {}, {}, {}
        self.listings.append(news)
        try:
            for _ in range(10):
                page = await self.call("listSessions", **cursor)
                found |= {item["resource"]: item for item in page["items"]}
                if page.get("nextCursor") is None:
                    break
                cursor = {"cursor": page["nextCursor"]}
        finally:
            self.listings = [other for other in self.listings if other is not news]
        if on("refresh-only-adds"):
            found = self.sessions | found
        self.sessions = {uri: item for uri, item in (found | news).items() if item}
        self.drafts -= set(self.sessions)

    def lists(self, session):
        return not self.socket.closed and (session in self.sessions or session in self.drafts)

    def notify(self, method, channel, **params):
        params = {"channel": channel, **params}
        self.socket.send({"jsonrpc": "2.0", "method": method, "params": params})

    async def wait(self, key):
        if self.socket.closed:
            raise Failure("the host is gone")
        self.waits[key] = future = asyncio.get_running_loop().create_future()
        try:
            return await self.life.within(10_000, future)
        except Outage:
            raise Failure("uncertain") from None
        finally:
            del self.waits[key]

    async def call(self, method, channel=ROOT, **params):
        self.count += 1
        params = {"channel": channel, **params}
        self.socket.send({"jsonrpc": "2.0", "id": self.count, "method": method, "params": params})
        reply = await self.wait(("call", self.count))
        if "error" in reply:
            quoted = on("read-error-quoted") and method == "resourceRead"
            raise Failure(reply["error"].get("message") if quoted else "the host refused")
        return reply.get("result")

    async def dispatch(self, channel, action):
        self.count += 1
        self.notify("dispatchAction", channel, clientSeq=self.count, action=action)
        echo = await self.wait(("echo", self.count))
        if echo.get("rejectionReason") if on("empty-rejection") else "rejectionReason" in echo:
            raise Failure("rejected")

    async def hold(self, uri):
        channel = self.channels.setdefault(uri, Channel())
        channel.users += 1
        channel.loading = channel.loading or self.life.spawn(self.call("subscribe", uri))
        try:
            result = await asyncio.shield(channel.loading)
            if channel.state is None:
                channel.load(result["snapshot"])
        except BaseException:
            self.release(uri)
            raise
        return channel

    def release(self, uri):
        self.channels[uri].users -= 1
        if not self.channels[uri].users:
            del self.channels[uri]
            self.notify("unsubscribe", uri)

    def wake(self, key, value):
        if key in self.waits and not self.waits[key].done():
            self.waits[key].set_result(value)

    async def listen(self):
        try:
            async for message in self.socket.messages():
                try:
                    self.hear(message)
                except (KeyError, TypeError, AttributeError):
                    continue
        finally:
            self.socket.close()
            for future in self.waits.values():
                if not future.done():
                    future.set_exception(Failure("uncertain"))

    def hear(self, message):
        method, params = message.get("method"), message.get("params")
        if method is None:
            self.wake(("call", message["id"]), message)
        elif "id" in message:
            error = {"code": -32601, "message": "declined"}
            self.socket.send({"jsonrpc": "2.0", "id": message["id"], "error": error})
        elif method == "action":
            origin = params.get("origin") or {}
            if origin.get("clientId") == self.client_id or on("echo-by-number"):
                self.wake(("echo", origin.get("clientSeq")), params)
            channel = self.channels.get(params["channel"])
            if channel and (shown := channel.apply(params)):
                self.desk.update(self, params["channel"], shown)
        elif method == "root/sessionSummaryChanged":
            self.sessions[params["session"]].update(params["changes"])
        elif method in ("root/sessionAdded", "root/sessionRemoved"):
            summary = params["summary"] if method == "root/sessionAdded" else None
            uri = summary["resource"] if summary else params["session"]
            self.drafts.discard(uri)
            for news in self.listings:
                news[uri] = summary
            if summary:
                self.sessions[uri] = summary
            else:
                self.sessions.pop(uri, None)
