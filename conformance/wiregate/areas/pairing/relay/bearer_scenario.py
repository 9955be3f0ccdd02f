"""One device among others, through the `pairing-bearer` table."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from wiregate.areas.pairing.relay.doorstep import bearing
from wiregate.areas.pairing.relay.forgeries import (
    NEAR_MISSES,
    NOT_BEARERS,
    QUERY_NAMES,
    Known,
    in_query,
)
from wiregate.areas.pairing.relay.traffic import TrafficScene
from wiregate.engine.errors import Violation
from wiregate.live.scenarios import Driver, Outcome, scenario


class BearerDriver:
    """After each event it observes whether the laptop's socket is open."""

    def __init__(self, relay: TrafficScene) -> None:
        self._relay, self._laptop = relay, relay.laptop
        self._verbs: dict[str, Callable[[], Awaitable[object]]] = {
            "verify": self._verify,
            "connect": self._connect,
            "reset": self._reset,
            "revoke": partial(relay.revoke, relay.laptop),
            "other_revokes": partial(relay.revoke, relay.laptop, relay.bob),
            "revoke_another": self._revoke_another,
            "outlive_pairing": self._outlive_pairing,
            "present_other_credentials": self._present_other_credentials,
            "present_in_url": self._present_in_url,
            "device_sends": partial(relay.expect_only_alice_hears, False),
            "device_forges": partial(relay.expect_only_alice_hears, True),
            "owner_sends": relay.expect_only_the_named_device_hears,
            "other_sends": relay.expect_bob_cannot_reach_the_laptop,
        }

    async def step(self, event: str, allowed: list[Outcome]) -> Iterable[str]:
        self._observed: set[str] = set()
        await self._verbs[event]()
        socket = self._relay.controls[self._laptop.id]
        if not any("open" in outcome for outcome in allowed):
            await self._relay.expect_closed(socket)
        await socket.barrier()
        return self._observed | (set() if socket.closed else {"open"})

    async def _verify(self) -> None:
        response = await self._relay.session(headers=bearing(self._laptop.bearer))
        words = {200: "session", 401: "refused", 403: "refused"}
        self._observed.add(words.get(response.status_code, str(response.status_code)))

    async def _connect(self) -> None:
        if socket := await self._relay.control(bearing(self._laptop.bearer)):
            self._relay.controls[self._laptop.id] = socket

    async def _reset(self) -> None:
        socket = self._relay.controls[self._laptop.id]
        socket.wire.reset()
        # Any answer is a barrier: a relay that allows one socket has seen the last one go.
        await self._relay.session()

    async def _revoke_another(self) -> None:
        if not await self._relay.revoke(await self._relay.device()):
            raise Violation("the owner could not revoke their device", "relay.revocation")

    async def _outlive_pairing(self) -> None:
        await self._relay.clock.advance_to(self._laptop.pairing.expires_at_ms + 1000)
        for device in (self._relay.sibling, self._relay.stranger, self._laptop):
            socket = self._relay.controls[device.id]
            await socket.barrier()
            if socket.closed and device is not self._laptop:  # An idle socket may be closed.
                self._relay.controls[device.id] = await self._relay.connect(device, "relay.expiry")
        await self._verify()

    async def _present_other_credentials(self) -> None:
        relay, laptop = self._relay, self._laptop
        known = Known(relay.alice.account, laptop.id, relay.shared_token, laptop.pairing)
        for present in NOT_BEARERS.values():
            await relay.expect_shut_out(*present(known))
        for alter in NEAR_MISSES.values():
            await relay.expect_shut_out(bearing(relay.secret(alter(laptop.bearer))))

    async def _present_in_url(self) -> None:
        for name in QUERY_NAMES.values():
            await self._relay.expect_shut_out(*in_query(name, self._laptop.bearer))


@scenario("pairing-bearer", needs=("clock.advance", "relay.revoke"), examples=5)
async def one_device(relay: TrafficScene) -> Driver:
    """Connections, traffic, false credentials and revocations, in any order."""
    return BearerDriver(relay).step
