"""Who hears what. The cases only cause traffic; each text is confined to its destinations."""

import asyncio

from wiregate.areas.pairing.relay import bearer_cases
from wiregate.areas.pairing.relay.pasts import varied_on_a_used_relay
from wiregate.areas.pairing.relay.traffic import RULE, LenientTrafficScene, TrafficScene
from wiregate.live.cases import case
from wiregate.live.credentials import Credential
from wiregate.live.manners import DEAF
from wiregate.live.server_scene import members_of


@case(RULE, each={"plain": False, "naming-the-other-owner": True})
async def device_reaches_only_its_owner(relay: TrafficScene, forged: bool) -> None:
    """What one owner's device sends is not heard by another owner, nor by another device."""
    if forged:
        await relay.forge(relay.laptop, relay.stranger)
        await relay.forge(relay.sibling, relay.laptop)
    else:
        await relay.lookalike_of(relay.alice)
        devices = (relay.laptop, relay.stranger, relay.sibling)
        await asyncio.gather(*map(relay.round_trip, devices))
        await relay.interleave(*devices)
        relay.tell_owner(relay.laptop, data="x" * 100_000)
    await relay.round_trip()


@case(RULE)
async def owner_reaches_only_the_named_device(relay: TrafficScene) -> None:
    """A message goes to no other device, even if the named one is away."""
    await relay.round_trip()
    await relay.disconnect(relay.laptop)
    await relay.tell_device(relay.alice, relay.laptop)
    for near in {relay.sibling.id[:-1], f"{relay.sibling.id}0"} - {relay.laptop.id}:
        await relay.tell_nobody(relay.alice, near)
    for device in (relay.sibling, relay.stranger):  # Whatever was queued must not go to these.
        device.socket.close()
    await relay.login("latecomer")
    await relay.round_trip(relay.stranger, relay.sibling, relay.laptop)


@case(RULE)
async def owner_cannot_reach_a_strangers_device(relay: TrafficScene) -> None:
    """Another owner names the device by its id, while it is connected and while it is away."""
    await relay.round_trip()
    await relay.tell_nobody(relay.bob, relay.sibling.pairing.name)
    await relay.tell_nobody(await relay.lookalike_of(relay.alice), relay.sibling.id)
    if relay.stranger.id != relay.laptop.id:
        await relay.tell_device(relay.alice, relay.stranger)
    await relay.expect_bob_cannot_reach_the_laptop()
    await relay.disconnect(relay.laptop)
    await relay.expect_bob_cannot_reach_the_laptop()


@case(RULE)
async def ids_beside_the_bearer_change_nothing(relay: LenientTrafficScene) -> None:
    """A device upgrades with its own bearer, and another's ids and cookie beside it."""
    victim, forger = relay.laptop, relay.stranger
    ids = {"device_id": victim.id, "deviceId": victim.id, "owner": relay.alice.account}
    headers = (("x-device-id", victim.id), ("x-owner", ids["owner"]), *forger.credential.headers)
    cookies = [pair for pair in relay.alice.signed_in.headers if pair[0].lower() == "cookie"]
    forged = Credential("forged ids", (*headers, *cookies), tuple(ids.items()))
    said = members_of(await relay.session(forged)).get("owner", relay.bob.account)
    relay.equal(said, relay.bob.account, "owner of the device", "relay.owner-bound")
    forger.socket.close()
    forger.socket = await relay.control(forged) or forger.socket
    await relay.round_trip(forger, victim, forger)


@case(RULE)
async def reconnected_device_is_still_reached(relay: LenientTrafficScene) -> None:
    """The old socket ends only after the new one has opened. Many ended before it."""
    for _ in range(0 if relay.context.server else 12):
        await relay.disconnect(relay.laptop, abruptly=True)
        await relay.connect(relay.laptop)
    old = relay.laptop.socket
    relay.laptop.socket = await relay.control(relay.laptop.credential) or old
    old.wire.reset()
    await relay.session()
    await relay.round_trip()


@case("relay.revocation-closes")
async def revoked_device_is_not_heard(relay: LenientTrafficScene) -> None:
    """It ignores each close frame and goes on sending, also once its name is paired again."""
    laptop = relay.laptop
    await relay.round_trip(laptop)
    relay.journal.manners |= {DEAF}
    sockets = [laptop.socket, *filter(None, [await relay.control(laptop.credential)])]
    for socket in sockets[::-1]:  # A relay may allow a device only one.
        await socket.barrier()
    kept = [socket for socket in sockets if not socket.closed]
    revoking = relay.background(relay.revoke(laptop))  # It may wait for the device's answer.
    await relay.until(lambda: any(socket.closed for socket in kept), "the device's socket to close")
    relay.speak_on(next(socket for socket in kept if socket.closed))
    await relay.settled(
        lambda: relay.session(laptop.credential), lambda reply: not reply.is_success
    )
    sockets += filter(None, [await relay.control(laptop.credential)])
    for socket in sockets:
        relay.speak_on(socket)
    await relay.round_trip(relay.sibling, relay.stranger)
    heir = await relay.device(name=laptop.pairing.name)
    await relay.connect(heir)
    relay.speak_on(sockets[0])
    await relay.round_trip(heir, relay.sibling)
    for socket in sockets:
        socket.wire.abort()
    await revoking


@case(RULE)
async def heir_to_a_name_gets_no_old_message(relay: LenientTrafficScene) -> None:
    """What was sent to a device that was away, and then revoked, goes to no later device."""
    old = relay.laptop
    await relay.round_trip(old)
    await relay.disconnect(old)
    await relay.tell_device(relay.alice, old)
    await relay.revoke(old)
    await relay.tell_nobody(relay.alice, old.id)
    await relay.connect(heir := await relay.device(name=old.pairing.name))
    await relay.round_trip(heir, relay.sibling)


varied = varied_on_a_used_relay(
    bearer_cases.unpaired_device_is_shut_out,
    bearer_cases.revoked_bearer_is_refused,
    bearer_cases.revoking_closes_live_sockets,
    bearer_cases.another_owner_cannot_revoke,
    owner_cannot_reach_a_strangers_device,
)
