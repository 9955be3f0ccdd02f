"""What a relay may have been through before a case. Without hooks, only a crowd can come."""

from wiregate.areas.pairing.relay.guess_cases import in_a_row, takes_codes, wrong_codes
from wiregate.areas.pairing.relay.owners import OwnerScene
from wiregate.areas.pairing.relay.scene import RelayScene
from wiregate.live.cases import LiveCase
from wiregate.live.manners import FRAGMENTS, ONE_SHOT, TRICKLES
from wiregate.live.variations import Past, Varied


async def _crowd(relay: RelayScene) -> None:
    for number in range(4):
        await relay.try_start(f"Laptop {number}")


async def _namesake(relay: RelayScene) -> None:
    if isinstance(relay, OwnerScene):
        device = await relay.device(name="Work laptop")
        await relay.expect_let_in(device)
        if relay.offers("revoke"):
            await relay.revoke(device)


async def _neighbour(relay: RelayScene) -> None:
    if isinstance(relay, OwnerScene):
        neighbour = await relay.login(relay.alice.name)
        await relay.connect(await relay.device(neighbour, "Work laptop"))
        await relay.deny(await relay.start(), neighbour)
        if takes_codes(relay):
            await in_a_row(True, relay, neighbour, wrong_codes(await relay.approved(neighbour), 6))


async def _sweep(relay: RelayScene) -> None:
    if relay.clock.virtual:
        await relay.outlive(pairing := await relay.start())
        await relay.claim(pairing)


PASTS: dict[str, Past] = {
    "a crowd of open pairings": _crowd,
    "a revoked device of the same name": _namesake,
    "a busy neighbour who is locked out": _neighbour,
    "a pairing that expired": _sweep,
}


def varied_on_a_used_relay(*written: LiveCase) -> Varied:
    about = "Written cases again, on a relay that has been in use, before rude devices."
    # Not deaf: a relay may wait for the answer to its close frame for longer than a case does.
    return Varied("varied", about, written, PASTS, (TRICKLES, FRAGMENTS, ONE_SHOT), examples=4)
