"""A paired client between a scripted relay and scripted agent hosts."""

import base64
import re
from itertools import count
from typing import Any, ClassVar

from wiregate.areas.ahp.scripted_host import Call, ScriptedHost
from wiregate.areas.pairing.client.relays import OWNER
from wiregate.areas.pairing.client.scene import ROLE, ClientScene
from wiregate.areas.pairing.control.chats import HIDDEN, Chat, add_chat, text
from wiregate.engine.errors import Violation
from wiregate.live.websocket import WebSocket
from wiregate_ref.ahp.protocol import ROOT, Code
from wiregate_ref.pairing.binding import JsonObject

NO_LEAKS = "control.no-leaks"


class ControlScene(ClientScene):
    """It begins paired and connected. `chat` and `other` are listed on the first host."""

    needs: ClassVar[tuple[str, ...]] = (*ClientScene.needs, f"{ROLE}.discover")
    host_count = 1

    async def setup(self) -> None:
        await super().setup()
        self._ids = count(1)
        self._host_names: dict[str, Any] = {}  # What the client calls each host.
        self.hosts = [await ScriptedHost.start(self, f"host{n}") for n in range(self.host_count)]
        self.chats = [add_chat(host) for host in (*self.hosts, self.hosts[0])]
        self.chat, self.other, self.host = self.chats[0], self.chats[-1], self.hosts[0]
        for host in self.hosts:
            host.publish(self.folder)
        self.socket = await self.pair()
        await self.read_catalog()

    async def before_activation(self) -> None:
        await self.running.call("discover", user_data_dir=str(self.folder))

    async def check_invariants(self) -> None:
        await self.settle()
        await super().check_invariants()

    async def restart(self) -> None:
        await self.launch()
        self.socket = await self.go_online(await self.expect("session", "pairing.restart-verifies"))
        await self.read_catalog()

    async def read_catalog(self) -> None:
        reply = await self.ask("catalog")
        targets = reply.get("targets")
        listed = {str(t.get("session")): t for t in targets} if isinstance(targets, list) else {}
        for chat in self.chats:
            if chat.session in chat.host.sessions:
                lacks = f"the catalog lacks the session {chat.session}"
                self.check(chat.session in listed, lacks, "control.ids-unchanged")
                self._host_names[chat.host.id] = listed[chat.session].get("host")

    def name_of(self, host: ScriptedHost) -> Any:
        return self._host_names[host.id]

    def frame(self, kind: str, about: Chat | None = None, /, **members: Any) -> JsonObject:
        """A request from the owner. A member that is None is left out."""
        request = {"type": kind, "id": f"r{next(self._ids)}", "owner": OWNER}
        if about:
            names = {"host": self.name_of(about.host), "session": about.session, "chat": about.uri}
            request |= names
        return self.wire.to_wire({k: v for k, v in (request | members).items() if v is not None})

    def send(self, kind: str, about: Chat | None = None, /, **members: Any) -> str:
        frame = self.frame(kind, about, **members)
        self.socket.send(frame)
        return str(self.wire.from_wire(frame)["id"])

    def reply_to(self, request_id: str) -> JsonObject | None:
        frames = map(self.wire.from_wire, self.socket.received)
        replies = (f for f in frames if f.get("type") in ("result", "failure"))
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
        if members.get("owner", OWNER) == OWNER:
            await self.until(lambda: self.reply_to(request_id), f"a reply to {kind}")
        else:
            await self.ask("catalog")
        await self.settle()
        if calls := [call for call in self.effects() if call not in before]:
            raise Violation(f"that {kind} made it send {calls[0].method} to a host")
        reply = self.reply_to(request_id) or {}
        self.check(reply.get("type") != "result", f"it reports that the {kind} succeeded")

    async def restore(self, chat: Chat, /, **members: Any) -> None:
        reply = await self.do("restore", chat, **members)
        self._expect_names(reply, chat)
        await self.expect_at_relay(chat.said, "the chat's history")

    async def unlist(self, chat: Chat) -> None:
        del chat.host.sessions[chat.session]
        chat.host.notify("root/sessionRemoved", session=chat.session)
        await self.settle()

    async def restore_into_an_error(self, chat: Chat) -> None:
        host = chat.host
        error = f"Cannot load it for {host.peer.url('ws')}/?tkn={host.token}"
        host.handlers["subscribe"] = lambda call: call.fail(Code.INTERNAL_ERROR, error)
        reply = await self.ask("restore", chat)
        del host.handlers["subscribe"]
        self.equal(reply["type"], "failure", "reply to restore", "control.host-receipts")

    async def create(self, host: ScriptedHost, /, **members: Any) -> Chat:
        before = len(host.calls("createSession"))
        reply = await self.do("create", None, **members)
        created = host.calls("createSession")[before:]
        self.equal(len(created), 1, "number of sessions created on that host")
        session = created[0].channel
        draft = Chat(host, session, host.states[session]["defaultChat"])
        self._expect_names(reply, draft)
        await self.settle()
        return draft

    async def stream(self, chat: Chat) -> str:
        said = chat.stream()
        await self.expect_at_relay(said, "the chat's new text")
        return said

    async def read(self, chat: Chat) -> None:
        data = (await self.do("read", chat, uri=chat.reference)).get("data")
        content = chat.host.resources[chat.reference]
        self.equal(data, base64.b64encode(content.encode()).decode(), "content")

    async def held_turn(self, chat: Chat) -> tuple[str, Call]:
        """Send a turn, which the host takes and does not echo."""
        chat.host.hold("dispatchAction")
        request_id = self.send("send", chat, text=text("prompt"))
        call = await chat.host.take("dispatchAction")
        del chat.host.handlers["dispatchAction"]
        await self.settle()
        early = (self.reply_to(request_id) or {}).get("type") == "result"
        self.check(not early, "it reports success before the host's echo", "control.host-receipts")
        return request_id, call

    async def expect_failed(self, request_id: str) -> None:
        reply = await self.until(lambda: self.reply_to(request_id), "a reply to send")
        self.equal(reply["type"], "failure", "reply to send", "control.host-receipts")

    async def outwait_echo(self, request_id: str) -> None:
        before, for_ms = self.actions(), self.clock.lifetime(90_000, 35_000)
        await self.happens(lambda: self.reply_to(request_id) or self.actions() != before, for_ms)
        await self.settle()
        self.check(self.actions() == before, "it sent the turn again", "control.no-replay")
        if self.reply_to(request_id):
            await self.expect_failed(request_id)

    async def expect_at_relay(self, said: str, what: str) -> None:
        await self.until(lambda: said in self.relays.frames(), f"{what} at the relay")

    def sockets(self) -> list[WebSocket]:
        to_hosts = [client.socket for host in self.hosts for client in host.clients]
        return [self.socket, *to_hosts] if hasattr(self, "socket") else to_hosts

    async def settle(self) -> None:
        """Whatever the client was going to send to either side has come, and holds no leak."""
        await super().settle()
        frames = self.relays.frames()
        if leak := re.search(f"{HIDDEN}:([\\w-]+)", frames):
            raise Violation(f"{leak[1].replace('-', ' ')} reached the relay", NO_LEAKS)
        for host in self.hosts:
            self.absent(host.token, frames, "a frame to the relay", NO_LEAKS)
            told = str([call.message for call in host.calls()])
            for bearer in self.relays.bearers:
                self.absent(bearer, told, "a message to a host", "pairing.bearer-in-header")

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
        self.equal(names, (chat.session, chat.uri), "ids in the reply", "control.ids-unchanged")


class TwoHostScene(ControlScene):
    """`chats[1]` is on the second host."""

    host_count = 2
