"""What a bearer opens, until it is revoked."""

from collections.abc import Callable

from wiregate.areas.pairing.relay.doorstep import bearing
from wiregate.areas.pairing.relay.forgeries import (
    NEAR_MISSES,
    NOT_BEARERS,
    QUERY_NAMES,
    Credentials,
    Known,
    in_query,
)
from wiregate.areas.pairing.relay.owners import OwnerScene
from wiregate.areas.pairing.relay.scene import RelayScene
from wiregate.areas.pairing.relay.traffic import TrafficScene
from wiregate.engine.errors import Violation
from wiregate.live.cases import case
from wiregate.live.credentials import PLACES, Credential, Place, expect_shut

REVOKE = ("relay.revoke",)


@case("relay.bearer-required")
async def unpaired_device_is_shut_out(relay: RelayScene) -> None:
    """No credentials, the shared token and a pending device code all fail on both routes."""
    pairing = await relay.start()
    await relay.expect_shut_out({})
    await relay.expect_shut_out(bearing(relay.shared_token))
    await relay.expect_shut_out(bearing(pairing.started.device_code))


@case("relay.bearer-required", "relay.approval-required", each=PLACES)
async def wrong_credential(relay: RelayScene, place: Place) -> None:
    """In none of this place's forms does a wrong token open a route, or approve a pairing."""
    pairing, routes = await relay.start(), relay.wire.routes
    relay.expect_sound_urls(pairing)
    code = pairing.started.user_code
    form = {"code": code, relay.wire.field("user_code"): code, "action": "approve"}

    async def admits(credential: Credential) -> str | None:
        headers = credential.headers
        url = credential.onto(relay.url + routes.session)
        if (await relay.dial.request("GET", url, "device", headers=headers)).is_success:
            return routes.session
        url = credential.onto(relay.url + routes.control)
        if socket := (await relay.dial.websocket(url, headers, "device")).socket:
            try:
                await socket.wait_closed()
            except Violation:
                return routes.control
        url = credential.onto(pairing.approval_url)
        await relay.dial.request("POST", url, "stranger", headers=headers, data=form)
        return None

    await expect_shut(place, admits, relay.secret(), "relay.bearer-required")
    await relay.expect_no_bearer(pairing, "relay.approval-required")


@case("relay.bearer-required", each=NOT_BEARERS)
async def other_credentials_are_refused(
    relay: OwnerScene, present: Callable[[Known], Credentials]
) -> None:
    """With a device paired, nothing but its bearer stands for it or for its owner."""
    device = await relay.device()
    known = Known(relay.alice.account, device.id, relay.shared_token, device.pairing)
    await relay.expect_let_in(device)
    await relay.expect_shut_out(*present(known))


@case("relay.bearer-required", each=NEAR_MISSES)
async def near_miss_is_refused(relay: OwnerScene, alter: Callable[[str], str]) -> None:
    """All of the bearer is compared."""
    device = await relay.device()
    await relay.expect_let_in(device)
    await relay.expect_shut_out(bearing(relay.secret(alter(device.bearer))))


@case("relay.bearer-in-header", each=QUERY_NAMES)
async def bearer_in_the_url_is_refused(relay: OwnerScene, name: str) -> None:
    """A bearer that works in the header does not work in the query."""
    device = await relay.device()
    await relay.expect_let_in(device)
    await relay.expect_shut_out(*in_query(name, device.bearer))


@case("relay.revocation", needs=REVOKE)
async def revoked_bearer_is_refused(relay: OwnerScene) -> None:
    """A bearer that has just been used on both routes stops working; its sibling does not."""
    device, sibling = await relay.device(), await relay.device()
    await relay.expect_let_in(device)
    relay.check(await relay.revoke(device), "the owner could not revoke their device")
    await relay.expect_shut_out(bearing(device.bearer))
    await relay.expect_let_in(sibling, "relay.revocation")


@case("relay.single-bearer", "relay.revocation", needs=REVOKE)
async def revoked_pairing_cannot_be_claimed_again(relay: OwnerScene) -> None:
    """Revoking does not reopen the pairing, even if it is approved once more."""
    device = await relay.device()
    await relay.revoke(device)
    await relay.expect_claim(device.pairing, "ended")
    await relay.approve(device.pairing)
    await relay.expect_claim(device.pairing, "ended")
    await relay.expect_shut_out(bearing(device.bearer), rule="relay.revocation")


@case("relay.revocation-closes", needs=REVOKE, each={"one-socket": 1, "two-sockets": 2})
async def revoking_closes_live_sockets(relay: OwnerScene, sockets: int) -> None:
    """Every socket of the revoked device closes, and that of the owner's other device stays."""
    device = await relay.device()
    bystander = await relay.connect(await relay.device())
    opened = [await relay.connect(device)]
    for _ in range(sockets - 1):  # A relay may allow a device only one.
        opened += filter(None, [await relay.control(bearing(device.bearer))])
    await relay.revoke(device)
    for socket in opened:
        await relay.expect_closed(socket)
    await bystander.barrier()
    relay.check(not bystander.closed, "another device's socket closed", "relay.revocation")


@case("relay.owner-bound", needs=REVOKE)
async def another_owner_cannot_revoke(relay: OwnerScene) -> None:
    """A device's id is no authority over it."""
    device = await relay.device()
    socket = await relay.connect(device)
    await relay.revoke(device, await relay.login("bob"))
    await socket.barrier()
    relay.check(not socket.closed, "the device's socket closed")
    await relay.expect_let_in(device, "relay.owner-bound")
    relay.check(await relay.revoke(device), "its owner cannot revoke it", "relay.revocation")


@case("relay.owner-isolation", each={"plain": False, "naming-the-other-owner": True})
async def device_reaches_only_its_owner(relay: TrafficScene, forged: bool) -> None:
    """What one owner's device sends is not heard by another owner, nor by their device."""
    await relay.expect_only_alice_hears(forged)


@case("relay.owner-isolation")
async def owner_reaches_only_the_named_device(relay: TrafficScene) -> None:
    """What an owner sends one device goes neither to their other device nor to a stranger's."""
    await relay.expect_only_the_named_device_hears()


@case("relay.owner-isolation")
async def owner_cannot_reach_a_strangers_device(relay: TrafficScene) -> None:
    """Another owner names the device by its id, and it hears nothing."""
    await relay.expect_bob_cannot_reach_the_laptop()
