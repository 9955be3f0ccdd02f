# ruff: noqa: C901
"""What an owner may do with the agent hosts."""

import asyncio
import base64
import json
import uuid
from datetime import UTC, datetime
from urllib.parse import quote

from base import Outage, on
from hosts import ROOT, Failure, Host, public, registry

MEMBERS = ("host", "session", "chat")


class Desk:
    def __init__(self, life):
        self.life, self.hosts, self.chosen, self.tokens = life, {}, {}, set()
        self.origin = self.owner = self.socket = None
        self.epoch, self.answering, self.warned = 0, set(), set()

    async def discover(self, folder):
        self.folder = folder
        await self.refresh()
        self.life.spawn(self.watch())

    async def watch(self):
        while True:
            await self.life.sleep(30_000)
            await self.refresh()

    async def refresh(self):
        entries = registry(self.folder)
        for name, host in list(self.hosts.items()):
            if name not in entries or host.socket.closed:
                host.socket.close()
                del self.hosts[name]
        await asyncio.gather(*(self.visit(*item) for item in entries.items()))

    async def visit(self, name, entry):
        self.tokens.add(entry["connectionToken"])
        host = self.hosts.get(name) or Host(self, name, entry)
        try:
            if name not in self.hosts:
                await self.life.within(10_000, host.open())
                self.hosts[name] = host
            await host.list()
        except (Outage, Failure, KeyError, TypeError):
            if name not in self.hosts and host.socket:
                host.socket.close()

    def belongs_to(self, origin, owner):
        if (origin, owner) != (self.origin, self.owner) and not on("next-owner-inherits"):
            self.drop_all()
        self.origin, self.owner = origin, owner

    def drop_all(self):
        self.epoch += 1
        for (_, session, chat), host in self.chosen.items():
            host.release(chat)
            host.release(session)
        self.chosen.clear()

    async def serve(self, socket):
        self.socket = socket
        try:
            async for request in socket.messages():
                if "id" in request:
                    self.life.spawn(self.answer(socket, request))
        finally:
            socket.close()
            if on("drops-on-loss"):
                self.drop_all()

    def emit(self, socket, frame):
        text = json.dumps(frame)
        if not (on("read-error-quoted") and frame["type"] == "failure"):
            for token in filter(None, self.tokens):
                for form in (json.dumps(token)[1:-1], quote(token, safe="")):
                    text = text.replace(form, "[hidden]")
        socket.send(json.loads(text))

    def update(self, host, uri, action):
        for key, holder in self.chosen.items():
            if holder is host and key[2] == uri and host.lists(key[1]):
                target = dict(zip(MEMBERS, key, strict=True))
                self.emit(self.socket, {"type": "update", **target, "action": action})

    async def answer(self, socket, request):
        try:
            if not self.owner or request.get("owner") != self.owner:
                exempt = on("catalog-for-anyone") and request.get("type") == "catalog"
                if not exempt:
                    raise Failure("not the owner")
            frame = {"type": "result", **await self.perform(request)}
        except Failure as failure:
            frame = {"type": "failure", "error": str(failure)}
        except (KeyError, TypeError, AttributeError, IndexError):
            frame = {"type": "failure", "error": "not possible"}
        self.emit(socket, frame | {"id": request["id"]})

    async def restore(self, host, session, chat):
        epoch, held = self.epoch, []

        def check(state=None):
            if epoch != self.epoch or not host.lists(session):
                raise Failure("no such session")
            if state and chat not in [item["resource"] for item in state["chats"]]:
                raise Failure("no such chat")

        try:
            check()
            state = (await host.hold(session)).state
            held.append(session)
            if chat is None:
                chat = state.get("defaultChat") or state["chats"][0]["resource"]
            check(state)
            channel = await host.hold(chat)
            held.append(chat)
            if not on("no-last-check"):
                check(state)
            key = (host.name, session, chat)
            if self.chosen.get(key) is not host:
                self.chosen[key], held = host, []
        finally:
            for uri in held:
                host.release(uri)
        state = public(channel.state) | {"since": channel.actions}
        return dict(zip(MEMBERS, key, strict=True)) | {"state": state}

    async def decide(self, host, chat, waiting, name, action):
        key = (host, chat, action["type"], name)
        if name not in waiting or key in self.answering:
            raise Failure("not open")
        if not (on("answers-overlap") and action["type"] == "chat/inputCompleted"):
            self.answering.add(key)
        try:
            await host.dispatch(chat, action)
        except Failure as failure:
            if str(failure) == "rejected":
                self.answering.discard(key)
            raise
        self.answering.discard(key)
        return {}

    async def perform(self, request):
        kind = request["type"]
        live = {name: host for name, host in self.hosts.items() if not host.socket.closed}
        if kind == "catalog":
            targets = [
                {"host": name, "session": uri, "title": summary["title"]}
                for name, host in live.items()
                for uri, summary in host.sessions.items()
            ]
            return {"targets": targets}
        if kind == "create":
            name = request.get("host")
            if len(live) == 1 and (name is None or on("sole-host-stands-in")):
                name = next(iter(live))
            host, session, epoch = live[name], f"ahp-session:/{uuid.uuid4()}", self.epoch
            provider = request.get("provider") or host.channels[ROOT].state["agents"][0]["provider"]
            await host.call("createSession", session, provider=provider)
            if epoch != self.epoch:
                raise Failure("not the owner")
            host.drafts.add(session)
            return await self.restore(host, session, None)
        host, session, chat = live[request["host"]], request["session"], request.get("chat")
        if kind == "restore":
            return await self.restore(host, session, chat)
        selected = self.chosen.get((host.name, session, chat)) is host
        if on("mode-needs-only-session") and kind == "auto-approve" and not selected:
            key = next((key for key in self.chosen if key[:2] == (host.name, session)), None)
            selected, chat = bool(key), key and key[2]
        if not selected or not host.lists(session):
            raise Failure("not restored")
        channel, state = host.channels[chat], host.channels[session].state
        if chat not in [item["resource"] for item in state["chats"]]:
            raise Failure("no such chat")
        if kind == "send" and isinstance(request["text"], str):
            now = datetime.fromtimestamp(self.life.clock.now_ms() / 1000, UTC)
            action = {
                "type": "chat/turnStarted",
                "turnId": str(uuid.uuid4()),
                "startedAt": now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
                "message": {"text": request["text"], "origin": {"kind": "user"}},
            }
            await host.dispatch(chat, action)
            return {"receipt": action["turnId"]}
        if kind == "confirm" and isinstance(request["approved"], bool):
            action = {
                "type": "chat/toolCallConfirmed",
                "turnId": channel.turn,
                "toolCallId": request["tool_call"],
                "approved": request["approved"],
            } | ({"confirmed": "user-action"} if request["approved"] else {"reason": "denied"})
            return await self.decide(host, chat, channel.calls, request["tool_call"], action)
        if kind == "answer":
            action = {
                "type": "chat/inputCompleted",
                "requestId": request["question"],
                "response": "accept",
                "answers": request["answers"],
            }
            return await self.decide(host, chat, channel.questions, request["question"], action)
        if kind == "auto-approve":
            remembered = on("danger-remembered") and session in self.warned
            if request.get("danger_confirmed", remembered) is not True:
                raise Failure("not confirmed")
            if (
                request["mode"]
                not in state["config"]["schema"]["properties"]["autoApprove"]["enum"]
            ):
                raise Failure("no such mode")
            self.warned.add(session)
            action = {"type": "session/configChanged", "config": {"autoApprove": request["mode"]}}
            try:
                await host.dispatch(session, action)
            except Failure as failure:
                if not (on("mode-retried") and str(failure) == "uncertain"):
                    raise
                await host.dispatch(session, action)
            return {}
        if kind == "read":
            sources = host.channels.values() if on("refs-per-host") else [channel]
            if not any(request["uri"] in source.refs for source in sources):
                raise Failure("not referred to")
            result = await host.call("resourceRead", uri=request["uri"], encoding="base64")
            if result["encoding"] == "base64":
                return {"data": result["data"]}
            return {"data": base64.b64encode(result["data"].encode()).decode()}
        raise Failure("unknown request")
