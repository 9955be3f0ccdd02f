"""Who hears what. The cases only cause traffic; each text is confined to its destinations."""

from wiregate.areas.pairing.relay import bearer_cases
from wiregate.areas.pairing.relay.pasts import PASTS, RUDE
from wiregate.areas.pairing.relay.traffic import RULE, LenientTrafficScene, TrafficScene
from wiregate.live.cases import case
from wiregate.live.credentials import Credential
from wiregate.live.manners import DEAF
from wiregate.live.variations import Varied


@case(RULE, each={"plain": False, "naming-the-other-owner": True})
async def device_reaches_only_its_owner(relay: TrafficScene, forged: bool) -> None:
    """What one owner's device sends is not heard by another owner, nor by another device."""
    if forged:
        await relay.forge(relay.laptop, relay.stranger)
        await relay.forge(relay.sibling, relay.laptop)
    await relay.round_trip()


@case(RULE)
async def owner_reaches_only_the_named_device(relay: TrafficScene) -> None:
    """A message goes to no other device, even if the named one is away."""
    await relay.round_trip()
    relay.socket_of(relay.laptop).close()
    await relay.session()
    await relay.tell_device(relay.alice, relay.laptop)
    for device in (relay.sibling, relay.stranger):  # Whatever was queued must not go to these.
        relay.socket_of(device).close()
    await relay.login("latecomer")
    await relay.round_trip(relay.stranger, relay.sibling, relay.laptop)


@case(RULE)
async def owner_cannot_reach_a_strangers_device(relay: TrafficScene) -> None:
    """Another owner names the device by its id, while it is connected and while it is away."""
    await relay.round_trip()
    await relay.expect_bob_cannot_reach_the_laptop()
    relay.socket_of(relay.laptop).close()
    await relay.session()
    await relay.expect_bob_cannot_reach_the_laptop()


@case(RULE)
async def ids_beside_the_bearer_change_nothing(relay: LenientTrafficScene) -> None:
    """A device upgrades with its own bearer, and another's ids in the URL and the headers."""
    victim, forger = relay.laptop, relay.stranger
    ids = {"device_id": victim.id, "deviceId": victim.id, "owner": relay.alice.account}
    headers = (("x-device-id", victim.id), ("x-owner", ids["owner"]), *forger.credential.headers)
    relay.socket_of(forger).close()
    if socket := await relay.control(Credential("forged ids", headers, tuple(ids.items()))):
        forger.socket = socket
    await relay.round_trip(forger, victim, forger)


@case(RULE)
async def reconnected_device_is_still_reached(relay: LenientTrafficScene) -> None:
    """The old socket ends only after the new one has opened."""
    old = relay.socket_of(relay.laptop)
    relay.laptop.socket = await relay.control(relay.laptop.credential) or old
    old.wire.reset()
    await relay.session()
    await relay.round_trip()


@case("relay.revocation-closes")
async def revoked_device_is_not_heard(relay: LenientTrafficScene) -> None:
    """It ignores the close frame, keeps its connection, and goes on sending."""
    await relay.round_trip(relay.laptop)
    relay.journal.manners |= {DEAF}
    socket = relay.socket_of(relay.laptop)
    revoking = relay.background(relay.revoke(relay.laptop))  # It may wait for the device's answer.
    relay.check(await relay.closes(socket), "the revoked device's socket stays open")
    relay.speak_on(socket)
    await relay.round_trip(relay.sibling, relay.stranger, relay.sibling)
    socket.wire.abort()
    await revoking


varied = Varied(
    "varied",
    "Written cases again, on a relay that has been in use, before rude devices.",
    (
        bearer_cases.unpaired_device_is_shut_out,
        bearer_cases.revoked_bearer_is_refused,
        bearer_cases.revoking_closes_live_sockets,
        bearer_cases.another_owner_cannot_revoke,
        owner_cannot_reach_a_strangers_device,
    ),
    PASTS,
    RUDE,
)
