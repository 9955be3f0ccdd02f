"""Every defect on every route of a client that is at work. Afterwards, no outcome is missing."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from wiregate.areas.m1.client.account_scene import NEVER_MS, RETRY_MS
from wiregate.areas.m1.client.actions import Action
from wiregate.areas.m1.client.agents import UNAUTHORIZED, Route
from wiregate.areas.m1.client.failures import TOKEN_ROUTES, failures
from wiregate.areas.m1.client.key_monitor import FAIL_CLOSED
from wiregate.areas.m1.client.keys import DAY_SECONDS, outlive_keys, warm
from wiregate.areas.m1.client.scene import RECONNECT, IdleScene, owing
from wiregate.engine.errors import Violation
from wiregate.live.cases import case
from wiregate.live.clock import HOUR_MS
from wiregate.live.faults import Fault
from wiregate.live.peer import Handler
from wiregate.live.tls import BAD_CERTIFICATES, Certificate
from wiregate.live.wire import Wire

T = TypeVar("T")

STALL, TLS = "m1-transport.stall", "m1-transport.tls"
# The rule that has the client carry on after a failure there.
RECOVERY = {
    Route.STREAM: RECONNECT,
    Route.CALLBACK: "callback.resend",
    Route.BOOTSTRAP: FAIL_CLOSED,
    **dict.fromkeys(TOKEN_ROUTES, "m1-token.outage"),
}
# A new connection cannot tell one grant of /auth/exchange from the other.
DIALED = [route for route in Route if route is not Route.REEXCHANGE]
REAL_DEADLINE_ROUNDS = 6
DRIP_MS = 4500  # Less than a deadline on each read is likely to be.


def named(*routes: Route) -> dict[str, Route]:
    return {route.name.lower(): route for route in routes}


def affordable(m1: IdleScene, defects: Sequence[T]) -> Sequence[T]:
    return defects if m1.clock.virtual else defects[:1]


async def get_to_work(
    m1: IdleScene, route: Route | None, ttl_seconds: int | None = None, **settings: object
) -> None:
    if route in TOKEN_ROUTES or m1.clock.virtual:
        m1.agents.access_seconds = m1.keycloak.realm.access_seconds = m1.clock.lifetime(300, 4)
    usual = m1.clock.lifetime(120, 2) if route is Route.BOOTSTRAP else DAY_SECONDS
    await warm(m1, ttl_seconds or usual, **settings)


async def make_necessary(m1: IdleScene, route: Route) -> None:
    """The next action cannot be seen through without a request on this route."""
    if route is Route.STREAM and m1.feed.current:
        m1.feed.current.wire.drop()
    elif route is Route.BOOTSTRAP and m1.signer.ttl_seconds < DAY_SECONDS:
        await outlive_keys(m1)
    elif route is Route.BOOTSTRAP:
        await m1.cool_down()
        m1.signer.rotate()
    elif route in TOKEN_ROUTES:
        if route is not Route.EXCHANGE:
            m1.agents.revoke(m1.agents.refresh)
        await m1.outlive(m1.agents.access | m1.keycloak.access_expiries)
    elif route is Route.CHAT:
        m1.client.start("chat")


async def expect_recovery(m1: IdleScene, route: Route, action: Action) -> None:
    with owing(RECOVERY.get(route, TLS)):
        if route is Route.BOOTSTRAP:  # The action may be rejected for want of keys.
            await m1.perhaps(lambda: m1.callbacks(action), RETRY_MS)
            await m1.cool_down()
            await m1.barrier(RETRY_MS)
        else:
            await m1.expect_runs(action, 2 * RETRY_MS)


async def fail_in_a_row(m1: IdleScene, route: Route, handlers: Sequence[Handler]) -> None:
    waiting = m1.agents.once[route]
    waiting += affordable(m1, handlers)
    await make_necessary(m1, route)
    # An outcome is owed after its action's expiry too.
    action = m1.offer(m1.action(RETRY_MS if route is Route.CALLBACK else 24 * HOUR_MS))
    if route in TOKEN_ROUTES:  # So that the stream waits for the token too.
        await m1.settle()
        await make_necessary(m1, Route.STREAM)
    while left := len(waiting):
        expected, rule = f"another request to {route}", RECOVERY[route]
        await m1.soon(lambda: len(waiting) < left, expected, RETRY_MS, rule)
        if route is Route.BOOTSTRAP and waiting:
            await m1.pass_time(RETRY_MS)
            m1.offer()
    await expect_recovery(m1, route, action)


@case(
    *dict.fromkeys(RECOVERY.values()),
    *("m1-token.logs", "m1-token.refresh", "m1-transport.no-redirects"),
    each=named(*RECOVERY),
)
async def outages(m1: IdleScene, route: Route) -> None:
    """One kind of failure after another costs no outcome and no login, and leaks nothing."""
    await get_to_work(m1, route)
    if route is Route.EXCHANGE:  # So that no new exchange can make up for a lost refresh token.
        m1.keycloak.realm.refresh_tokens.clear()
    await fail_in_a_row(m1, route, await failures(m1, route))
    if route in TOKEN_ROUTES:  # The tokens that it ended up with have to be good, too.
        await make_necessary(m1, route)
        await expect_recovery(m1, route, m1.offer())


async def _hang_up(m1: IdleScene, route: Route) -> list[Wire]:
    """So that the next request on this route needs a new connection. Returns the old ones."""
    stream = await m1.stream()
    await m1.settle()
    old = list(m1.agents.peer_of(route).connections)
    m1.agents.peer_of(route).close_connections(but=stream.wire)
    await m1.settle()
    return old


@case(TLS, each=named(*DIALED))
async def certificate_goes_bad(m1: IdleScene, route: Route) -> None:
    """After the login, new connections meet a bad certificate, and no request comes on one."""
    await get_to_work(m1, route)
    if route is Route.CHAT:
        m1.require("chat")
    for certificate in affordable(m1, BAD_CERTIFICATES[:2]):
        await expect_recovery(m1, route, await _meet_certificate(m1, route, certificate))


async def _meet_certificate(m1: IdleScene, route: Route, certificate: Certificate) -> Action:
    peer, trusted = m1.agents.peer_of(route), await _hang_up(m1, route)
    peer.present(certificate)
    trusted += peer.connections[len(trusted) :]
    await make_necessary(m1, route)
    action = m1.offer()
    await m1.perhaps(lambda: peer.connections[len(trusted) :], RETRY_MS)
    # It may try again with less care.
    leaked = await m1.perhaps(lambda: [r for r in peer.requests if r.wire not in trusted], 1000)
    if leaked:
        message = f"{leaked[0].path} was sent to a peer whose certificate is: {certificate}"
        raise Violation(message, TLS, evidence=[leaked[0].entry])
    for wire in peer.connections[len(trusted) :]:
        wire.abort()
    peer.present("good")
    return action


@case(STALL, FAIL_CLOSED, each=named(*(route for route in DIALED if route in RECOVERY)))
async def stalls(m1: IdleScene, route: Route) -> None:
    """The client gives up an answer that never comes, one that drips, and a mute handshake."""
    await get_to_work(m1, route)
    for drips in affordable(m1, (False, True)):
        await _meet_stall(m1, route, drips)
    if m1.clock.virtual and route in (Route.STREAM, Route.CALLBACK, Route.KEYCLOAK):
        await _meet_mute_peer(m1, route)


async def _meet_stall(m1: IdleScene, route: Route, drips: bool) -> None:
    retried = route in (Route.STREAM, Route.CALLBACK)
    if retried and drips:  # The attempt with a new token may go through other code.
        m1.agents.once[route].append(UNAUTHORIZED)
    stalled = m1.agents.hold(route)
    await make_necessary(m1, route)
    action = m1.offer(m1.action(3 * NEVER_MS))
    await m1.soon(lambda: stalled, f"a request to {route}", RETRY_MS, RECOVERY[route])
    (request,) = stalled
    request.fail(Fault.STALL)

    def moved_on() -> bool:
        later = m1.agents.seen(route)[-1] is not request
        return request.wire.closed or later or bool(m1.callbacks(action))

    if drips:
        status = 503 if retried else 200  # On those two routes, a 200 is all that a client needs.
        request.start_stream({"content-type": "application/json"}, status)
        while not moved_on() and m1.clock.now_ms() < request.at_ms + NEVER_MS:
            request.write(b" ")
            await m1.pass_time(DRIP_MS)
    await _expect_given_up(m1, request.path, moved_on, 0 if drips else NEVER_MS)
    await expect_recovery(m1, route, action)


async def _meet_mute_peer(m1: IdleScene, route: Route) -> None:
    peer = m1.agents.peer_of(route)
    await _hang_up(m1, route)
    old, peer.mute = len(peer.connections), True
    m1.journal.note(f"{peer.name} answers no handshake")
    await make_necessary(m1, route)
    action = m1.offer(m1.action(3 * NEVER_MS))
    await m1.soon(lambda: peer.connections[old:], "a new connection", RETRY_MS, RECOVERY[route])
    await m1.settle()
    peer.mute, muted = False, peer.connections[old:]

    def moved_on() -> bool:
        return all(wire.closed for wire in muted) or bool(m1.callbacks(action))

    await _expect_given_up(m1, "a handshake", moved_on, NEVER_MS)
    await expect_recovery(m1, route, action)


async def _expect_given_up(
    m1: IdleScene, what: str, moved_on: Callable[[], bool], within_ms: int
) -> None:
    if await m1.perhaps(moved_on, m1.clock.lifetime(within_ms, RETRY_MS)):
        return
    m1.clock.require_virtual()
    for _ in range(REAL_DEADLINE_ROUNDS):  # Its deadline may be in real time.
        await m1.shortly(moved_on, m1.context.patience)
    await m1.eventually(moved_on, f"the client to give up {what}", 0, STALL)
