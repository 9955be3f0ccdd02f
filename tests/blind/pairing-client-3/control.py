"""The owner's requests, carried to the hosts."""

import asyncio
import base64
import uuid
from datetime import UTC, datetime
from urllib.parse import quote, quote_plus

from base import on
from hosts import Failure, Host, registry


def need(condition, why):
    if not condition:
        raise Failure(why)


def named(target):
    return dict(zip(("host", "session", "chat"), target, strict=True))


class Control:
    def __init__(self, scope):
        self.scope, self.hosts, self.selected, self.tokens = scope, {}, {}, set()
        self.link = self.owner = self.folder = None
        self.epoch = 0

    async def discover(self, folder):
        watching, self.folder = self.folder, folder
        await self.refresh()
        if not watching:
            self.scope.spawn(self.watch())

    async def watch(self):
        while True:
            await self.scope.sleep(30)
            self.scope.spawn(self.refresh())

    async def refresh(self):
        records, tasks = registry(self.folder) if self.folder else {}, []
        for name, host in self.hosts.items():
            if name not in records and host.link:
                host.link.drop()
        for name, record in records.items():
            if token := record["connectionToken"]:
                self.tokens |= {token, quote(token), quote(token, safe=""), quote_plus(token)}
            tasks.append(self.hosts.setdefault(name, Host(self.scope, name, self)).refresh(record))
        if tasks:
            await asyncio.wait(tasks)

    def attach(self, link, owner):
        if owner != self.owner:
            self.epoch += 1
            self.forget(lambda _: True)
            if not on("drafts-outlive-owner"):
                for host in self.hosts.values():
                    host.drafts.clear()
        self.link, self.owner = link, owner

    def detach(self, link):
        if self.link is link:
            self.link = None
            if on("loss-drops-restored"):
                self.forget(lambda _: True)

    def forget(self, matches):
        for target in list(filter(matches, self.selected)):
            for uri, channel in zip(target[1:], self.selected.pop(target), strict=True):
                self.hosts[target[0]].release(uri, channel)

    def unlisted(self, host, session):
        self.forget(lambda target: target[:2] == (host.name, session))

    def changed(self, host, uri, action):
        self.forget(lambda target: target[2] not in self.selected[target][0].chats)
        for target in self.selected:
            if action and (target[0], target[2]) == (host.name, uri):
                self.post(self.link, {"type": "update", **named(target), "action": action})

    def mask(self, value):
        if isinstance(value, dict):
            return {self.mask(name): self.mask(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self.mask(each) for each in value]
        if isinstance(value, str):
            for token in sorted(self.tokens, key=len, reverse=True):
                value = value.replace(token, "[hidden]", 1 if on("mask-first-only") else -1)
        return value

    def post(self, link, frame):
        if link:
            link.post(self.mask(frame))

    def receive(self, link, request):
        if link is self.link and "id" in request:
            self.scope.spawn(self.serve(link, request, self.epoch))

    async def serve(self, link, request, epoch):
        handlers = {
            "catalog": self.catalog,
            "restore": self.restore,
            "create": self.create,
            "send": self.send,
            "confirm": self.confirm,
            "answer": self.answer,
            "auto-approve": self.auto_approve,
            "read": self.read,
        }
        updates = []
        try:
            need(epoch == self.epoch and request.get("owner") == self.owner, "not the owner")
            result = await handlers[request["type"]](request) or {}
            updates = result.pop("updates", [])
            reply = {"type": "result", **result}
        except (Failure, TimeoutError) as error:
            reply = {"type": "failure", "error": str(error) or "refused"}
        except (KeyError, TypeError, ValueError, AttributeError):
            reply = {"type": "failure", "error": "malformed request or reply"}
        if on("result-to-current-socket"):
            link = self.link
        elif epoch != self.epoch:
            return
        for frame in [{**reply, "id": request["id"]}, *updates]:
            self.post(link, frame)

    async def catalog(self, _request):
        if not on("catalog-from-cache"):
            await self.refresh()
        return {
            "targets": [
                {"host": host.name, "session": session, "title": title}
                for host in self.hosts.values()
                for session, title in host.sessions.items()
            ]
        }

    def host(self, name):
        need(name in self.hosts and self.hosts[name].ready, "no such host")
        return self.hosts[name]

    async def restore(self, request):
        host, session, chat = self.host(request["host"]), request["session"], request.get("chat")
        epoch, link, held = self.epoch, host.link, []

        def check():
            need(epoch == self.epoch and host.link is link and host.lists(session), "not listed")

        check()
        try:
            held.append((session, parent := host.hold(session)))
            await host.subscribe(session, parent)
            check()
            host.modes = parent.modes
            chat = parent.default if chat is None else chat
            need(chat in parent.chats, "no such chat")
            held.append((chat, channel := host.hold(chat)))
            state, actions = await host.subscribe(chat, channel)
            check()
            need(chat in parent.chats or on("chat-checked-once"), "no such chat")
            target = (host.name, session, chat)
            if target not in self.selected:
                self.selected[target], held = (parent, channel), []
        finally:
            for each in held:
                host.release(*each)
        if on("restore-clears-answering"):
            host.answered = {key for key in host.answered if key[0] != chat}
        updates = [{"type": "update", **named(target), "action": each} for each in actions]
        return {**named(target), "state": state, "updates": updates}

    async def create(self, request):
        name, epoch = request.get("host"), self.epoch
        ready = [host.name for host in self.hosts.values() if host.ready]
        if name is None:
            need(len(self.hosts) == 1 and not on("create-needs-host"), "name a host")
            (name,) = self.hosts
        elif on("lost-host-falls-back") and name in self.hosts and len(ready) == 1:
            (name,) = ready
        host, session = self.host(name), f"ahp-session:/{uuid.uuid4()}"
        need(request.get("provider") or host.agents, "no provider")
        provider = request.get("provider") or host.agents[0]["provider"]
        host.drafts[session] = True
        try:
            await host.call("createSession", session, provider=provider)
            need(epoch == self.epoch, "not the owner")
        except (Failure, TimeoutError):
            host.drafts.pop(session, None)
            raise
        return await self.restore({"host": name, "session": session})

    def target(self, request):
        target = (request["host"], request["session"], request["chat"])
        need(target in self.selected, "not restored")
        return self.host(target[0]), *self.selected[target]

    async def act(self, host, channel, action):
        rejection = await host.dispatch(channel, action)
        need(rejection is None, rejection)

    async def send(self, request):
        host, _, _ = self.target(request)
        need(isinstance(request["text"], str), "no text")
        now = datetime.fromtimestamp(self.scope.clock.now_ms() / 1000, UTC)
        action = {
            "type": "chat/turnStarted",
            "turnId": str(uuid.uuid4()),
            "startedAt": now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "message": {"text": request["text"], "origin": {"kind": "user"}},
        }
        await self.act(host, request["chat"], action)
        return {"receipt": action["turnId"]}

    async def decide(self, request, item, action):
        host, _, chat = self.target(request)
        key = (request["chat"], chat.turn, item)
        need(item in chat.open and key not in host.answered, "not open")
        host.answered.add(key)
        rejection = await host.dispatch(request["chat"], action)
        host.answered.discard(key)
        need(rejection is None, rejection)

    async def confirm(self, request):
        _, _, chat = self.target(request)
        need(isinstance(request["approved"], bool), "approved is not a boolean")
        action = {
            "type": "chat/toolCallConfirmed",
            "turnId": chat.turn,
            "toolCallId": request["tool_call"],
            "approved": request["approved"],
        } | ({"confirmed": "user-action"} if request["approved"] else {"reason": "denied"})
        await self.decide(request, ("call", request["tool_call"]), action)

    async def answer(self, request):
        action = {
            "type": "chat/inputCompleted",
            "requestId": request["question"],
            "response": "accept",
            "answers": request["answers"],
        }
        await self.decide(request, ("question", request["question"]), action)

    async def auto_approve(self, request):
        host, session, _ = self.target(request)
        need(request.get("danger_confirmed") is True, "not confirmed")
        modes = host.modes if on("modes-kept-per-host") else session.modes
        need(request["mode"] in modes, "no such mode")
        action = {"type": "session/configChanged", "config": {"autoApprove": request["mode"]}}
        await self.act(host, request["session"], action)

    async def read(self, request):
        host, _, chat = self.target(request)
        need(request["uri"] in chat.uris, "not referred to")
        result = await host.call("resourceRead", uri=request["uri"], encoding="base64")
        self.target(request)
        data = result["data"]
        data = base64.b64decode(data) if result["encoding"] == "base64" else data.encode()
        if not on("read-is-not-masked"):
            for token in self.tokens:
                data = data.replace(token.encode(), b"[hidden]")
        return {"data": base64.b64encode(data).decode()}
