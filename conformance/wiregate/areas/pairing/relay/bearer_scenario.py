"""One device among others, through the `pairing-bearer` table."""

from collections.abc import Iterable
from functools import partial

from wiregate.areas.pairing.relay.doors import bearing
from wiregate.areas.pairing.relay.forgeries import NEAR_MISSES, NOT_BEARERS, QUERY_NAMES, Known
from wiregate.areas.pairing.relay.traffic import TrafficScene
from wiregate.live.credentials import Credential
from wiregate.live.observing import Actions, Observer
from wiregate.live.scenarios import Driver, scenario


class DeviceObserver(Observer[TrafficScene]):
    """After each event it observes whether the laptop's socket is open."""

    def actions(self) -> Actions:
        relay = self.scene
        return {
            "revoke": partial(relay.revoke, relay.laptop),
            "other_revokes": self._other_revokes,
            "device_sends": partial(relay.round_trip, relay.laptop, relay.stranger),
            "device_forges": partial(relay.forge, relay.laptop, relay.stranger),
            "owner_sends": relay.round_trip,
            "other_sends": relay.expect_bob_cannot_reach_the_laptop,
        }

    async def look(self) -> Iterable[str]:
        socket = self.scene.socket_of(self.scene.laptop)
        await socket.barrier()
        return () if socket.closed else ("open",)

    async def verify(self) -> None:
        status = (await self.scene.session(self.scene.laptop.credential)).status_code
        self.noted.add({200: "session", 401: "refused", 403: "refused"}.get(status, str(status)))

    async def connect(self) -> None:
        laptop = self.scene.laptop
        laptop.socket = await self.scene.control(laptop.credential) or laptop.socket

    async def reset(self) -> None:
        self.scene.socket_of(self.scene.laptop).wire.reset()
        # Any answer is a barrier: a relay that allows one socket has seen the last one go.
        await self.scene.session()

    async def _other_revokes(self) -> None:
        await self.scene.revoke(self.scene.laptop, await self.scene.login("carol"))

    async def revoke_another(self) -> None:
        taken = await self.scene.revoke(await self.scene.device())
        self.scene.check(taken, "the owner could not revoke their device")

    async def outlive_pairing(self) -> None:
        await self.scene.outlive(self.scene.laptop.pairing)
        await self.verify()

    async def present_other_credentials(self) -> None:
        relay = self.scene
        for present in NOT_BEARERS.values():
            await relay.expect_shut_out(present(Known(relay.laptop, relay.shared_token)))
        for alter in NEAR_MISSES.values():
            wrong = relay.secret(alter(relay.laptop.bearer))
            await relay.expect_shut_out(bearing(wrong, "a near miss"))

    async def present_in_url(self) -> None:
        for name in QUERY_NAMES.values():
            query = ((name, self.scene.laptop.bearer),)
            await self.scene.expect_shut_out(Credential(f"?{name}=", query=query))


@scenario("pairing-bearer", needs=("clock.advance", "relay.revoke"), examples=2)
async def one_device(relay: TrafficScene) -> Driver:
    """Connections, traffic, false credentials and revocations, in any order."""
    return DeviceObserver(relay).step
