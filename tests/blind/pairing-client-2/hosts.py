"""Agent hosts: the registry, one connection to each, and the channels subscribed on it."""

import asyncio
import hashlib
import json
import os
import uuid
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from base import Pipe, dial, on, parse

ROOT = "ahp-root://"
ENDS = ("chat/turnComplete", "chat/turnCancelled", "chat/error")


class DeniedError(Exception):
    """A request cannot be done. The text is ours, and safe to send."""


def identity(entry):
    texts = ("instanceId", "protocolVersion", "connectionToken")
    if not (
        isinstance(entry, dict)
        and entry.get("schemaVersion") == 2
        and entry.get("type") in ("editor", "standalone")
        and type(entry.get("pid")) is int
        and entry["pid"] > 0
        and all(isinstance(entry.get(name), str) for name in texts)
        and isinstance(entry.get("endpoint"), dict)
    ):
        return None
    try:
        if os.name == "posix":
            os.kill(entry["pid"], 0)
    except (ProcessLookupError, OverflowError):
        return None
    except OSError:
        pass
    text = f"{entry['type']}\0{entry['pid']}\0{entry['instanceId']}"
    return hashlib.sha256(text.encode()).hexdigest()


def registry(folder):
    folder, found = Path(folder, "agent-host", "local-endpoint"), {}
    with suppress(OSError, ValueError):
        legacy = json.loads((folder / "metadata.json").read_bytes())
        if isinstance(legacy, list):
            found = {name: entry for entry in legacy if (name := identity(entry))}
    for file in sorted(folder.glob("entries/*.json")):
        with suppress(OSError):
            if file.is_file() and not file.is_symlink():
                entry = parse(file.read_bytes())
                if identity(entry) == file.stem:
                    found[file.stem] = entry
    return found


class Channel:
    """The state of the root, a session or a chat, and what is open in it."""

    def __init__(self):
        self.state, self.seq, self.early, self.loading = None, 0, [], None
        self.calls, self.questions, self.thoughts, self.answering = {}, set(), set(), set()
        self.listener = None

    def load(self, snapshot):
        self.state, self.seq = snapshot["state"], snapshot["fromSeq"]
        turn = self.state.get("activeTurn") or {}
        for part in turn.get("responseParts", []):
            self.note(turn["id"], part)
        for envelope in self.early:
            self.take(envelope)
        self.early = []

    def note(self, turn_id, part):
        kind = part.get("kind")
        if kind == "reasoning":
            self.thoughts.add(part.get("id"))
        elif kind == "toolCall":
            call = part.get("toolCall", {})
            if call.get("status") == "pending-confirmation":
                self.calls[call.get("toolCallId")] = turn_id
        elif kind == "inputRequest" and "response" not in part:
            self.questions.add(part.get("request", {}).get("id"))

    def take(self, envelope):
        if self.state is None:
            self.early.append(envelope)
        elif "rejectionReason" not in envelope and envelope["serverSeq"] > self.seq:
            self.seq = envelope["serverSeq"]
            self.apply(envelope["action"])
            if self.listener:
                self.listener(envelope["action"])

    def apply(self, action):
        state, kind = self.state, action.get("type")
        turn = state.get("activeTurn")
        if kind == "root/agentsChanged":
            state["agents"] = action["agents"]
        elif kind == "session/chatAdded":
            state["chats"].append(action["summary"])
        elif kind == "session/chatRemoved":
            state["chats"] = [c for c in state["chats"] if c["resource"] != action["chat"]]
            if state.get("defaultChat") == action["chat"] and not on("removed-default-chat-stays"):
                del state["defaultChat"]
        elif kind == "session/defaultChatChanged":
            state["defaultChat"] = action.get("defaultChat")
        elif kind == "chat/turnStarted":
            state["activeTurn"] = {
                "id": action["turnId"],
                "message": action.get("message"),
                "responseParts": [],
            }
            self.calls.clear()
            self.questions.clear()
        elif kind == "chat/turnsLoaded":
            seen = {each["id"] for each in state["turns"]}
            state["turns"][:0] = [each for each in action["turns"] if each["id"] not in seen]
        elif kind == "chat/inputRequested":
            self.questions.add(action["request"]["id"])
            if turn:
                turn["responseParts"].append({"kind": "inputRequest", "request": action["request"]})
        elif kind == "chat/inputCompleted":
            self.questions.discard(action.get("requestId"))
        elif turn and action.get("turnId", turn["id"]) == turn["id"]:
            self.apply_to_turn(turn, kind, action)

    def apply_to_turn(self, turn, kind, action):
        if kind == "chat/responsePart":
            turn["responseParts"].append(dict(action["part"]))
            self.note(turn["id"], action["part"])
        elif kind in ("chat/delta", "chat/reasoning"):
            wanted = "markdown" if kind == "chat/delta" else "reasoning"
            for part in turn["responseParts"]:
                if part.get("id") == action["partId"] and part.get("kind") == wanted:
                    part["content"] = part.get("content", "") + action["content"]
        elif kind == "chat/toolCallReady" and "confirmed" not in action:
            self.calls[action["toolCallId"]] = turn["id"]
        elif kind in ("chat/toolCallReady", "chat/toolCallConfirmed", "chat/toolCallComplete"):
            self.calls.pop(action.get("toolCallId"), None)
        elif kind in ENDS:
            if "part" in action:
                turn["responseParts"].append(action["part"])
            self.state["turns"].append(self.state.pop("activeTurn"))
            if not (kind == "chat/error" and on("error-leaves-calls-open")):
                self.calls.clear()
                self.questions.clear()


class Host:
    """One connection. Nothing in it outlives the socket."""

    def __init__(self, name, entry, time):
        self.name, self.entry, self.time = name, entry, time
        self.client_id, self.counter = str(uuid.uuid4()), 0
        self.pipe, self.alive = None, False
        self.waiting, self.echoes, self.channels = {}, {}, {}
        self.sessions, self.drafts, self.journals, self.unechoed = {}, set(), [], {}
        self.modes = []

    async def connect(self):
        endpoint, token = self.entry["endpoint"], quote(self.entry["connectionToken"], safe="")
        if endpoint["type"] == "socket":
            opening = dial(f"ws://localhost/?tkn={token}", path=endpoint["path"])
        else:
            host = f"[{endpoint['host']}]" if ":" in endpoint["host"] else endpoint["host"]
            opening = dial(f"ws://{host}:{endpoint['port']}/?tkn={token}")
        self.pipe = Pipe(await self.time.within(10, opening), self.time)
        self.alive = True
        self.time.spawn(self.read())
        hello = await self.call(
            "initialize", ROOT, protocolVersions=["0.9.0"], clientId=self.client_id
        )
        if hello["protocolVersion"] != "0.9.0":
            raise DeniedError("version")
        await self.subscribe(ROOT)

    async def read(self):
        try:
            await self.pipe.read(self.take)
        finally:
            self.alive = False
            self.sessions = {}
            for future in [*self.waiting.values(), *self.echoes.values()]:
                if not future.done():
                    future.set_result(None)

    def take(self, message):
        method, params, future = message.get("method"), message.get("params"), None
        if method is None:
            future = self.waiting.get(message.get("id"))
        elif "id" in message:
            error = {"code": -32601, "message": "Not supported"}
            self.pipe.send({"jsonrpc": "2.0", "id": message["id"], "error": error})
        elif method == "action":
            if channel := self.channels.get(params["channel"]):
                with suppress(KeyError, TypeError, AttributeError):
                    channel.take(params)
            origin = params.get("origin") or {}
            by_number = on("session-echo-ignores-client") and params["channel"] in self.sessions
            if origin.get("clientId") == self.client_id or by_number:
                future, message = self.echoes.get(origin.get("clientSeq")), params
        elif method.startswith("root/session"):
            self.follow(method, params)
            for journal in self.journals:
                journal.append((method, params))
        if future and not future.done():
            future.set_result(message)

    def follow(self, method, params):
        if method == "root/sessionAdded":
            self.sessions[params["summary"]["resource"]] = params["summary"]
            self.drafts.discard(params["summary"]["resource"])
        elif method == "root/sessionRemoved":
            self.sessions.pop(params["session"], None)
            self.drafts.discard(params["session"])
        elif method == "root/sessionSummaryChanged" and params["session"] in self.sessions:
            self.sessions[params["session"]].update(params["changes"])

    async def exchange(self, table, number, message):
        if not self.alive:
            raise DeniedError("host-lost")
        table[number] = asyncio.get_running_loop().create_future()
        self.pipe.send({"jsonrpc": "2.0", **message})
        try:
            reply = await self.time.within(20, table[number])
        except TimeoutError:
            raise DeniedError("uncertain") from None
        finally:
            del table[number]
        if reply is None:
            raise DeniedError("uncertain")
        return reply

    async def call(self, method, channel, **params):
        self.counter += 1
        message = {"id": self.counter, "method": method, "params": {"channel": channel, **params}}
        reply = await self.exchange(self.waiting, self.counter, message)
        if "error" in reply:
            if method == "createSession" and on("create-error-quotes-host"):
                raise DeniedError(f"could not create: {reply['error'].get('message')}")
            raise DeniedError("host-error")
        return reply.get("result")

    async def dispatch(self, channel, action):
        self.counter += 1
        number = self.counter
        params = {"channel": channel, "clientSeq": number, "action": action}
        self.unechoed[number] = channel, action
        message = {"method": "dispatchAction", "params": params}
        echo = await self.exchange(self.echoes, number, message)
        del self.unechoed[number]
        rejected = "rejectionReason" in echo
        if action["type"] == "chat/inputCompleted" and on("empty-rejection-of-answer"):
            rejected = echo.get("rejectionReason")
        if rejected:
            raise DeniedError("rejected")

    async def list(self):
        self.journals.append(journal := [])
        try:
            found, cursor = {}, {}
            for _ in range(10):
                page = await self.call("listSessions", ROOT, **cursor)
                found |= {item["resource"]: item for item in page["items"]}
                if page.get("nextCursor") is None:
                    break
                cursor = {"cursor": page["nextCursor"]}
        finally:
            self.journals = [each for each in self.journals if each is not journal]
        self.sessions = found
        self.drafts -= set(found)
        if not on("stale-page-undoes-removal"):
            for method, params in journal:
                self.follow(method, params)

    async def subscribe(self, uri):
        if uri not in self.channels:
            channel = self.channels[uri] = Channel()
            channel.loading = self.time.spawn(self.hydrate(uri, channel))
        channel = self.channels[uri]
        await asyncio.shield(channel.loading)
        if channel.state is None:
            raise DeniedError("host-error")
        return channel

    async def hydrate(self, uri, channel):
        try:
            channel.load((await self.call("subscribe", uri))["snapshot"])
        except (DeniedError, KeyError, TypeError):
            channel.state = None
            self.channels.pop(uri, None)

    def unsubscribe(self, uri):
        if self.channels.pop(uri, None) and self.alive:
            self.pipe.send({"jsonrpc": "2.0", "method": "unsubscribe", "params": {"channel": uri}})


class Hosts:
    def __init__(self, time):
        self.time, self.folder = time, None
        self.known, self.tokens, self.opening = {}, set(), set()

    def live(self):
        return {name: host for name, host in self.known.items() if host.alive}

    async def start(self, folder):
        self.folder = folder
        await self.refresh()
        self.time.spawn(self.keep_fresh())

    async def keep_fresh(self):
        while True:
            await self.time.sleep(30)
            await self.refresh()

    async def refresh(self):
        found = registry(self.folder) if self.folder else {}
        entries = {name[:16]: entry for name, entry in found.items()}
        self.tokens |= {entry["connectionToken"] for entry in entries.values()}
        for name in set(self.known) - set(entries):
            self.known.pop(name).pipe.close()
        await asyncio.gather(*(self.visit(*item) for item in list(entries.items())[:8]))

    async def visit(self, name, entry):
        old = self.known.get(name)
        if old and old.alive:
            with suppress(DeniedError, KeyError, TypeError):
                await old.list()
        elif name not in self.opening:
            self.opening.add(name)
            host = Host(name, entry, self.time)
            try:
                await host.connect()
                await host.list()
                self.known[name] = host
            except (OSError, DeniedError, KeyError, TypeError, ValueError):
                if host.pipe:
                    host.pipe.close()
                return
            finally:
                self.opening.discard(name)
            if old and on("resends-mode-to-new-connection"):
                for channel, action in old.unechoed.values():
                    if action["type"] == "session/configChanged":
                        with suppress(DeniedError):
                            await host.dispatch(channel, action)
