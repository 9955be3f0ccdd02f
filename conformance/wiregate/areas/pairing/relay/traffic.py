"""A relay with two owners and three connected devices. Each text has its own destinations."""

import json
import secrets
from typing import Any, ClassVar

from wsproto.connection import Connection, ConnectionType
from wsproto.events import TextMessage

from wiregate.areas.pairing.relay.owners import Device, Owner, OwnerScene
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
        for device in (self.stranger, self.laptop, self.sibling):
            await self.connect(device)

    async def check_invariants(self) -> None:
        await self.settle()

    def socket_of(self, device: Device) -> WebSocket:
        assert device.socket is not None
        return device.socket

    def _text(self, what: str, rule: str, owner: Owner | None, device: Device | None) -> str:
        """Only that owner's app and that device may be sent it."""

        def may_hear(entry: Entry, _place: str) -> bool:
            if entry.kind == "message" and entry.on:
                return bool(device and device.bearer in entry.on.header("authorization"))
            return entry.name != "heard" or bool(owner and entry.data["owner"] == owner.name)

        self.confinement.add(text := secrets.token_hex(10), what, rule, may_hear)
        return text

    async def tell_device(self, owner: Owner, device: Device) -> str:
        to = device if device.owner == owner else None
        text = self._text("an owner's message to one device", RULE, owner, to)
        await self.act(owner, "send", device_id=device.id, text=text)
        return text

    def tell_owner(self, device: Device, /, **members: Any) -> str:
        text = self._text("a device's message to its owner", RULE, device.owner, device)
        told = {"error": text} if members.get("type") == "failure" else {}
        self.socket_of(device).send(_update(text) | told | members)
        return text

    def speak_on(self, socket: WebSocket) -> None:
        """As a revoked device that has not heeded the close frame."""
        text = self._text("a revoked device's message", "relay.revocation-closes", None, None)
        frame = json.dumps(_update(text))
        socket.wire.sent(frame, "message", on=socket.upgrade)
        socket.wire.write(Connection(ConnectionType.CLIENT).send(TextMessage(frame)))

    async def round_trip(self, *devices: Device) -> None:
        """The control for every absence here, and a barrier for each device and its owner."""
        for device in devices or (self.laptop, self.sibling, self.stranger):
            await self._there_and_back(device)

    async def _there_and_back(self, device: Device) -> None:
        socket, hooks = self.socket_of(device), self.hooks
        await socket.barrier()
        if socket.closed:  # A fair answer to a forgery, or to a long silence.
            socket = await self.connect(device)
        down = await self.tell_device(device.owner, device)
        await self.until(lambda: down in str(socket.received), "the owner's message at the device")
        up = self.tell_owner(device)
        if hooks and not self.routed("login"):  # Only the hook's owners have an app that reports.
            await self.until(lambda: up in str(hooks.emitted("heard")), "a message at its owner")

    async def forge(self, forger: Device, victim: Device) -> None:
        """One device sends each kind of frame under the ids of another, and of its last request."""
        for kind in ("result", "failure", "update"):
            await self.round_trip(victim)  # So that its request is the newest, and unanswered.
            asked = [frame for frame in self.socket_of(victim).received if isinstance(frame, dict)]
            self.tell_owner(forger, type=kind, id=asked[-1].get("id") if asked else 1)
            await self.round_trip(forger)
        account = victim.owner.account
        names = {"owner": account, "account_id": account, "device_id": victim.id, "to": victim.id}
        for frame in (
            {"type": "hello", **names},
            {"type": "send", "id": "1", **names},
            names,
        ):
            self.tell_owner(forger, **frame)
            await self.round_trip(forger)
        await self.round_trip(victim)

    async def expect_bob_cannot_reach_the_laptop(self) -> None:
        if self.laptop.id != self.stranger.id:  # Where ids are names, that is his own device.
            await self.tell_device(self.bob, self.laptop)
        await self.round_trip(self.stranger, self.laptop)


def _update(text: str) -> dict[str, Any]:
    return {"type": "update", "host": "h", "chat": "c", "text": text, "state": {"title": text}}


class LenientTrafficScene(TrafficScene):
    needs, wants = (), ("login", "decide", "revoke", "send")
