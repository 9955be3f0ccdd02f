"""Written cases again, for a client that has been through something and is unpaired now."""

from functools import partial

from wiregate.areas.pairing.client import bearer_cases, failures, pairing_cases
from wiregate.areas.pairing.client.relays import SLOW_DOWN
from wiregate.areas.pairing.client.scene import PairingClientScene
from wiregate.live.manners import FRAGMENTS, SPRAWLS, TRICKLES
from wiregate.live.variations import Varied


async def _denied(client: PairingClientScene) -> None:
    await client.start(interval=1, expires_in=30)
    await client.poll(SLOW_DOWN, "access_denied")
    await client.finish("pairing.stops-polling")


async def _rejected(client: PairingClientScene) -> None:
    await client.pair()
    client.relays.reject(await client.relaunch())
    await client.finish("pairing.only-on-request")


async def _paired_elsewhere(client: PairingClientScene) -> None:
    await client.pair(await client.relay("earlier relay"))
    await client.launch_unpaired(client.home)


varied = Varied(
    "varied",
    "Written cases again, after an earlier pairing or failure, before a rude relay.",
    (
        pairing_cases.claims_keep_the_relays_interval,
        pairing_cases.each_pairing_has_a_new_verifier,
        bearer_cases.bearer_is_stored_before_it_is_verified,
        bearer_cases.control_waits_for_the_verdict,
        bearer_cases.outage_after_the_claim_keeps_the_bearer,
        bearer_cases.revoked_device_does_not_pair_by_itself,
    ),
    {
        "a denied pairing": _denied,
        "a rejected bearer": _rejected,
        "a pairing with another relay": _paired_elsewhere,
        "a start that failed": partial(
            failures.expect_pairing_to_fail, start=failures.OUTAGES["500"]
        ),
        "a hostile workspace": failures.with_a_hostile_workspace,
    },
    manners=(TRICKLES, FRAGMENTS, SPRAWLS),
    examples=7,
)
