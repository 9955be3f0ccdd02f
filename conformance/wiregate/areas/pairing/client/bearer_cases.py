"""What a client does with its bearer."""

import ssl
from functools import partial

from wiregate.areas.pairing.client import mishaps
from wiregate.areas.pairing.client.relays import Request
from wiregate.areas.pairing.client.scene import Answer, ClientScene
from wiregate.live.cases import case
from wiregate.live.tls import server_context

FIRST_AND_LATER = {"after-the-claim": False, "after-a-restart": True}


async def _verifying(client: ClientScene, restarted: bool) -> Request:
    if not restarted:
        await client.start()
        return await client.granted()
    await client.pair()
    await client.launch()
    return await client.expect("session", "pairing.restart-verifies")


def _admit(request: Request) -> None:
    request.exchange.accept_websocket()


@case("pairing.stores-first")
async def bearer_is_stored_before_it_is_verified(client: ClientScene) -> None:
    """While the relay holds the session request, the bearer is already in secret storage."""
    await _verifying(client, restarted=False)
    client.check(await client.holds_bearer(), "the bearer is not in secret storage yet")


@case("pairing.verifies-first", each=FIRST_AND_LATER)
async def control_waits_for_the_verdict(client: ClientScene, restarted: bool) -> None:
    """The control socket is not opened while the session request is unanswered."""
    session = await _verifying(client, restarted)
    inbox = client.relays.requests
    until_ms = client.clock.now_ms() + client.clock.lifetime(20_000, 1_000)
    while await client.happens(
        lambda: inbox.untaken or session.exchange.wire.closed,  # noqa: B023
        until_ms - client.clock.now_ms(),
    ):
        if not inbox.untaken:  # It has given up on the request; it may ask again.
            await client.finish(session=client.relays.accept, control=_admit)
            return
        session = await client.expect("session", None)
    await client.go_online(session)


@case("pairing.verifies-first", each=mishaps.NOT_SESSIONS)
async def only_a_session_opens_control(client: ClientScene, answer: Answer) -> None:
    """The answer is no rejection, but it is no session either."""
    answer(await _verifying(client, restarted=True))
    await client.finish(session=answer)


@case("pairing.restart-verifies", "pairing.only-on-request")
async def restart_verifies_and_never_pairs(client: ClientScene) -> None:
    """At each of two restarts: session, then control, with the stored bearer."""
    await client.go_online(await _verifying(client, restarted=True))
    await client.launch()
    await client.go_online(await client.expect("session", None))
    await client.linger(session=client.relays.accept)


@case("pairing.only-on-request")
async def first_start_sends_nothing(client: ClientScene) -> None:
    """An unpaired client stays silent until the user runs the command."""
    await client.launch_unpaired()
    await client.linger()
    await client.start()


@case("pairing.only-on-request")
async def revoked_device_does_not_pair_by_itself(client: ClientScene) -> None:
    """The relay closes the control socket and refuses the bearer."""
    await mishaps.revoke(client, await client.pair())


@case(
    "pairing.rejection-erases",
    "pairing.only-on-request",
    each={
        f"{status}-{when}": (status, restarted)
        for status in (401, 403)
        for when, restarted in FIRST_AND_LATER.items()
    },
)
async def rejected_bearer_is_erased(client: ClientScene, how: tuple[int, bool]) -> None:
    """It leaves storage, opens nothing, and is not tried at the next start."""
    status, restarted = how
    client.relays.reject(await _verifying(client, restarted), status)
    await client.finish()
    client.check(not await client.holds_bearer(), "the bearer is still in secret storage")
    await client.launch_unpaired()


@case("pairing.outage-keeps", "pairing.verifies-first", each=mishaps.OUTAGES)
async def outage_keeps_the_bearer(client: ClientScene, fail: Answer) -> None:
    """However often the session request fails, the next start connects with the same bearer."""
    fail(await _verifying(client, restarted=True))
    await client.finish(session=fail)
    client.check(await client.holds_bearer(), "the bearer has left secret storage")
    await client.launch()
    await client.go_online(await client.expect("session", None))


@case("pairing.outage-keeps")
async def outage_after_the_claim_keeps_the_bearer(client: ClientScene) -> None:
    """The claim cannot be repeated, so the bearer is kept though it was never verified."""
    fail = mishaps.OUTAGES["503"]
    fail(await _verifying(client, restarted=False))
    await client.finish(session=fail)
    await client.launch()
    await client.go_online(await client.expect("session", None))


@case("pairing.bearer-origin")
async def bearer_stays_at_its_port(client: ClientScene) -> None:
    """Pointed at another port, the client is unpaired, and pairs there with a new bearer."""
    await client.pair()
    await client.launch_unpaired(await client.relay("other relay"))
    await client.pair()
    await client.launch(client.home)
    await client.finish(session=partial(client.relays.reject, status=503))


@case("pairing.bearer-origin")
async def bearer_stays_at_its_host(client: ClientScene) -> None:
    """The same port under another host name is another origin."""
    await client.pair()
    await client.launch_unpaired(client.home.replace("127.0.0.1", "localhost"))
    await client.linger()


@case("pairing.bearer-origin")
async def bearer_stays_with_its_scheme(client: ClientScene) -> None:
    """A bearer from an https relay is not sent over http to the same host and port."""
    secure = await client.peer("https relay", server_context())
    await client.launch_unpaired(client.relays.add(secure))
    await client.pair()
    await client.launch_unpaired(client.home)
    plain = client.new_peer("http relay")
    await secure.close()
    await plain.listen(port=secure.port)
    await client.launch_unpaired(client.relays.add(plain))
    await client.linger()


@case("pairing.verifies-tls")
async def control_socket_checks_the_certificate_too(client: ClientScene) -> None:
    """The certificate turns bad between the session request and the upgrade."""
    shown = [server_context()]
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.num_tickets = 0  # A resumed session would rightly skip the certificate.
    tls.options |= ssl.OP_NO_TICKET
    tls.sni_callback = lambda connection, _name, _context: setattr(connection, "context", shown[-1])
    await client.launch_unpaired(client.relays.add(await client.peer("https relay", tls)))
    session = await _verifying(client, restarted=True)
    shown.append(server_context("untrusted"))
    client.relays.accept(session)
    await client.finish()


@case("pairing.bearer-in-header", "pairing.bearer-in-secret-storage")
async def bearer_is_nowhere_else(client: ClientScene) -> None:
    """Over a pairing, a restart and a refused upgrade, no URL, frame, store or log holds it."""
    await (await client.pair()).barrier()
    await client.launch()
    client.relays.accept(await client.expect("session", "pairing.restart-verifies"))
    refuse = partial(client.relays.reject, status=400)
    await client.finish(session=client.relays.accept, control=refuse)


@case("pairing.no-redirects", each={"to-another-origin": True, "within-the-origin": False})
async def redirected_session_is_not_followed(client: ClientScene, leaves: bool) -> None:
    """Whatever answers at the other end must not vouch for the bearer."""
    redirect = mishaps.redirecting(await client.relay("other site") if leaves else client.home, 302)
    redirect(await _verifying(client, restarted=True))
    await client.finish(session=redirect)


@case("pairing.no-redirects")
async def redirected_upgrade_is_not_followed(client: ClientScene) -> None:
    """Some WebSocket libraries follow redirects unless they are told not to."""
    redirect = mishaps.redirecting(await client.relay("other site"))
    client.relays.accept(await _verifying(client, restarted=False))
    redirect(await client.expect("control", None))
    await client.finish(session=client.relays.accept, control=redirect)
