"""A relay with two owners and three connected devices. Each text has its own destinations."""

import asyncio
import json
import secrets
from typing import Any, ClassVar

from wsproto.connection import Connection, ConnectionType
from wsproto.events import BytesMessage, Message, TextMessage

from wiregate.areas.pairing.relay.owners import OwnerScene
from wiregate.areas.pairing.relay.parties import Device, Owner
from wiregate.live.trace import Entry
from wiregate.live.websocket import WebSocket

RULE = "relay.owner-isolation"


class TrafficScene(OwnerScene):
    """`laptop` and `sibling` are Alice's. `stranger` is Bob's, and has the laptop's name.

    Bob's name begins with Alice's.
    """

    needs: ClassVar[tuple[str, ...]] = (*OwnerScene.needs, "relay.send")

    async def setup(self) -> None:
        await super().setup()
        self.bob = await self.login(self.alice.name)
        self.laptop, self.sibling = await self.device(), await self.device()
        self.stranger = await self.device(self.bob, self.laptop.pairing.name)
        # At once, so that whatever one upgrade keeps across a wait meets the others.
        await asyncio.gather(*map(self.connect, (self.stranger, self.laptop, self.sibling)))

    def _text(self, what: str, rule: str, owner: Owner | None, device: Device | None) -> str:
        """Only that owner's app and that device may be sent it."""

        def may_hear(entry: Entry, _place: str) -> bool:
            if entry.kind == "message" and entry.on:
                return bool(device and device.bearer in entry.on.header("authorization"))
            if entry.name != "heard":
                return True
            name = entry.data["owner"]
            return bool(owner and self.aliases.get(name, name) == owner.name)

        self.confinement.add(text := secrets.token_hex(10), what, rule, may_hear)
        return text

    async def tell_device(self, owner: Owner, device: Device) -> str:
        to = device if device.owner == owner else None
        text = self._text("an owner's message to one device", RULE, owner, to)
        await self.act(owner, "send", device_id=device.id, text=text)
        return text

    async def tell_nobody(self, owner: Owner, device_id: str) -> None:
        """That id is of no device of theirs."""
        text = self._text("a message to no device", RULE, owner, None)
        await self.attempt("send", owner, device_id=device_id, text=text)

    async def interleave(self, *devices: Device) -> None:
        """Each device sends half of a message before any sends the rest."""
        texts = [self._text("a device's message to its owner", RULE, d.owner, d) for d in devices]
        halves = [json.dumps(_update(text)).partition('"state"') for text in texts]
        for last in (False, True):
            for device, (head, *rest) in zip(devices, halves, strict=True):
                half = "".join(rest) if last else head
                device.socket.send_frame(TextMessage(half, message_finished=last))
                await device.socket.barrier()
        for text in texts if not self.stated.model_fields_set else ():  # No binding maps these.
            await self._expect_heard(text)

    def tell_owner(self, device: Device, /, **members: Any) -> str:
        text = self._text("a device's message to its owner", RULE, device.owner, device)
        told = {"error": text} if members.get("type") == "failure" else {}
        device.socket.send(_update(text) | told | members)
        return text

    def speak_on(self, socket: WebSocket) -> None:
        """As a revoked device that has not heeded the close frame."""
        text = self._text("a revoked device's message", "relay.revocation-closes", None, None)
        answers = ({"type": kind, "id": _last_id(socket)} for kind in ("result", "failure"))
        frames = [json.dumps(_update(text) | members) for members in ({}, *answers)]
        messages: list[Message[Any]] = [*map(TextMessage, frames), BytesMessage(frames[0].encode())]
        for message in messages:
            socket.wire.sent(message.data, "message", on=socket.upgrade)
            socket.wire.write(Connection(ConnectionType.CLIENT).send(message))

    async def round_trip(self, *devices: Device) -> None:
        """The control for every absence here, and a barrier for each device and its owner."""
        for device in devices or (self.laptop, self.sibling, self.stranger):
            await device.socket.barrier()
            if device.socket.closed:  # A fair answer to a forgery, or to a long silence.
                await self.connect(device)
            await self._expect_at(device.socket, await self.tell_device(device.owner, device))
            await self._expect_heard(self.tell_owner(device))

    async def _expect_at(self, socket: WebSocket, down: str) -> None:
        await self.until(lambda: down in str(socket.received), "the owner's message at the device")

    async def _expect_heard(self, up: str) -> None:
        hooks = self.instance
        if hooks and not self.routed("login"):  # Only the hook's owners have an app that reports.
            await self.until(lambda: up in str(hooks.emitted("heard")), "a message at its owner")

    async def forge(self, forger: Device, victim: Device) -> None:
        """One device sends each kind of frame under the ids of another, and of its last request."""
        for kind in ("result", "failure", "update"):
            await self.round_trip(victim)  # So that its request is the newest, and unanswered.
            self.tell_owner(forger, type=kind, id=_last_id(victim.socket))
            await self.round_trip(forger)
        account = victim.owner.account
        names = {"owner": account, "account_id": account, "device_id": victim.id, "to": victim.id}
        for kind in ("hello", "send", "catalog", "result", "failure", "update"):
            self.tell_owner(forger, type=kind, id="1", **names)
            await self.round_trip(forger)
        await self.round_trip(victim)

    async def expect_bob_cannot_reach_the_laptop(self) -> None:
        if self.laptop.id != self.stranger.id:  # Where ids are names, that is his own device.
            await self.tell_device(self.bob, self.laptop)
        await self.round_trip(self.stranger, self.laptop)


def _last_id(socket: WebSocket) -> Any:
    asked = [frame for frame in socket.received if isinstance(frame, dict)]
    return asked[-1].get("id") if asked else 1


def _update(text: str) -> dict[str, Any]:
    return {"type": "update", "host": "h", "chat": "c", "text": text, "state": {"title": text}}


class LenientTrafficScene(TrafficScene):
    needs, wants = (), ("login", "decide", "revoke", "send")
