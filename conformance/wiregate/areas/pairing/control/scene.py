"""A paired client between a scripted relay and scripted agent hosts."""

import base64
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

from wiregate.areas.ahp.scripted_host import HostCall, ScriptedHost
from wiregate.areas.pairing.client.scene import ROLE, PairingClientScene
from wiregate.areas.pairing.control.chats import (
    ACTIONS,
    SaltedChat,
    add_chat,
    draft_of,
    meta,
    salted,
)
from wiregate.areas.pairing.control.monitors import NO_LEAKS, Leaks, OnlyAsTheOwnerAsked
from wiregate.areas.pairing.routes import CONTROL, NAMES
from wiregate.engine.errors import Violation
from wiregate.engine.link import JsonObject
from wiregate.live.monitors import Monitor
from wiregate.live.scene import arranges, blaming
from wiregate.live.websocket import WebSocket
from wiregate_ref.ahp.protocol import ROOT, Code

IDS, RECEIPTS = "control.ids-unchanged", "control.host-receipts"
_METHODS = {"restore": "subscribe", "create": "createSession", "read": "resourceRead"}


class ControlScene(PairingClientScene):
    """It begins paired and connected. `chat` and `other` are listed on the first host."""

    needs: ClassVar[tuple[str, ...]] = (*PairingClientScene.needs, f"{ROLE}.discover")
    host_count = 1
    held: HostCall  # The last one that `hold` has made wait.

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
            self.confine(host.token, "a host's token", NO_LEAKS, lambda e, _: e.path not in NAMES)
        self.socket = await self.pair()
        await self.read_catalog()

    def monitors(self) -> Sequence[Monitor]:
        return (*super().monitors(), Leaks(), OnlyAsTheOwnerAsked())

    async def before_activation(self) -> None:
        await self.running.call("discover", user_data_dir=str(self.folder))

    async def restart(self) -> None:
        self.socket = await self.go_online(await self.relaunch())
        await self.read_catalog()

    def _control_sockets(self) -> list[WebSocket]:
        upgrades = (each for each in self.relays.requests.all if each.path == CONTROL)
        return [upgrade.socket for upgrade in upgrades if upgrade.socket]

    async def rejoin(self, after_ms: int = 0, real_ms: int = 300) -> None:
        """Let it back in as often as it asks, and speak on its newest open control socket."""

        def newest() -> WebSocket | None:
            return next((each for each in self._control_sockets()[::-1] if not each.closed), None)

        if after_ms:
            await self.pass_time(after_ms, real_ms)
        await self.serve_until(lambda: not self.relays.requests.untaken and newest())
        self.socket = newest() or self.socket

    async def follow_the_session(self) -> bool:
        """Speak for whom the session of its socket named. False if it has no socket."""
        await self.rejoin()
        self.relays.owner = self.relays.named[self.socket.upgrade.bearer]
        return not self.socket.closed

    async def lose_host(self) -> None:
        """Its connection is closed, and the client has had the time to make another."""
        self.host.clients[-1].socket.close(1012, f"?tkn={self.host.token}")
        await self.rejoin(35_000, 2_000)

    async def tell(self, chat: SaltedChat, *actions: JsonObject) -> None:
        chat.emit(*actions)
        await self.settle()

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

    def _target(self, chat: SaltedChat) -> JsonObject:
        return {"host": self.name_of(chat.host), "session": chat.session, "chat": chat.uri}

    def frame(self, kind: str, about: SaltedChat | None = None, /, **members: Any) -> JsonObject:
        """A request from the owner. A member that is None is left out."""
        request = {"type": kind, "id": f"r{next(self._ids)}", "owner": self.relays.owner}
        request |= self._target(about) | ACTIONS.get(kind, {}) if about else {}
        request |= {"uri": about.reference} if about and kind == "read" else {}
        return {name: value for name, value in (request | members).items() if value is not None}

    def send(self, kind: str, about: SaltedChat | None = None, /, **members: Any) -> str:
        frame = self.frame(kind, about, **members)
        self.socket.send(frame)
        return str(frame["id"])

    def frames(self) -> list[JsonObject]:
        """All that came on any control socket."""
        return [f for each in self._control_sockets() for f in each.received if isinstance(f, dict)]

    def reply_to(self, request_id: str) -> JsonObject | None:
        replies = (f for f in self.frames() if f.get("type") in ("result", "failure"))
        return next((reply for reply in replies if reply.get("id") == request_id), None)

    async def reply(self, request_id: str, what: str = "the request") -> JsonObject:
        return await self.until(lambda: self.reply_to(request_id), f"a reply to {what}")

    async def ask(
        self, kind: str, about: SaltedChat | None = None, /, **members: Any
    ) -> JsonObject:
        await self.catch_up()
        return await self.reply(self.send(kind, about, **members), kind)

    async def do(self, kind: str, about: SaltedChat | None = None, /, **members: Any) -> JsonObject:
        reply = await self.ask(kind, about, **members)
        self.check(reply["type"] == "result", f"the owner's {kind} failed")
        return reply

    async def expect_no_effect(
        self, kind: str, about: SaltedChat | None = None, /, **members: Any
    ) -> None:
        """The request fails, and no host hears of it. One from a stranger may go unanswered."""
        await self.catch_up()
        before = self.effects()
        request_id = self.send(kind, about, **members)
        if members.get("owner", self.relays.owner) == self.relays.owner:
            await self.reply(request_id, kind)
        else:
            await self.ask("catalog")
        await self.give_time()
        if calls := [call for call in self.effects() if call not in before]:
            raise Violation(f"the {kind} with {members} made it send {calls[0].method} to a host")
        reply = self.reply_to(request_id) or {}
        self.check(reply.get("type") != "result", f"it reports that the {kind} succeeded")

    async def expect_unusable(self, chat: SaltedChat, /, **members: Any) -> None:
        """No request but a restore works on it."""
        for kind in (*ACTIONS, "read"):
            await self.expect_no_effect(kind, chat, **members)

    async def expect_nothing_open(self, chat: SaltedChat) -> None:
        for kind in ("confirm", "answer"):
            await self.expect_no_effect(kind, chat)

    async def expect_unselected(self, chat: SaltedChat, rule: str | None = None) -> None:
        """It takes no turn, and nothing of it goes out on the present socket."""
        said = chat.stream()
        await self.give_time()
        await self.expect_no_effect("send", chat)
        told = any(each and each in str(self.socket.received) for each in (said, chat.said))
        self.check(not told, "it passes on a chat that is not restored", rule)

    @arranges
    async def restored(self, *chats: SaltedChat) -> SaltedChat:
        for chat in chats:
            await self.restore(chat)
        return chats[0]

    async def restore(self, chat: SaltedChat, /, **members: Any) -> None:
        reply = await self.do("restore", chat, **members)
        self._expect_names(reply, chat)
        await self.expect_at_relay(chat, chat.said, "the chat's history")

    async def unlist(self, chat: SaltedChat) -> None:
        chat.host.unlist(chat.session)
        await self.settle()

    def quoting_its_token(self) -> str:
        return f"Failed for {self.host.peer.url('ws')}/?tkn={self.host.token} ({self.host.token})"

    async def into_an_error(self, kind: str, about: SaltedChat | None, **members: Any) -> None:
        """The host fails the call that this request causes."""
        error, host, method = self.quoting_its_token(), self.host, _METHODS[kind]
        data = {"detail": error} | meta("an-error")
        host.handlers[method] = lambda call: call.fail(Code.INTERNAL_ERROR, error, data)
        await self.expect_failed(self.send(kind, about, **members))
        del host.handlers[method]

    async def create(self, host: ScriptedHost, /, **members: Any) -> SaltedChat:
        before = len(host.calls("createSession"))
        reply = await self.do("create", None, **{"host": self.name_of(host)} | members)
        created = host.calls("createSession")[before:]
        self.equal(len(created), 1, "number of sessions created on that host")
        self._expect_names(reply, draft := draft_of(created[0]))
        await self.settle()
        return draft

    async def stream(self, chat: SaltedChat) -> str:
        said = chat.stream()
        await self.expect_at_relay(chat, said, "the chat's new text")
        return said

    async def read(self, chat: SaltedChat) -> None:
        data = (await self.do("read", chat)).get("data")
        content = chat.host.resources[chat.reference]
        self.equal(data, base64.b64encode(content.encode()).decode(), "content")

    async def hold(self, step: str, chat: SaltedChat, /, **members: Any) -> str:
        """The id of a request whose call the host takes, and leaves unanswered as `held`.

        The steps of a restore are `session` and `chat`. Any other is a request of that name.
        """
        host, kind = chat.host, "restore" if step in ("session", "chat") else step
        method = _METHODS.get(kind, "dispatchAction")
        await self.catch_up()
        host.hold(method, lambda call: step != "chat" or call.channel == chat.uri)
        about = None if kind == "create" else chat
        request_id = self.send(kind, about, host=self.name_of(host), **members)
        self.held = await host.take(method, last=True)
        if kind in ACTIONS:
            await self.expect_waiting(request_id)
        return request_id

    async def release(self, refusal: str = "") -> SaltedChat:
        """The host answers after all, or refuses so. Gives the chat that the call was about."""
        if self.held.action:  # Its echo may cross an unsubscribe.
            self.held.client.subscribed.add(self.held.channel)
        for call in (self.held, *self.host.held.drain()):
            if not refusal:
                self.host.serve(call)
            elif call.action:
                self.host.echo(call, refusal)
            else:
                call.fail(Code.INTERNAL_ERROR, refusal, meta("an-error"))
        await self.settle()
        return draft_of(self.held) if self.held.method == "createSession" else self.chat

    async def expect_waiting(self, request_id: str) -> None:
        await self.give_time(500)  # Less than any wait for an echo.
        early = (self.reply_to(request_id) or {}).get("type") == "result"
        self.check(not early, "it reports success with no echo of that action", RECEIPTS)

    async def expect_failed(self, request_id: str, rule: str | None = RECEIPTS) -> None:
        with blaming(rule):
            self.equal((await self.reply(request_id))["type"], "failure", "reply")

    async def expect_at_relay(self, chat: SaltedChat, said: str, what: str) -> None:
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
        return {channel for host in self.hosts for channel in host.subscribes()}

    def effects(self) -> list[HostCall]:
        """The calls that make a host read, write or run something."""
        methods = ("dispatchAction", *_METHODS.values())
        calls = (call for host in self.hosts for call in host.calls() if call.method in methods)
        return [call for call in calls if (call.method, call.channel) != ("subscribe", ROOT)]

    def actions(self) -> list[JsonObject]:
        return [call.action for call in self.effects() if call.method == "dispatchAction"]

    async def expect_actions(self, *kinds: str) -> None:
        await self.give_time()
        self.equal([each.get("type") for each in self.actions()], [*kinds], "actions at the host")

    def _expect_names(self, reply: JsonObject, chat: SaltedChat) -> None:
        names = (reply.get("session"), reply.get("chat"))
        self.equal(names, (chat.session, chat.uri), "ids in the reply", IDS)


class TwoHostScene(ControlScene):
    """`chats[1]` is on the second host."""

    host_count = 2
