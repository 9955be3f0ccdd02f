"""A client that waits at each step of pairing, while its user and its machine go on."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from wiregate.areas.pairing.client import failures
from wiregate.areas.pairing.client.relays import PENDING
from wiregate.areas.pairing.client.scene import LINK, PairingClientScene
from wiregate.live.answers import answering
from wiregate.live.cases import case
from wiregate.live.exchange import Exchange
from wiregate.live.holds import Disturb, Event, Hold, crossed
from wiregate.live.peer import Handler

NEWER = "pairing.newer-bearer"


@asynccontextmanager
async def _at(route: str, client: PairingClientScene) -> AsyncIterator[None]:
    request = await client.reach(route)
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
    session = await client.relaunch()
    yield
    client.relays.accept(session) if status == 200 else client.relays.reject(session, status)


@asynccontextmanager
async def _at_a_reconnect(route: str, client: PairingClientScene) -> AsyncIterator[None]:
    """The relay has revoked the bearer, and is slow to say so."""
    (await client.pair()).wire.drop()
    held: list[Exchange] = []
    await client.serve_until(lambda: held, **{route: held.append})
    yield
    for request in held:
        client.relays.reject(request, client.pick((401, 403)))
        client.relays.accepted.discard(request.bearer or "")


@asynccontextmanager
async def _before_a_reconnect(client: PairingClientScene) -> AsyncIterator[None]:
    (await client.pair()).wire.drop()
    yield


async def _ask_again(
    client: PairingClientScene, link: str | None = None, **answers: Handler
) -> None:
    await client.ask_to_pair(link)
    await client.serve(**answers)


async def _restart_elsewhere(client: PairingClientScene) -> None:
    await client.launch(await client.relay("other relay"))


async def _change_the_setting(client: PairingClientScene) -> None:
    await client.configure(await client.relay("other relay"))


HOLDS: dict[str, Hold] = {
    **{route: partial(_at, route) for route in ("start", "claim", "session", "control")},
    "between-claims": _between_claims,
    "old-session": partial(_at_an_old_session, 200),
    "rejected-session": partial(_at_an_old_session, 401),
    "forbidden-session": partial(_at_an_old_session, 403),
    "reconnect": _before_a_reconnect,
    **{f"revoked-{route}": partial(_at_a_reconnect, route) for route in ("session", "control")},
}
EVENTS: dict[str, Event] = {
    "pairs-again": _ask_again,
    "claims-again": partial(_ask_again, link=LINK, session=lambda _: None),  # It stays unverified.
    "is-denied": lambda client: _ask_again(client, claim=client.relays.refusing("access_denied")),
    "restarts-elsewhere": _restart_elsewhere,
    "setting-changes": _change_the_setting,
    "time-passes": lambda client: client.pass_time(100_000, 1_000),
}
_PAIRED = ("session", "control", "old-session", "reconnect")
_REFUSED = ("rejected-session", "forbidden-session", "revoked-session", "revoked-control")
_FITS = {
    "pairs-again": ("start", "claim", "between-claims", *_REFUSED),
    "claims-again": ("session", "old-session"),
    "is-denied": ("claim", "session", "reconnect"),
    "restarts-elsewhere": ("between-claims", "session"),
    "setting-changes": ("start", "claim", "between-claims", *_PAIRED),
    "time-passes": ("between-claims", "old-session"),
}


@crossed(
    NEWER,
    *("pairing.bearer-origin", "pairing.claim-secrets", "pairing.s256", "pairing.verifies-first"),
    holds=HOLDS,
    events=EVENTS,
    fits=lambda hold, event: hold in _FITS[event],
    examples=2,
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


# The request of an older pairing that waits, and its late answer. None is a good one.
LATE_ANSWERS: dict[str, tuple[str, Handler | None]] = {
    "started": ("start", None),
    "start-failed": ("start", failures.OUTAGES["500"]),
    "pending": ("claim", answering(400, {"error": PENDING})),
    "denied": ("claim", answering(400, {"error": "access_denied"})),
    "expired": ("claim", answering(400, {"error": "expired_token"})),
    "claim-failed": ("claim", failures.OUTAGES["drop"]),
}


@case("pairing.keeps-polling", "pairing.s256", "pairing.shows-code", each=LATE_ANSWERS)
async def older_pairing_does_not_end_the_newer(
    client: PairingClientScene, route: str, answer: Handler | None
) -> None:
    """The user asks again while a request waits. Its answer comes, and its lifetime passes."""
    relays, held = client.relays, await client.reach("start")
    if route == "claim":
        relays.offer(held, expires_in=30)
        held = await client.claim()
    client.begin("connect")
    if not await client.happens(lambda: relays.requests.untaken, client.clock.lifetime(0, 1_000)):
        return  # It goes on with what it has.
    newer = relays.offer(await client.asked("start", "pairing.s256"))
    await client.settle()
    (answer or partial(relays.offer, expires_in=30))(held)
    approved_ms = client.clock.now_ms() + client.clock.lifetime(35_000, 1_500)

    def decide(claim: Exchange) -> None:
        if relays.claimed[claim] is not newer:
            relays.refusing("expired_token")(claim)
        elif client.clock.now_ms() < approved_ms:
            relays.refusing(PENDING)(claim)
        else:
            relays.grant(claim)

    await client.serve_until(lambda: relays.accepted, claim=decide, start=failures.OUTAGES["500"])
    client.check(relays.accepted, "the newer pairing was never completed")
    last = client.running.emitted("approval")[-1:]
    dead = [offer.user_code for offer in relays.offers if offer.claimed_at_ms is None]
    stale = any(shown["user_code"] in dead for shown in last)
    client.check(not stale, "the code shown last is one that it never claims", "pairing.shows-code")
