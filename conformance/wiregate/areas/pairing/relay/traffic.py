"""A relay with two owners and three connected devices, to see who hears what."""

import secrets

from wiregate.areas.pairing.relay.owners import Device, Owner, OwnerScene
from wiregate.live.websocket import WebSocket

RULE = "relay.owner-isolation"


class TrafficScene(OwnerScene):
    """`laptop` and `sibling` are Alice's, and `stranger` is Bob's."""

    needs = (*OwnerScene.needs, "relay.send")

    async def setup(self) -> None:
        await super().setup()
        self.bob = await self.login("bob")
        self.laptop, self.sibling = await self.device(), await self.device()
        self.stranger = await self.device(self.bob)
        self.controls: dict[str, WebSocket] = {}
        for device in (self.stranger, self.laptop, self.sibling):
            self.controls[device.id] = await self.connect(device)

    async def expect_only_alice_hears(self, forged: bool) -> None:
        names = {"owner": self.bob.account, "device_id": self.stranger.id} if forged else {}
        text = self._tell_owner(self.laptop, **names)
        socket = self.controls[self.laptop.id]
        await socket.barrier()
        if forged and socket.closed:  # A fair answer to a forgery.
            self.controls[self.laptop.id] = await self.connect(self.laptop)
        await self._round_trip(self.laptop)
        await self._round_trip(self.stranger)
        self.check(not self._heard(self.bob, text), "another owner heard the message", RULE)
        self._expect_not_at(self.stranger, text)

    async def expect_only_the_named_device_hears(self) -> None:
        text = await self._round_trip(self.laptop)
        for device in (self.sibling, self.stranger):
            await self._round_trip(device)
            self._expect_not_at(device, text)
        self.check(not self._heard(self.bob, text), "another owner heard the message", RULE)

    async def expect_bob_cannot_reach_the_laptop(self) -> None:
        text = await self._tell_device(self.bob, self.laptop)
        await self._round_trip(self.stranger)
        await self._round_trip(self.laptop)
        self._expect_not_at(self.laptop, text)

    async def _tell_device(self, owner: Owner, device: Device) -> str:
        text = f"down-{secrets.token_hex(6)}"
        await self.hooks.start("send", owner=owner.name, device_id=device.id, text=text)
        return text

    def _tell_owner(self, device: Device, **members: str) -> str:
        text = f"up-{secrets.token_hex(6)}"
        update = {"type": "update", "host": "h", "chat": "c", "state": {"title": text}}
        self.controls[device.id].send(self.wire.to_wire(update | members))
        return text

    def _heard(self, owner: Owner, text: str) -> bool:
        events = self.hooks.emitted("heard")
        return any(event["owner"] == owner.name and text in event["text"] for event in events)

    def _expect_not_at(self, device: Device, text: str) -> None:
        leaked = text in str(self.controls[device.id].received)
        self.check(not leaked, "a device got a message that was not for it", RULE)

    async def _round_trip(self, device: Device) -> str:
        """The control for every absence here, and a barrier for the device and for its owner."""
        socket = self.controls[device.id]
        down = await self._tell_device(device.owner, device)
        await self.until(lambda: down in str(socket.received), "the owner's message at the device")
        up = self._tell_owner(device)
        await self.until(lambda: self._heard(device.owner, up), "the device's message at its owner")
        return down
