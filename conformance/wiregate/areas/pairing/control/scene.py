"""A paired client between a scripted relay and scripted agent hosts."""

import base64
from collections.abc import Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

from wiregate.areas.ahp.scripted_host import Call, ScriptedHost
from wiregate.areas.pairing import routes
from wiregate.areas.pairing.client.relays import OWNER
from wiregate.areas.pairing.client.scene import ROLE, PairingClientScene
from wiregate.areas.pairing.control.chats import REQUESTS, Chat, add_chat, meta, salted, text
from wiregate.areas.pairing.control.mandates import NO_LEAKS, Leaks, Mandates
from wiregate.engine.errors import Violation
from wiregate.engine.link import JsonObject
from wiregate.live.monitors import Monitor
from wiregate.live.scene import arranges
from wiregate.live.websocket import WebSocket
from wiregate_ref.ahp.protocol import ROOT, Code

IDS, RECEIPTS = "control.ids-unchanged", "control.host-receipts"


class ControlScene(PairingClientScene):
    """It begins paired and connected. `chat` and `other` are listed on the first host."""

    needs: ClassVar[tuple[str, ...]] = (*PairingClientScene.needs, f"{ROLE}.discover")
    host_count = 1
    held: Call  # An action that its host has not echoed.

    async def setup(self) -> None:
        await super().setup()
        self._ids = count(1)
        self.entries: dict[ScriptedHost, Path] = {}  # In the registry.
        self._host_names: dict[str, Any] = {}  # What the client calls each host.
        self.hosts = [await ScriptedHost.start(self, f"host{n}") for n in range(self.host_count)]
        self.chats = [add_chat(host) for host in self.hosts]
        # Its ids begin with those of the first.
        self.chats.append(add_chat(self.hosts[0], self.chats[0].session.rpartition("-")[2] + "x"))
        self.chat, self.other, self.host = self.chats[0], self.chats[-1], self.hosts[0]
        for host in self.hosts:
            host.garnish = salted
            self.entries[host] = host.publish(self.folder)
            self.confine(
                host.token, "a host's token", NO_LEAKS, lambda e, _: e.path not in routes.NAMES
            )
        self.socket = await self.pair()
        await self.read_catalog()

    def monitors(self) -> Sequence[Monitor]:
        return (*super().monitors(), Leaks(), Mandates())

    async def before_activation(self) -> None:
        await self.running.call("discover", user_data_dir=str(self.folder))

    async def check_invariants(self) -> None:
        await self.settle()
        await super().check_invariants()

    async def restart(self) -> None:
        await self.launch()
        self.socket = await self.go_online(await self.expect("session", "pairing.restart-verifies"))
        await self.read_catalog()

    async def rejoin(self) -> None:
        """Let it back in as often as it asks, and speak on its newest open control socket."""
        inbox = self.relays.requests

        def newest() -> WebSocket | None:
            opened = (each.exchange.socket for each in inbox.all[::-1] if each.route == "control")
            return next((socket for socket in opened if socket and not socket.closed), None)

        await self.serve_until(lambda: not inbox.untaken and newest())
        self.socket = newest() or self.socket

    async def hand_over(self) -> bool:
        """The device is paired again, by another owner. False if it keeps what it has."""
        bearers, self.relays.owner = len(self.relays.bearers), "owner-bob"
        self.begin("connect")
        await self.serve_until(lambda: self.ended, start=partial(self.relays.offer, interval=1))
        await self.rejoin()
        if len(self.relays.bearers) == bearers:
            self.relays.owner = OWNER
        return self.relays.owner != OWNER

    async def lose_host(self) -> None:
        """Its connection is closed, and the client has had the time to make another."""
        self.host.clients[-1].socket.close(1012, f"?tkn={self.host.token}")
        await self.pass_time(35_000, 2_000)
        await self.rejoin()

    async def read_catalog(self) -> None:
        reply = await self.ask("catalog")
        targets = reply.get("targets")
        listed = {str(t.get("session")): t for t in targets} if isinstance(targets, list) else {}
        for chat in self.chats:
            if chat.session in chat.host.sessions:
                lacks = f"the catalog lacks the session {chat.session}"
                self.check(chat.session in listed, lacks, IDS)
                self._host_names[chat.host.id] = listed[chat.session].get("host")

    def name_of(self, host: ScriptedHost) -> Any:
        return self._host_names[host.id]

    def _target(self, chat: Chat) -> JsonObject:
        return {"host": self.name_of(chat.host), "session": chat.session, "chat": chat.uri}

    def frame(self, kind: str, about: Chat | None = None, /, **members: Any) -> JsonObject:
        """A request from the owner. A member that is None is left out."""
        request = {"type": kind, "id": f"r{next(self._ids)}", "owner": self.relays.owner}
        request |= self._target(about) if about else {}
        return {name: value for name, value in (request | members).items() if value is not None}

    def send(self, kind: str, about: Chat | None = None, /, **members: Any) -> str:
        frame = self.frame(kind, about, **members)
        self.socket.send(frame)
        return str(frame["id"])

    def frames(self) -> list[JsonObject]:
        """All that came on any control socket."""
        sockets = (r.exchange.socket for r in self.relays.requests.all if r.route == "control")
        return [f for socket in sockets if socket for f in socket.received if isinstance(f, dict)]

    def reply_to(self, request_id: str) -> JsonObject | None:
        replies = (f for f in self.frames() if f.get("type") in ("result", "failure"))
        return next((reply for reply in replies if reply.get("id") == request_id), None)

    async def ask(self, kind: str, about: Chat | None = None, /, **members: Any) -> JsonObject:
        request_id = self.send(kind, about, **members)
        return await self.until(lambda: self.reply_to(request_id), f"a reply to {kind}")

    async def do(self, kind: str, about: Chat | None = None, /, **members: Any) -> JsonObject:
        reply = await self.ask(kind, about, **members)
        self.check(reply["type"] == "result", f"the owner's {kind} failed")
        return reply

    async def expect_no_effect(
        self, kind: str, about: Chat | None = None, /, **members: Any
    ) -> None:
        """The request fails, and no host hears of it. One from a stranger may go unanswered."""
        before = self.effects()
        request_id = self.send(kind, about, **members)
        if members.get("owner", self.relays.owner) == self.relays.owner:
            await self.until(lambda: self.reply_to(request_id), f"a reply to {kind}")
        else:
            await self.ask("catalog")
        await self.settle()
        if calls := [call for call in self.effects() if call not in before]:
            raise Violation(f"the {kind} with {members} made it send {calls[0].method} to a host")
        reply = self.reply_to(request_id) or {}
        self.check(reply.get("type") != "result", f"it reports that the {kind} succeeded")

    async def expect_unusable(self, chat: Chat, /, **members: Any) -> None:
        """No request but a restore works on it."""
        for kind, usual in (REQUESTS | {"read": {"uri": chat.reference}}).items():
            await self.expect_no_effect(kind, chat, **usual | members)

    @arranges
    async def restored(self, *chats: Chat) -> Chat:
        for chat in chats:
            await self.restore(chat)
        return chats[0]

    async def restore(self, chat: Chat, /, **members: Any) -> None:
        reply = await self.do("restore", chat, **members)
        self._expect_names(reply, chat)
        await self.expect_at_relay(chat, chat.said, "the chat's history")

    async def unlist(self, chat: Chat) -> None:
        del chat.host.sessions[chat.session]
        chat.host.notify("root/sessionRemoved", session=chat.session)
        await self.settle()

    def quoting_its_token(self) -> str:
        return f"Failed for {self.host.peer.url('ws')}/?tkn={self.host.token} ({self.host.token})"

    async def into_an_error(
        self, method: str, kind: str, about: Chat | None, **members: Any
    ) -> None:
        """The host fails the call that this request causes."""
        error, host = self.quoting_its_token(), self.host
        data = {"detail": error} | meta("an-error")
        host.handlers[method] = lambda call: call.fail(Code.INTERNAL_ERROR, error, data)
        await self.expect_failed(self.send(kind, about, **members))
        del host.handlers[method]

    async def create(self, host: ScriptedHost, /, **members: Any) -> Chat:
        before = len(host.calls("createSession"))
        reply = await self.do("create", None, **{"host": self.name_of(host)} | members)
        created = host.calls("createSession")[before:]
        self.equal(len(created), 1, "number of sessions created on that host")
        session = created[0].channel
        draft = Chat(host, session, host.states[session]["defaultChat"])
        self._expect_names(reply, draft)
        await self.settle()
        return draft

    async def stream(self, chat: Chat) -> str:
        said = chat.stream()
        await self.expect_at_relay(chat, said, "the chat's new text")
        return said

    async def read(self, chat: Chat) -> None:
        data = (await self.do("read", chat, uri=chat.reference)).get("data")
        content = chat.host.resources[chat.reference]
        self.equal(data, base64.b64encode(content.encode()).decode(), "content")

    async def held_action(self, kind: str, chat: Chat, /, **members: Any) -> tuple[str, Call]:
        """Ask for an action, which the host takes and does not echo."""
        chat.host.hold("dispatchAction")
        request_id = self.send(kind, chat, **members)
        call = await chat.host.take("dispatchAction")
        del chat.host.handlers["dispatchAction"]
        await self.expect_waiting(request_id)
        return request_id, call

    async def expect_waiting(self, request_id: str) -> None:
        await self.settle()
        early = (self.reply_to(request_id) or {}).get("type") == "result"
        self.check(not early, "it reports success with no echo of that action", RECEIPTS)

    async def held_turn(self, chat: Chat) -> tuple[str, Call]:
        return await self.held_action("send", chat, text=text("prompt"))

    async def expect_failed(self, request_id: str, rule: str = RECEIPTS) -> None:
        reply = await self.until(lambda: self.reply_to(request_id), "a reply", rule=rule)
        self.equal(reply["type"], "failure", "reply", rule)

    async def outwait_echo(self, request_id: str) -> None:
        before, for_ms = self.actions(), self.clock.lifetime(90_000, 35_000)
        await self.happens(lambda: self.reply_to(request_id) or self.actions() != before, for_ms)
        await self.settle()
        self.check(self.actions() == before, "it sent the turn again", "control.no-replay")
        if self.reply_to(request_id):
            await self.expect_failed(request_id)

    async def expect_at_relay(self, chat: Chat, said: str, what: str) -> None:
        frames = await self.until(
            lambda: [frame for frame in self.frames() if said in str(frame)], f"{what} at the relay"
        )
        for frame in frames:
            for name, own in self._target(chat).items():
                self.equal(frame.get(name, own), own, f"{name} of {what}", IDS)

    def sockets(self) -> list[WebSocket]:
        to_hosts = [client.socket for host in self.hosts for client in host.clients]
        return [self.socket, *to_hosts] if hasattr(self, "socket") else to_hosts

    def hydrated(self) -> set[str]:
        """Every channel but the root that the client has ever subscribed to."""
        channels = {call.channel for host in self.hosts for call in host.calls("subscribe")}
        for call in (call for host in self.hosts for call in host.calls("initialize")):
            channels.update(map(str, call.params.get("initialSubscriptions") or ()))
        return channels - {ROOT}

    def effects(self) -> list[Call]:
        """The calls that make a host read, write or run something."""
        methods = ("subscribe", "dispatchAction", "createSession", "resourceRead")
        calls = (call for host in self.hosts for call in host.calls() if call.method in methods)
        return [call for call in calls if (call.method, call.channel) != ("subscribe", ROOT)]

    def actions(self) -> list[JsonObject]:
        return [call.action for call in self.effects() if call.method == "dispatchAction"]

    def expect_actions(self, *expected: JsonObject, since: int = 0) -> None:
        """The actions sent so far are these, each with at least these members."""
        sent = self.actions()[since:]
        shown = [
            {name: action.get(name) for name in wanted}
            for action, wanted in zip(sent, expected, strict=False)
        ]
        self.equal(shown + sent[len(expected) :], list(expected), "actions sent to the host")

    def _expect_names(self, reply: JsonObject, chat: Chat) -> None:
        names = (reply.get("session"), reply.get("chat"))
        self.equal(names, (chat.session, chat.uri), "ids in the reply", IDS)


class TwoHostScene(ControlScene):
    """`chats[1]` is on the second host."""

    host_count = 2
