"""One device among others, through the `pairing-bearer` table."""

from collections.abc import Iterable
from functools import partial

from wiregate.areas.pairing.relay.forgeries import IN_URL, NEAR_MISSES, NOT_BEARERS, Forgery
from wiregate.areas.pairing.relay.traffic import TrafficScene
from wiregate.live.observing import Actions, Observer, observed


@observed("pairing-bearer", "one-device", needs=("clock.advance", "relay.revoke"), examples=2)
class DeviceObserver(Observer[TrafficScene]):
    """Connections, traffic, false credentials and revocations, in any order.

    After each event it observes whether the laptop's socket is open.
    """

    def actions(self) -> Actions:
        relay = self.scene
        return {
            "revoke": partial(relay.revoke, relay.laptop),
            "reset": partial(relay.disconnect, relay.laptop, abruptly=True),
            "present_other_credentials": partial(self._present, NOT_BEARERS | NEAR_MISSES),
            "present_in_url": partial(self._present, IN_URL),
            "other_revokes": self._other_revokes,
            "device_sends": partial(relay.round_trip, relay.laptop, relay.stranger),
            "device_forges": partial(relay.forge, relay.laptop, relay.stranger),
            "owner_sends": relay.round_trip,
            "other_sends": relay.expect_bob_cannot_reach_the_laptop,
        }

    async def look(self) -> Iterable[str]:
        socket = self.scene.laptop.socket
        await socket.barrier()
        return () if socket.closed else ("open",)

    async def verify(self) -> None:
        status = (await self.scene.session(self.scene.laptop.credential)).status_code
        self.noted.add({200: "session", 401: "refused", 403: "refused"}.get(status, str(status)))

    async def connect(self) -> None:
        laptop = self.scene.laptop
        laptop.socket = await self.scene.control(laptop.credential) or laptop.socket

    async def _other_revokes(self) -> None:
        await self.scene.revoke(self.scene.laptop, await self.scene.login("carol"))

    async def revoke_another(self) -> None:
        taken = await self.scene.revoke(await self.scene.device())
        self.scene.check(taken, "the owner could not revoke their device")

    async def outlive_pairing(self) -> None:
        await self.scene.outlive(self.scene.laptop.pairing)
        await self.verify()

    async def _present(self, forgeries: dict[str, Forgery]) -> None:
        for forge in forgeries.values():
            await self.scene.expect_shut_out(*forge(self.scene, self.scene.laptop))
