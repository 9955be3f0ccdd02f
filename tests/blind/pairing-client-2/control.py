"""What an owner may do through the relay, and what the relay may see."""

import base64
import uuid
from datetime import UTC, datetime
from urllib.parse import quote

from base import is_text, on
from hosts import ROOT, DeniedError, Hosts


def is_reasoning(value):
    return isinstance(value, dict) and value.get("kind") == "reasoning"


def public(value, tokens, keep_reasoning=False):
    if isinstance(value, dict):
        return {
            public(name, tokens): public(member, tokens, keep_reasoning)
            for name, member in value.items()
            if name != "_meta"
            and not name.lower().startswith("encrypted")
            and (keep_reasoning or not is_reasoning(member))
        }
    if isinstance(value, list):
        kept = (each for each in value if keep_reasoning or not is_reasoning(each))
        return [public(each, tokens, keep_reasoning) for each in kept]
    if isinstance(value, str):
        for token in filter(None, tokens):
            value = value.replace(token, "[hidden]").replace(quote(token, safe=""), "[hidden]")
    return value


def references(value):
    if isinstance(value, dict):
        if isinstance(value.get("uri"), str):
            yield value["uri"]
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from references(each)


def need(condition, error):
    if not condition:
        raise DeniedError(error)


class Selection:
    def __init__(self, host, session, chat):
        self.host, self.session, self.chat = host, session, chat
        self.target = {"host": host.name, "session": session, "chat": chat}
        self.channel, self.uris = host.channels[chat], set()


class Control:
    def __init__(self, time):
        self.time, self.hosts = time, Hosts(time)
        self.owner = self.origin = self.pipe = None
        self.selected, self.epoch = {}, 0

    def name_owner(self, origin, owner):
        if (origin, owner) != (self.origin, self.owner):
            self.epoch += 1
            self.drop()
        self.origin, self.owner = origin, owner

    def drop(self):
        for chosen in self.selected.values():
            chosen.channel.listener = None
            chosen.host.unsubscribe(chosen.chat)
            chosen.host.unsubscribe(chosen.session)
        self.selected = {}

    def lost(self, pipe):
        if self.pipe is pipe:
            self.pipe = None
            if on("drops-chats-with-socket"):
                self.drop()

    async def handle(self, pipe, frame):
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
        try:
            need(self.owner and frame.get("owner") == self.owner, "not-owner")
            reply = {"type": "result", **(await handlers[frame["type"]](frame) or {})}
        except DeniedError as error:
            reply = {"type": "failure", "error": str(error)}
        except (KeyError, TypeError, AttributeError, ValueError):
            reply = {"type": "failure", "error": "malformed"}
        if "id" in frame:
            pipe.send({**reply, "id": frame["id"]})

    async def catalog(self, _frame):
        await self.hosts.refresh()
        targets = [
            {"host": name, "session": uri, "title": public(summary["title"], self.hosts.tokens)}
            for name, host in self.hosts.live().items()
            for uri, summary in host.sessions.items()
        ]
        return {"targets": targets}

    def host(self, name):
        need(name in self.hosts.live(), "unknown-host")
        return self.hosts.known[name]

    async def restore(self, frame):
        host, session = self.host(frame["host"]), frame["session"]
        return await self.select(host, session, frame.get("chat"))

    async def create(self, frame):
        live, name, provider = self.hosts.live(), frame.get("host"), frame.get("provider")

        def providers(host):
            return [agent["provider"] for agent in host.channels[ROOT].state["agents"]]

        if name is None:
            if provider and on("provider-picks-host"):
                live = dict([(n, h) for n, h in live.items() if provider in providers(h)][:1])
            need(len(live) == 1, "name-a-host")
            (name,) = live
        host, session, epoch = self.host(name), f"ahp-session:/{uuid.uuid4()}", self.epoch
        provider = provider or next(iter(providers(host)), None)
        await host.call("createSession", session, **({"provider": provider} if provider else {}))
        need(epoch == self.epoch, "not-owner")
        if session not in host.sessions:
            host.drafts.add(session)
        return await self.select(host, session, None, draft=True)

    async def select(self, host, session, chat, draft=False):
        epoch = self.epoch

        def check():
            need(epoch == self.epoch or on("restore-outlives-owner"), "not-owner")
            listed = session in host.sessions or (draft and session in host.drafts)
            need(host.alive and listed, "not-advertised")

        check()
        parent = await host.subscribe(session)
        check()
        chat = parent.state.get("defaultChat") if chat is None else chat

        def belongs():
            chats = [each["resource"] for each in parent.state["chats"]]
            return is_text(chat) and chat in (*chats, parent.state.get("defaultChat"))

        need(belongs(), "not-advertised")
        channel = await host.subscribe(chat)
        check()
        need(belongs(), "not-advertised")
        host.modes = self.modes(host, session)
        if on("restore-forgets-answers-in-flight"):
            channel.answering = set()
        chosen = Selection(host, session, chat)
        state = public(channel.state, self.hosts.tokens)
        seen = public(channel.state, (), True) if on("reads-uri-in-reasoning") else state
        chosen.uris.update(references(seen))
        self.selected[host.name, session, chat] = chosen
        channel.listener = lambda action: self.forward(chosen, action)
        return {**chosen.target, "state": state}

    def forward(self, chosen, action):
        kind = action.get("type")
        if kind == "chat/reasoning" or is_reasoning(action.get("part")):
            return
        if kind == "chat/delta" and action.get("partId") in chosen.channel.thoughts:
            return
        loose = kind == "chat/turnsLoaded" and on("older-turns-keep-reasoning")
        action = public(action, self.hosts.tokens, loose)
        chosen.uris.update(references(action))
        if self.pipe:
            self.pipe.send({"type": "update", **chosen.target, "action": action})

    def chosen(self, frame):
        chosen = self.selected.get((frame["host"], frame["session"], frame["chat"]))
        need(chosen and chosen.host.alive, "not-restored")
        host = chosen.host
        need(chosen.session in host.sessions or chosen.session in host.drafts, "not-advertised")
        return chosen

    async def send(self, frame):
        chosen, turn_id = self.chosen(frame), str(uuid.uuid4())
        need(is_text(frame["text"]), "malformed")
        now = datetime.fromtimestamp(self.time.clock.now_ms() / 1000, UTC)
        action = {
            "type": "chat/turnStarted",
            "turnId": turn_id,
            "startedAt": now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "message": {"text": frame["text"], "origin": {"kind": "user"}},
        }
        await chosen.host.dispatch(chosen.chat, action)
        return {"receipt": turn_id}

    async def decide(self, chosen, key, action):
        answering = chosen.channel.answering
        need(key not in answering, "not-open")
        answering.add(key)
        try:
            await chosen.host.dispatch(chosen.chat, action)
        except DeniedError as error:
            if str(error) != "uncertain":
                answering.discard(key)
            raise
        answering.discard(key)

    async def confirm(self, frame):
        chosen, call = self.chosen(frame), frame["tool_call"]
        need(isinstance(frame["approved"], bool), "malformed")
        need(call in chosen.channel.calls, "not-open")
        action = {
            "type": "chat/toolCallConfirmed",
            "turnId": chosen.channel.calls[call],
            "toolCallId": call,
            "approved": frame["approved"],
        }
        await self.decide(chosen, ("call", call), action)

    async def answer(self, frame):
        chosen, question = self.chosen(frame), frame["question"]
        need(question in chosen.channel.questions, "not-open")
        action = {
            "type": "chat/inputCompleted",
            "requestId": question,
            "response": "accept",
            "answers": frame["answers"],
        }
        await self.decide(chosen, ("question", question), action)

    def modes(self, host, session):
        value = host.channels[session].state
        for name in ("config", "schema", "properties", "autoApprove", "enum"):
            value = value.get(name) if isinstance(value, dict) else None
        return value if isinstance(value, list) else []

    async def auto_approve(self, frame):
        chosen = self.chosen(frame)
        host, mode = chosen.host, frame["mode"]
        need(frame.get("danger_confirmed") is True, "unconfirmed")
        modes = host.modes if on("modes-of-last-session") else self.modes(host, chosen.session)
        need(isinstance(mode, str) and mode in modes, "unknown-mode")
        action = {"type": "session/configChanged", "config": {"autoApprove": mode}}
        await host.dispatch(chosen.session, action)

    async def read(self, frame):
        chosen = self.chosen(frame)
        need(frame["uri"] in chosen.uris, "not-advertised")
        content = await chosen.host.call("resourceRead", ROOT, uri=frame["uri"], encoding="base64")
        data = content["data"]
        need(isinstance(data, str), "host-error")
        if content.get("encoding") != "base64":
            data = base64.b64encode(data.encode()).decode()
        return {"data": data}
