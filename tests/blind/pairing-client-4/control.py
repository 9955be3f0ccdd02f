"""The owner's requests."""

import asyncio
import base64
import contextlib
import uuid
from datetime import UTC, datetime

from base import Failed, on
from hosts import ROOT, Chat, Host, Session, registry
from privacy import Mask, visible

FAULTS = (Failed, OSError, KeyError, TypeError, ValueError, AttributeError, IndexError)


def require(condition, problem):
    if not condition:
        raise Failed(problem)


class Control:
    def __init__(self, scope):
        self.scope, self.mask, self.hosts = scope, Mask(), {}
        self.folder = self.socket = self.owner = None
        self.tenure, self.starting = 0, set()

    async def discover(self, folder):
        first, self.folder = self.folder is None, folder
        await self.refresh()
        if first:
            self.scope.spawn(self.keep_fresh())

    async def keep_fresh(self):
        while True:
            await self.scope.sleep(30)
            await self.refresh()

    async def refresh(self):
        if self.folder:
            await asyncio.gather(*(self.visit(*each) for each in registry(self.folder).items()))

    async def visit(self, name, entry):
        self.mask.learn(entry["connectionToken"])
        with contextlib.suppress(*FAULTS):
            if name in self.hosts and self.hosts[name].ready:
                await self.hosts[name].relist()
            elif name not in self.starting:
                self.starting.add(name)
                try:
                    host = Host(name, self.scope, self.forward)
                    await host.start(entry)
                    self.hosts[name] = host
                finally:
                    self.starting.discard(name)

    def belongs_to(self, owner):
        if owner != self.owner:
            self.owner, self.tenure = owner, self.tenure + 1
            for host in self.hosts.values():
                host.selected.clear()
                if not on("drafts-outlive-owner"):
                    host.drafts.clear()

    def detach(self):
        if self.socket:
            self.socket.close()
            self.socket = None

    async def serve(self, socket):
        self.socket = socket
        try:
            async for request in socket.messages():
                if self.socket is socket and "id" in request:
                    self.scope.spawn(self.handle(socket, self.tenure, request))
        finally:
            if self.socket is socket:
                self.socket = None
                if on("drops-selection-with-socket"):
                    for host in self.hosts.values():
                        host.selected.clear()

    def forward(self, host, channel, action, masked=True):
        for session, chat in host.selected:
            if chat == channel and self.socket:
                update = {"host": host.name, "session": session, "chat": chat, "action": action}
                self.socket.send(
                    {"type": "update", **(self.mask.apply(update) if masked else update)}
                )

    async def handle(self, socket, tenure, request):
        later = []
        try:
            require(self.owner and request.get("owner") == self.owner, "not the owner")
            require(tenure == self.tenure, "not the owner")
            reply = {"type": "result", **await self.perform(request, later)}
        except FAULTS as error:
            told = isinstance(error, Failed) and not on("terse-failures")
            reply = {"type": "failure", "error": str(error) if told else "failed"}
        if on("failure-goes-to-current-socket") and reply["type"] == "failure":
            socket = self.socket
        elif tenure != self.tenure:
            return
        if socket:
            socket.send({**self.mask.apply(reply), "id": request["id"]})
        for update in later:
            self.forward(*update, masked=not on("backlog-unmasked"))

    def host(self, name):
        require(name in self.hosts and self.hosts[name].ready, "no such host")
        return self.hosts[name]

    async def perform(self, request, later):
        kind = request.get("type")
        if kind == "catalog":
            if not on("cached-catalog"):
                await self.refresh()
            return {
                "targets": [
                    {"host": host.name, "session": session, "title": visible(title)}
                    for host in self.hosts.values()
                    if host.ready
                    for session, title in host.listed.items()
                ]
            }
        if kind == "create":
            return await self.create(request, later)
        host, session, chat = self.host(request["host"]), request["session"], request.get("chat")
        if kind == "restore":
            return await self.restore(host, session, chat, later)
        require((session, chat) in host.selected, "not restored")
        if kind == "send":
            require(isinstance(request["text"], str), "no text")
            now = datetime.fromtimestamp(self.scope.clock.now_ms() / 1000, UTC)
            action = {
                "type": "chat/turnStarted",
                "turnId": str(uuid.uuid4()),
                "startedAt": now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
                "message": {"text": request["text"], "origin": {"kind": "user"}},
            }
            return {"receipt": (await host.dispatch(chat, action))["turnId"]}
        if kind == "confirm":
            require(isinstance(request["approved"], bool), "approved is no boolean")
            action = {
                "type": "chat/toolCallConfirmed",
                "turnId": host.views[chat].turn,
                "toolCallId": request["tool_call"],
                "approved": request["approved"],
            }
            action |= {"confirmed": "user-action"} if action["approved"] else {"reason": "denied"}
            return await self.decide(host, chat, ("call", request["tool_call"]), action)
        if kind == "answer":
            action = {
                "type": "chat/inputCompleted",
                "requestId": request["question"],
                "response": "accept",
                "answers": request["answers"],
            }
            return await self.decide(host, chat, ("question", request["question"]), action)
        if kind == "auto-approve":
            require(request.get("danger_confirmed") is True, "the danger is not confirmed")
            require(request["mode"] in host.views[session].modes, "no such mode")
            config = {"autoApprove": request["mode"]}
            await host.dispatch(session, {"type": "session/configChanged", "config": config})
            return {}
        require(kind == "read", "unknown request")
        views = host.views.values() if on("references-shared-by-host") else [host.views[chat]]
        referred = any(request["uri"] in view.uris for view in views if isinstance(view, Chat))
        require(referred, "not referred to")
        found = await host.call("resourceRead", ROOT, uri=request["uri"], encoding="base64")
        require((session, chat) in host.selected, "not restored")
        data = found["data"]
        data = base64.b64decode(data) if found["encoding"] == "base64" else data.encode()
        return {"data": base64.b64encode(self.mask.content(data)).decode()}

    async def decide(self, host, chat, asked, action):
        key = chat, host.views[chat].turn, asked
        require(asked in host.views[chat].open, "not open")
        if on("duplicate-releases-guard") and key in host.answering:
            host.answering.discard(key)
            raise Failed("not open")
        require(key not in host.answering, "not open")
        host.answering.add(key)
        try:
            await host.dispatch(chat, action)
        finally:
            host.answering.discard(key)
        return {}

    async def create(self, request, later):
        name, tenure = request.get("host"), self.tenure
        if name is None:
            names = [each.name for each in self.hosts.values() if each.ready]
            require(len(names) == 1, "name a host")
            name = names[0]
        host, session = self.host(name), f"ahp-session:/{uuid.uuid4()}"
        provider = request.get("provider") or host.agents[0]["provider"]
        await host.call("createSession", session, provider=provider)
        require(tenure == self.tenure or on("create-outlives-owner"), "not the owner")
        require(not host.departures[session], "removed")
        if session not in host.listed:
            host.drafts.add(session)
        return await self.restore(host, session, None, later)

    async def restore(self, host, session, chat, later):
        tenure, departures = self.tenure, host.departures[session]

        def check():
            require(tenure == self.tenure and host.ready, "no longer possible")
            require(session in host.listed or session in host.drafts, "not listed")
            require(host.departures[session] == departures, "not listed")

        check()
        view, _, _ = await host.subscribe(session, Session)
        check()
        if chat is None:
            chat = view.default or view.chats[0]
        require(chat in view.chats, "no such chat")
        removals = host.departures[session, chat]
        _, state, actions = await host.subscribe(chat, Chat)
        check()
        if not on("chat-removal-missed-in-restore"):
            require(host.departures[session, chat] == removals, "no such chat")
        host.selected.add((session, chat))
        later += [(host, chat, action) for action in actions]
        return {"host": host.name, "session": session, "chat": chat, "state": visible(state)}
