"""Each fault of a connection, on each of a client's requests."""

from collections.abc import Callable
from functools import partial
from itertools import cycle

from wiregate.areas.pairing.client import failures
from wiregate.areas.pairing.client.bearer_cases import verifying
from wiregate.areas.pairing.client.relays import PENDING, SLOW_DOWN, Request
from wiregate.areas.pairing.client.scene import Answer, PairingClientScene
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case
from wiregate.live.tls import Certificate, changing_context, server_context

TLS, REDIRECTS, KEEPS = "pairing.verifies-tls", "pairing.no-redirects", "pairing.outage-keeps"
BAD: dict[str, Certificate] = {
    "untrusted": "untrusted",
    "wrong-name": "wrong-name",
    "expired": "expired",
}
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


class TurningScene(PairingClientScene):
    """Its relay has a good certificate, until `turn`."""

    async def setup(self) -> None:
        await super().setup()
        self._shown = server_context()
        self._peer = await self.peer("https relay", changing_context(lambda: self._shown))
        await self.launch_unpaired(self.relays.add(self._peer))

    def mend(self) -> None:
        self._shown = server_context()
        self.relays.forbidden.clear()

    def turn(self, certificate: Certificate, held: Request | None = None) -> None:
        self._shown = server_context(certificate)
        for wire in self._peer.connections:  # One that is open has seen the good certificate.
            if not (wire.closed or (held and wire is held.exchange.wire)):
                wire.close()
        failures.distrust(self, certificate)


async def _reach(
    client: PairingClientScene, moment: Moment, then: Callable[[Request], object] = lambda _: None
) -> bool:
    """From a new installation. False if this client never gets there."""
    answers: dict[str, Answer] = {
        "works": client.relays.serve,
        "fails": failures.OUTAGES[client.random.choice(("503", "drop"))],
        "waits": partial(client.relays.refuse, error=PENDING),
        "slows": partial(client.relays.refuse, error=SLOW_DOWN),
        "ends": lambda request: request.exchange.accept_websocket().close(1012),
    }
    await client.launch_unpaired()
    client.begin("connect")
    steps, inbox = [step.split() for step in moment], client.relays.requests
    while await client.happens(lambda: inbox.untaken, client.clock.lifetime(60_000, 3_000)):
        request = inbox.untaken.pop(0)
        how = steps.pop(0)[1] if request.route == steps[0][0] else "works"
        if not steps:
            then(request)
        answers[how](request)
        if not steps:
            request.exchange.wire.close()  # Or the next request might come on it.
            return True
    return False


async def _go_on(client: PairingClientScene, answer: Answer) -> None:
    """It tries by itself, and then because the user asks."""
    answers = dict.fromkeys(("start", "claim", "session", "control"), answer)
    await client.linger(None, **answers)
    if client.ended:
        client.begin("connect")
        await client.linger(None, **answers)
    await client.uninstall()


@case(TLS, each=MOMENTS)
async def later_connection_checks_the_certificate(client: TurningScene, moment: Moment) -> None:
    """The certificate turns bad just before a retry or a reconnect."""
    other = BAD["untrusted" if len(moment) == 1 else "expired"]
    for certificate in (BAD["wrong-name"], other)[: 2 if client.clock.virtual else 1]:
        client.mend()
        if not await _reach(client, moment, partial(client.turn, certificate)):
            return
        await _go_on(client, client.relays.serve)


@case(REDIRECTS, each=MOMENTS)
async def later_redirect_is_not_followed(client: PairingClientScene, moment: Moment) -> None:
    """A retry or a reconnect is redirected to another origin."""
    other = await client.relay("other site")
    statuses = cycle((307, 302, 308, 301, 303))
    if await _reach(client, moment):
        await _go_on(client, lambda request: failures.redirecting(other, next(statuses))(request))


@case(TLS, each=BAD)
async def bad_certificate_gets_nothing(
    client: PairingClientScene, certificate: Certificate
) -> None:
    """No start reaches a relay with a bad certificate; one with a good certificate pairs."""
    await failures.meet_an_impostor(client, certificate)
    await client.launch_unpaired(await client.relay("https relay", "good"))
    await client.pair()


@case(TLS, KEEPS)
async def control_socket_checks_the_certificate_too(client: TurningScene) -> None:
    """The certificate turns bad between the session request and the upgrade, and stays so."""
    await client.pair()
    for certificate in BAD.values():
        client.mend()
        await client.launch()
        session = await client.expect("session", KEEPS)
        client.turn(certificate, session)
        client.relays.accept(session)
        await client.finish()
        await client.launch()
        await client.finish()


@case(REDIRECTS, each={"307": 307, "302": 302})
async def redirected_start_is_not_followed(client: PairingClientScene, status: int) -> None:
    """The start is redirected to another origin."""
    redirect = failures.redirecting(await client.relay("other site"), status)
    await client.launch_unpaired()
    client.begin("connect")
    redirect(await client.expect("start", None))
    await client.expect_failure(start=redirect)


@case(REDIRECTS, each={"307": 307, "308": 308, "303": 303})
async def redirected_claim_is_not_followed(client: PairingClientScene, status: int) -> None:
    """Following it would hand the verifier to another origin."""
    redirect = failures.redirecting(await client.relay("other site"), status)
    await client.start()
    redirect(await client.claim())
    await client.expect_failure(claim=failures.spent(client))


@case(
    REDIRECTS,
    "pairing.no-local-redirects",
    each={"to-another-origin": True, "within-the-origin": False},
)
async def redirected_session_is_not_followed(client: PairingClientScene, leaves: bool) -> None:
    """Whatever answers at the other end must not vouch for the bearer."""
    target = await client.relay("other site") if leaves else client.home
    await client.pair()
    for status in (302, 301, 303, 307, 308) if leaves else (302, 307):
        await client.launch()
        await client.finish(session=failures.redirecting(target, status))


@case(REDIRECTS)
async def redirected_upgrade_is_not_followed(client: PairingClientScene) -> None:
    """Some WebSocket libraries follow redirects unless they are told not to."""
    other = await client.relay("other site")
    client.relays.accept(await verifying(client, restarted=False))
    for status in (307, 301, 302, 308):
        redirect = failures.redirecting(other, status)
        await client.finish(session=client.relays.accept, control=redirect)
        await client.launch()


@case(
    "pairing.request-deadline",
    KEEPS,
    "pairing.verifies-first",
    each={route: route for route in ("start", "claim", "session", "control")},
)
async def unanswered_request_is_given_up(client: PairingClientScene, route: str) -> None:
    """The relay takes the request and says nothing. That opens nothing, and erases nothing."""
    if not client.clock.virtual:
        raise NotCovered("it takes two minutes without a virtual clock (clock.advance)")
    await client.launch_unpaired()
    client.begin("connect")
    while (request := await client.expect(None, "pairing.keeps-polling")).route != route:
        client.relays.serve(request)
    inbox, wire = client.relays.requests, request.exchange.wire
    if not await client.happens(lambda: wire.closed or inbox.untaken or client.ended, DEADLINE_MS):
        client.warn("pairing.request-deadline", f"the {route} request still waits after 120 s")
    await client.serve(**{route: lambda _: None})
