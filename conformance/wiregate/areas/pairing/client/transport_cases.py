"""Each fault of a connection, on each of a client's requests."""

import ssl

from wiregate.areas.pairing.client import failures
from wiregate.areas.pairing.client.bearer_cases import verifying
from wiregate.areas.pairing.client.relays import PENDING, Request
from wiregate.areas.pairing.client.scene import PairingClientScene
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case
from wiregate.live.tls import Certificate, server_context

TLS, REDIRECTS, KEEPS = "pairing.verifies-tls", "pairing.no-redirects", "pairing.outage-keeps"
BAD: dict[str, Certificate] = {
    "untrusted": "untrusted",
    "wrong-name": "wrong-name",
    "expired": "expired",
}
DEADLINE_MS = 120_000


class TurningScene(PairingClientScene):
    """Its relay has a good certificate, until `turn`."""

    async def setup(self) -> None:
        await super().setup()
        self._shown = server_context()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.num_tickets = 0  # A resumed session would rightly skip the certificate.
        tls.options |= ssl.OP_NO_TICKET
        tls.sni_callback = lambda connection, *_: setattr(connection, "context", self._shown)
        self._peer = await self.peer("https relay", tls)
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
    """The certificate turns bad between the session request and the upgrade, in each way."""
    await client.pair()
    for certificate in BAD.values():
        client.mend()
        await client.launch()
        session = await client.expect("session", KEEPS)
        client.turn(certificate, session)
        client.relays.accept(session)
        await client.finish()


@case(TLS, each=BAD)
async def claim_checks_the_certificate(client: TurningScene, certificate: Certificate) -> None:
    """The certificate turns bad while the client polls."""
    await client.start(expires_in=client.clock.lifetime(40, 5))
    client.turn(certificate, claim := await client.claim())
    client.relays.refuse(claim, PENDING)
    await client.linger()


@case(TLS, KEEPS, each=BAD)
async def paired_client_checks_the_certificate(
    client: TurningScene, certificate: Certificate
) -> None:
    """It turns bad for a paired client, which reconnects, and then restarts."""
    await client.pair()
    client.turn(certificate)
    await client.linger()
    await client.launch()
    await client.finish()
    client.check(await client.holds_bearer(), "the bearer has left secret storage", KEEPS)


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
    for status in (302, 301, 307, 308):
        await client.launch()
        await client.finish(session=failures.redirecting(target, status))


@case(REDIRECTS)
async def redirected_upgrade_is_not_followed(client: PairingClientScene) -> None:
    """Some WebSocket libraries follow redirects unless they are told not to."""
    other = await client.relay("other site")
    client.relays.accept(await verifying(client, restarted=False))
    for status in (307, 301):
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
    lost = client.relays.bearers and not await client.holds_bearer()
    client.check(not lost, "the bearer has left secret storage", KEEPS)
