"""A client that waits at each step of pairing, while its user and its machine go on."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from wiregate.areas.pairing.client import failures
from wiregate.areas.pairing.client.relays import PENDING
from wiregate.areas.pairing.client.scene import LINK, PairingClientScene
from wiregate.engine.errors import NotCovered
from wiregate.live.holds import Disturb, Hold, crossed

NEWER = "pairing.newer-bearer"


@asynccontextmanager
async def _at(route: str, client: PairingClientScene) -> AsyncIterator[None]:
    client.begin("connect")
    while (request := await client.expect(None, None)).route != route:
        client.relays.serve(request)
    yield
    client.relays.serve(request)


@asynccontextmanager
async def _between_claims(client: PairingClientScene) -> AsyncIterator[None]:
    await client.start()
    await client.poll(PENDING)
    yield


@asynccontextmanager
async def _at_an_old_session(status: int, client: PairingClientScene) -> AsyncIterator[None]:
    await client.pair()
    await client.launch()
    session = await client.expect("session", "pairing.restart-verifies")
    yield
    (client.relays.accept if status == 200 else client.relays.reject)(session)


@asynccontextmanager
async def _before_a_reconnect(client: PairingClientScene) -> AsyncIterator[None]:
    (await client.pair()).wire.drop()
    yield


async def _pair_again(client: PairingClientScene) -> None:
    client.begin("connect")
    await client.serve()


async def _claim_again(client: PairingClientScene) -> None:
    client.begin("connect", link=LINK)
    await client.serve(session=lambda _: None)  # So the new bearer stays unverified.


async def _be_denied(client: PairingClientScene) -> None:
    client.begin("connect")
    await client.serve(claim=partial(client.relays.refuse, error="access_denied"))


async def _restart_elsewhere(client: PairingClientScene) -> None:
    await client.launch(await client.relay("other relay"))


async def _change_the_setting(client: PairingClientScene) -> None:
    if not client.running.offers("configure"):
        raise NotCovered("needs an adapter with: pairing-client.configure")
    await client.configure(await client.relay("other relay"))


HOLDS: dict[str, Hold] = {
    **{route: partial(_at, route) for route in ("start", "claim", "session", "control")},
    "between-claims": _between_claims,
    "old-session": partial(_at_an_old_session, 200),
    "rejected-session": partial(_at_an_old_session, 401),
    "reconnect": _before_a_reconnect,
}
EVENTS = {
    "pairs-again": _pair_again,
    "claims-again": _claim_again,
    "is-denied": _be_denied,
    "restarts-elsewhere": _restart_elsewhere,
    "setting-changes": _change_the_setting,
    "time-passes": lambda client: client.pass_time(100_000, 1_000),
}
_PAIRED = ("session", "control", "old-session", "reconnect")
_FITS = {
    "pairs-again": ("start", "claim", "between-claims", "rejected-session"),
    "claims-again": ("session", "old-session"),
    "is-denied": ("claim", *_PAIRED),
    "restarts-elsewhere": ("between-claims", "session"),
    "setting-changes": ("start", "claim", "between-claims", "session", "reconnect"),
    "time-passes": ("between-claims", "old-session"),
}


@crossed(
    NEWER,
    *("pairing.bearer-origin", "pairing.claim-secrets", "pairing.s256", "pairing.verifies-first"),
    holds=HOLDS,
    events=EVENTS,
    fits=lambda hold, event: hold in _FITS[event],
    examples=3,
)
async def disturbed(client: PairingClientScene, disturb: Disturb) -> None:
    """Whatever comes between, each secret keeps to its origin, and a good bearer is not lost."""
    await failures.with_a_hostile_workspace(client)
    await disturb()
    await client.serve()
    relays = client.relays
    if client.origin == client.home and relays.accepted - relays.rejected:
        good = [bearer for bearer in relays.bearers if bearer not in relays.rejected]
        client.check(await client.holds_bearer(*good), "a good bearer has left secret storage")
    await client.launch()
    await client.serve()
