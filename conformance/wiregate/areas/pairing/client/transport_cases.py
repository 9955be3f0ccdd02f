"""Each fault of a connection, on each of a client's requests."""

from collections.abc import Callable
from functools import partial

from wiregate.areas.pairing.client import failures
from wiregate.areas.pairing.client.relays import MOVED_WITHIN, PENDING, SLOW_DOWN
from wiregate.areas.pairing.client.scene import PairingClientScene
from wiregate.areas.pairing.routes import route_of
from wiregate.live.answers import REDIRECTS, answering, redirecting
from wiregate.live.cases import also, case
from wiregate.live.exchange import Exchange
from wiregate.live.peer import Handler
from wiregate.live.tls import BAD_CERTIFICATES, Certificate, server_context

TLS, NO_REDIRECTS, KEEPS = "pairing.verifies-tls", "pairing.no-redirects", "pairing.outage-keeps"
ROUTES = ("start", "claim", "session", "control")
DEADLINE_MS = 120_000

# What the relay does to bring a client to a connection that other code may make than the first.
Moment = tuple[str, ...]
MOMENTS: dict[str, Moment] = {
    "after-a-failed-start": ("start fails",),
    "while-polling": ("claim waits",),
    "after-a-failed-claim": ("claim fails",),
    "after-a-slow-down": ("claim slows",),
    "after-the-bearer": ("claim works",),
    "after-a-failed-session": ("session fails",),
    "after-a-failed-upgrade": ("control fails",),
    "second-try-at-the-upgrade": ("control fails", "session works"),
    "after-a-lost-socket": ("control ends",),
    "upgrade-of-a-reconnect": ("control ends", "session works"),
}


class CertificateScene(PairingClientScene):
    """Its relay has a good certificate, until `turn`."""

    async def setup(self) -> None:
        await super().setup()
        self._peer = await self.peer("https relay", server_context())
        self.origin = self.relays.add(self._peer)

    def mend(self) -> None:
        self._peer.present("good")
        self.relays.add(self._peer)

    def turn(self, certificate: Certificate, held: Exchange | None = None) -> None:
        failures.distrust(self._peer, certificate)
        # One that is open has seen the good certificate.
        self._peer.close_connections(but=held.wire if held else None)


async def _reach(
    client: PairingClientScene, moment: Moment, then: Callable[[Exchange], object] = lambda _: None
) -> bool:
    """From a new installation. False if this client never gets there."""
    answers: dict[str, Handler] = {
        "works": client.relays.serve,
        "fails": failures.OUTAGES[client.random.choice(("503", "drop"))],
        "waits": client.relays.refusing(PENDING),
        "slows": client.relays.refusing(SLOW_DOWN),
        "ends": lambda request: request.accept_websocket().close(1012),
    }
    await client.ask_to_pair()
    steps = [step.split() for step in moment]
    while request := await client.next_within(60_000, 3_000):
        how = steps.pop(0)[1] if route_of(request) == steps[0][0] else "works"
        if not steps:
            then(request)
        answers[how](request)
        if not steps:
            request.wire.close()  # Or the next request might come on it.
            return True
    return False


async def _go_on(client: PairingClientScene, answer: Handler) -> None:
    """It tries by itself, and then because the user asks."""
    answers = dict.fromkeys(ROUTES, answer)
    await client.linger(None, **answers)
    if client.ended:
        client.begin("connect")
        await client.linger(None, **answers)
    await client.quit()
    client.stored = {"secrets": {}, "plain": {}}


@case(TLS, each=MOMENTS)
async def later_connection_checks_the_certificate(client: CertificateScene, moment: Moment) -> None:
    """The certificate turns bad just before a retry or a reconnect."""
    tried: list[Certificate] = ["wrong-name", "untrusted" if len(moment) == 1 else "expired"]
    for certificate in tried[: 2 if client.clock.virtual else 1]:
        client.mend()
        if not await _reach(client, moment, partial(client.turn, certificate)):
            return
        await _go_on(client, client.relays.serve)


@case(NO_REDIRECTS, each=MOMENTS)
async def later_redirect_is_not_followed(client: PairingClientScene, moment: Moment) -> None:
    """A retry or a reconnect is redirected to another origin."""
    if await _reach(client, moment):
        await _go_on(client, await redirecting(client, NO_REDIRECTS))


@case(TLS, each=BAD_CERTIFICATES)
async def bad_certificate_gets_nothing(
    client: PairingClientScene, certificate: Certificate
) -> None:
    """No start reaches a relay with a bad certificate; one with a good certificate pairs."""
    await failures.meet_an_impostor(client, certificate)
    await client.pair(await client.relay("https relay", "good"))


@case(TLS, KEEPS)
async def control_socket_checks_the_certificate_too(client: CertificateScene) -> None:
    """The certificate turns bad between the session request and the upgrade, and stays so."""
    await client.pair()
    for certificate in BAD_CERTIFICATES:
        client.mend()
        session = await client.relaunch(KEEPS)
        client.turn(certificate, session)
        client.relays.accept(session)
        await client.finish()
        await client.launch()
        await client.finish()


@also("redirected-start-is-not-followed", each={str(s): ("start", s) for s in (307, 302)})
@case(NO_REDIRECTS, each={str(status): ("claim", status) for status in (307, 308, 303)})
async def redirected_claim_is_not_followed(
    client: PairingClientScene, route: str, status: int
) -> None:
    """Following it would hand the pairing, or its verifier, to another origin."""
    redirect = await redirecting(client, NO_REDIRECTS, status)
    redirect(await client.reach(route))
    await client.expect_failure(start=redirect, claim=client.relays.spent)


@case(NO_REDIRECTS, "pairing.no-local-redirects", each=("to-another-origin", "within-the-origin"))
async def redirected_session_is_not_followed(client: PairingClientScene, where: str) -> None:
    """Whatever answers at the other end must not vouch for the bearer."""
    leaves = where == "to-another-origin"
    await client.pair()
    for status in REDIRECTS if leaves else (302, 307):
        await client.launch()
        within = answering(status, location=client.home + MOVED_WITHIN)
        away = await redirecting(client, NO_REDIRECTS, status)
        await client.finish(session=away if leaves else within)


@case(NO_REDIRECTS)
async def redirected_upgrade_is_not_followed(client: PairingClientScene) -> None:
    """Some WebSocket libraries follow redirects unless they are told not to."""
    client.relays.accept(await client.reach("session"))
    for status in (307, 301, 302, 308):
        redirect = await redirecting(client, NO_REDIRECTS, status)
        await client.finish(session=client.relays.accept, control=redirect)
        await client.launch()


@case("pairing.request-deadline", KEEPS, "pairing.verifies-first", each=ROUTES)
async def unanswered_request_is_given_up(client: PairingClientScene, route: str) -> None:
    """The relay takes the request and says nothing. That opens nothing, and erases nothing."""
    client.clock.require_virtual()
    inbox, wire = client.relays.requests, (await client.reach(route)).wire
    if not await client.happens(lambda: wire.closed or inbox.untaken or client.ended, DEADLINE_MS):
        client.warn("pairing.request-deadline", f"the {route} request still waits after 120 s")
    await client.serve(**{route: lambda _: None})
