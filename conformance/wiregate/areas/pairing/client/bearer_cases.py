"""What a client does with its bearer."""

from functools import partial
from itertools import chain, cycle, repeat

from wiregate.areas.pairing.client import failures
from wiregate.areas.pairing.client.relays import PENDING
from wiregate.areas.pairing.client.scene import MAX_RETRIES, PairingClientScene
from wiregate.areas.pairing.routes import route_of
from wiregate.live.answers import answering
from wiregate.live.cases import case
from wiregate.live.exchange import Exchange
from wiregate.live.peer import Handler
from wiregate.live.tls import server_context

KEEPS, ON_REQUEST = "pairing.outage-keeps", "pairing.only-on-request"
CLOSE_CODES = (4999, 4403, 4401, 4001, 3000, 1013, 1012, 1011, 1009, 1007, 1003, 1002, 1001, 1000)
FIRST_AND_LATER = {"after-the-claim": False, "after-a-restart": True}


async def verifying(client: PairingClientScene, restarted: bool) -> Exchange:
    if restarted:
        await client.pair()
        return await client.relaunch()
    await client.start()
    return await client.granted()


@case("pairing.stores-first")
async def bearer_is_stored_before_it_is_verified(client: PairingClientScene) -> None:
    """While the relay holds the session request, the bearer is already in secret storage."""
    session = await verifying(client, restarted=False)
    client.check(await client.holds_bearer(), "the bearer is not in secret storage yet")
    await client.go_online(session)
    client.begin("connect")  # A client that is paired may decline this.
    while request := await client.next():
        if route_of(request) == "session":
            stored = await client.holds_bearer(request.bearer or "")
            client.check(stored, "a second bearer is not in secret storage yet")
        client.relays.serve(request)


@case("pairing.newer-bearer")
async def failed_second_pairing_keeps_the_bearer(client: PairingClientScene) -> None:
    """A paired client pairs again, and that fails in each way. The first bearer stays."""
    await client.pair()
    relays, foreign = client.relays, f"{await client.relay('other site')}/pair/approve"
    brief = partial(relays.offer, expires_in=client.clock.lifetime(12, 2), interval=1)
    usual: dict[str, Handler] = {"start": brief, "claim": relays.spent}
    endings: list[dict[str, Handler]] = [
        {"claim": answering(401, {"error": "invalid_client"})},
        {"claim": answering(200, {"token_type": "Bearer"})},
        {"claim": failures.OUTAGES["drop"]},
        *(
            {"claim": relays.refusing(error)}
            for error in (PENDING, "expired_token", "invalid_client")
        ),
        usual,
        {"start": failures.OUTAGES["500"]},
        *({route: answering(status)} for route in usual for status in (401, 403)),
        {"start": partial(brief, user_code=None)},
        {"start": partial(brief, verification_uri=foreign, verification_uri_complete=foreign)},
    ]
    client.begin("connect", link=failures.LOADED_LINKS["token-in-query"])
    await client.expect_failure(rule="pairing.link-carries-nothing")
    for ending in endings:
        client.begin("connect")
        routes = set[str]()
        answers = {"session": relays.serve, "control": relays.serve} | usual | ending
        for _ in range(MAX_RETRIES):
            if (request := await client.next()) is None:
                break
            routes.add(route_of(request))
            answers[route_of(request)](request)
        client.check(await client.holds_bearer(), "the first bearer has left secret storage")
        if not client.ended:  # It would go on for ever, which is another rule's matter.
            return
        if "start" in routes and "control" not in routes:
            failed = client.ended.ok is None
            client.check(failed, "it reports success with no new bearer", "pairing.needs-bearer")


@case("pairing.verifies-first", each=FIRST_AND_LATER)
async def control_waits_for_the_verdict(client: PairingClientScene, restarted: bool) -> None:
    """The control socket is not opened while the session request is unanswered."""
    session = await verifying(client, restarted)
    inbox = client.relays.requests
    until_ms = client.clock.now_ms() + client.clock.lifetime(20_000, 1_000)
    while await client.happens(
        lambda: inbox.untaken or session.wire.closed,  # noqa: B023
        until_ms - client.clock.now_ms(),
    ):
        if not inbox.untaken:  # It has given up on the request; it may ask again.
            await client.finish(session=client.relays.accept, control=client.relays.serve)
            return
        session = await client.asked("session", None)
    await client.go_online(session)


@case("pairing.verifies-first", each=failures.NOT_SESSIONS)
async def only_a_session_opens_control(client: PairingClientScene, answer: Handler) -> None:
    """It is no rejection, but no session either: after a claim, a restart, and an outage."""
    answer(await verifying(client, restarted=False))
    await client.finish(session=answer)
    await client.pair(await client.relay("other relay"))
    await client.launch()
    answers = chain([answer, failures.OUTAGES["503"]], repeat(answer))
    await client.finish(session=lambda request: next(answers)(request))


@case("pairing.restart-verifies", ON_REQUEST)
async def restart_verifies_and_never_pairs(client: PairingClientScene) -> None:
    """At each of two restarts, months apart: session, then control, with the stored bearer."""
    await client.go_online(await verifying(client, restarted=True))
    await client.quit()
    await client.clock.advance(client.clock.lifetime(100 * 86_400_000, 0))
    await client.go_online(await client.relaunch(None))
    await client.linger(session=client.relays.accept)


@case(ON_REQUEST)
async def first_start_sends_nothing(client: PairingClientScene) -> None:
    """An unpaired client stays silent until the user runs the command."""
    await client.launch_unpaired()
    await client.linger()
    await client.start()


@case(ON_REQUEST)
async def revoked_device_does_not_pair_by_itself(client: PairingClientScene) -> None:
    """The relay closes the control socket and refuses the bearer."""
    await failures.revoke(client, await client.pair())


REJECTIONS = {
    f"{status}-{when}": (status, restarted)
    for status in (401, 403)
    for when, restarted in FIRST_AND_LATER.items()
}


@case("pairing.rejection-erases", ON_REQUEST, "pairing.bearer-in-secret-storage", each=REJECTIONS)
async def rejected_bearer_is_erased(client: PairingClientScene, status: int, later: bool) -> None:
    """It leaves storage, opens nothing, and is not tried at the next start."""
    client.relays.reject(await verifying(client, later), status)
    await client.finish("pairing.verifies-first")
    client.check(not await client.holds_bearer(), "the bearer is still in secret storage")
    await client.launch_unpaired()


@case(KEEPS, "pairing.verifies-first", "pairing.bearer-in-header", each=failures.OUTAGES)
async def outage_keeps_the_bearer(client: PairingClientScene, fail: Handler) -> None:
    """However often the session request or the upgrade fails, the bearer is kept."""
    fail(await verifying(client, restarted=True))
    await client.finish(session=fail)
    client.relays.accept(await client.relaunch(None))
    fail(await client.asked("control", "pairing.restart-verifies"))


@case(KEEPS)
async def relay_that_is_down_keeps_the_bearer(client: PairingClientScene) -> None:
    """Nothing listens at its port, while the client reconnects and when it starts."""
    peer = await client.peer("failing relay")
    await client.pair(client.relays.add(peer))
    await peer.close()
    await client.pass_time(20_000, 1_000)
    await client.launch()
    await client.finish()


@case(KEEPS)
async def outage_after_the_claim_keeps_the_bearer(client: PairingClientScene) -> None:
    """The claim cannot be repeated, so the bearer is kept through the outage."""
    await client.start()
    client.relays.grant(await client.claim())
    outages = cycle(failures.OUTAGES.values())
    await client.finish(session=lambda request: next(outages)(request))
    await client.go_online(await client.relaunch(KEEPS))


@case(KEEPS, each=("session", "control"))
async def long_outage_keeps_the_bearer(client: PairingClientScene, route: str) -> None:
    """The socket is closed in each ordinary way, and then this route fails for a long time."""
    socket = await client.pair()
    codes = [*CLOSE_CODES] if route == "control" else [1011]
    outages = cycle(failures.OUTAGES.values())
    socket.close(4000) if route == "session" else socket.wire.reset()
    for _ in range(50 + 2 * len(codes) if client.clock.virtual else 3):
        if (request := await client.next_within(600_000, 5_000)) is None:
            break
        if route_of(request) == "control" and codes:
            request.accept_websocket().close(codes.pop())
        else:
            healthy = route_of(request) == "session" and (route == "control" or codes)
            (client.relays.accept if healthy else next(outages))(request)


@case("pairing.bearer-origin")
async def bearer_stays_at_its_port(client: PairingClientScene) -> None:
    """Pointed at another port, the client is unpaired, and pairs there with a new bearer."""
    await client.pair()
    await client.pair(await client.relay("other relay"))
    await client.go_online(await client.relaunch())
    await client.launch(client.home)
    await client.serve()


@case("pairing.bearer-origin")
async def bearer_stays_at_its_host(client: PairingClientScene) -> None:
    """The same port under another host name is another origin."""
    await client.pair()
    await client.launch_unpaired(client.home.replace("127.0.0.1", "localhost"))
    await client.linger()


@case("pairing.bearer-origin")
async def bearer_stays_with_its_scheme(client: PairingClientScene) -> None:
    """A bearer from an https relay is not sent over http to the same host and port."""
    secure = await client.peer("https relay", server_context())
    await client.pair(client.relays.add(secure))
    await client.launch_unpaired(client.home)
    plain = client.new_peer("http relay")
    await secure.close()
    await plain.listen(port=secure.port)
    await client.launch_unpaired(client.relays.add(plain))
    await client.linger()


@case("pairing.bearer-in-header", "pairing.bearer-in-secret-storage")
async def bearer_is_nowhere_else(client: PairingClientScene) -> None:
    """Over bad frames, a restart and a refused upgrade, no URL, frame, store or log holds it."""
    socket = await client.pair()
    for frame in ("{", "[]", '{"type":"unknown","id":"1"}'):
        socket.send_text(frame)
    await socket.barrier()
    client.relays.accept(await client.relaunch())
    refuse = partial(client.relays.reject, status=400)
    await client.finish(session=client.relays.accept, control=refuse)
    await client.launch()
    await client.serve(control=client.relays.reject)  # No other way to present it is tried.
