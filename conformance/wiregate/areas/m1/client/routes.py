"""Every defect on every route of a client that is at work. Afterwards, no outcome is missing."""

import json
from collections.abc import Sequence
from typing import TypeVar

from wiregate.areas.m1.client.account_scene import NEVER_MS, PAUSE_MS, RETRY_MS
from wiregate.areas.m1.client.actions import Action
from wiregate.areas.m1.client.agents import OUTAGES, Route, answering, failing
from wiregate.areas.m1.client.keys import warm
from wiregate.areas.m1.client.scene import RECONNECT, IdleScene, owing
from wiregate.engine.errors import NotCovered, Violation
from wiregate.live.cases import case
from wiregate.live.exchange import Exchange
from wiregate.live.faults import Fault
from wiregate.live.peer import Handler
from wiregate.live.tls import Certificate

T = TypeVar("T")

STALL, TLS = "m1-transport.stall", "m1-transport.tls"
TOKEN_ROUTES = (Route.EXCHANGE, Route.KEYCLOAK)
# The rule that has the client carry on after a failure there.
RECOVERY = {
    Route.STREAM: RECONNECT,
    Route.CALLBACK: "callback.resend",
    Route.BOOTSTRAP: "m1-keys.fail-closed",
    **dict.fromkeys(TOKEN_ROUTES, "m1-token.outage"),
}
RULES = tuple(dict.fromkeys(RECOVERY.values()))
CERTIFICATES: tuple[Certificate, ...] = ("wrong-name", "untrusted", "expired")
REAL_DEADLINE_ROUNDS = 6


def named(*routes: Route) -> dict[str, Route]:
    return {route.name.lower(): route for route in routes}


async def get_to_work(m1: IdleScene, route: Route | None, **settings: object) -> None:
    if route in TOKEN_ROUTES or m1.clock.virtual:
        m1.agents.access_seconds = m1.keycloak.realm.access_seconds = m1.clock.lifetime(300, 4)
    await warm(m1, 86_400, **settings)


async def make_necessary(m1: IdleScene, route: Route) -> None:
    """The next action cannot be seen through without a request on this route."""
    if route is Route.STREAM and m1.feed.current:
        m1.feed.current.wire.drop()
    elif route is Route.BOOTSTRAP:
        await m1.cool_down()
        m1.signer.rotate()
    elif route in TOKEN_ROUTES:
        if route is Route.KEYCLOAK:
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


def affordable(m1: IdleScene, defects: Sequence[T]) -> Sequence[T]:
    return defects if m1.clock.virtual else defects[:1]


async def fail_in_turn(m1: IdleScene, route: Route, failures: Sequence[Handler]) -> None:
    for failure in affordable(m1, failures):
        m1.agents.once[route].append(failure)
        await make_necessary(m1, route)
        await expect_recovery(m1, route, m1.offer())
        m1.agents.once.clear()


@case(*RULES, "m1-token.logs", each=named(*RECOVERY))
async def outages(m1: IdleScene, route: Route) -> None:
    """One kind of failure after another costs no outcome and no login, and leaks nothing."""
    await get_to_work(m1, route)
    failures = [
        answering(500, {"error": "server_error"}),
        answering(502, b"<html>Bad Gateway</html>"),
        answering(408),
        answering(429, {"error": "slow_down"}, **{"retry-after": "1"}),
        OUTAGES["reset"],
    ]
    if route in (Route.BOOTSTRAP, *TOKEN_ROUTES):
        # A reply that cannot be parsed is apt to be logged, with the secrets that it holds.
        reply = {"access_token": [*m1.agents.access][-1]}
        cut = json.dumps(m1.signer.bootstrap() if route is Route.BOOTSTRAP else reply)[:-1]
        failures += [failing(Fault.TRUNCATE), answering(200, cut.encode()), answering(200, {})]
    await fail_in_turn(m1, route, failures)


async def redirects(m1: IdleScene, route: Route) -> None:
    await get_to_work(m1, route)
    await fail_in_turn(m1, route, [await m1.redirecting(status) for status in (307, 302, 308)])


@case("m1-transport.no-redirects", each=named(Route.BOOTSTRAP, *TOKEN_ROUTES))
async def redirected(m1: IdleScene, route: Route) -> None:
    """No redirect to another origin is followed on a later request either."""
    await redirects(m1, route)


@case(TLS, each=named(*Route))
async def certificate_goes_bad(m1: IdleScene, route: Route) -> None:
    """After the login, new connections meet a bad certificate, and no request comes on one."""
    await get_to_work(m1, route)
    if route is Route.CHAT:
        m1.require("chat")
    for certificate in affordable(m1, CERTIFICATES):
        await expect_recovery(m1, route, await _meet_certificate(m1, route, certificate))


async def _meet_certificate(m1: IdleScene, route: Route, certificate: Certificate) -> Action:
    peer, stream = m1.agents.peer_of(route), await m1.stream()
    await m1.settle()
    m1.journal.note(f"from now on, the certificate of {peer.name} is: {certificate}")
    m1.certificates[peer.name], trusted = certificate, list(peer.connections)
    for wire in trusted:
        if wire is not stream.wire:
            wire.close()
    await m1.settle()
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
    m1.certificates.clear()
    return action


@case(STALL, each=named(*RECOVERY))
async def stalls(m1: IdleScene, route: Route) -> None:
    """A request gets no answer, and another an answer with no end. The client gives both up."""
    await get_to_work(m1, route)
    for begun in affordable(m1, (False, True)):
        await _meet_stall(m1, route, begun)


async def _meet_stall(m1: IdleScene, route: Route, begun: bool) -> None:
    stalled: list[Exchange] = []

    def stall(request: Exchange) -> None:
        stalled.append(request)
        request.fail(Fault.STALL)
        if begun:  # On these two routes, a 200 would be all that the client needs.
            status = 503 if route in (Route.STREAM, Route.CALLBACK) else 200
            request.start_stream({"content-type": "application/json"}, status)
            request.write(b'{"')

    def moved_on() -> bool:
        m1.attend()
        later = m1.agents.seen(route)[-1] is not stalled[0]
        return stalled[0].wire.closed or later or bool(m1.callbacks(action))

    m1.agents.once[route].append(stall)
    await make_necessary(m1, route)
    action = m1.offer(m1.action(3 * NEVER_MS))
    await m1.soon(lambda: stalled, f"a request to {route}", RETRY_MS, RECOVERY[route])
    gave_up = await m1.perhaps(moved_on, m1.clock.lifetime(NEVER_MS, RETRY_MS))
    if not (gave_up or m1.clock.virtual):
        raise NotCovered("a deadline of over a minute needs a virtual clock (clock.advance)")
    for _ in range(0 if gave_up else REAL_DEADLINE_ROUNDS):  # Its deadline may be in real time.
        await m1.journal.wait(moved_on, m1.context.patience)
    expected = f"the client to give up {stalled[0].path}, without which {action} has no outcome"
    await m1.eventually(moved_on, expected, PAUSE_MS, STALL)
    await expect_recovery(m1, route, action)


@case(RECONNECT, "callback.resend", "m1-token.refresh", each=named(Route.STREAM, Route.CALLBACK))
async def hundred_failures(m1: IdleScene, route: Route) -> None:
    """The client keeps trying, with tokens that are still good, and then all is delivered."""
    await get_to_work(m1, route)
    m1.agents.broken[route] = answering(503, {"error": "unavailable", "detail": "x" * 2000})
    await make_necessary(m1, route)
    action, before = m1.offer(m1.action(200 * NEVER_MS)), len(m1.agents.seen(route))
    for count in range(1, 106 if m1.clock.virtual else 3):
        await m1.expect_requests(route, before + count, RECOVERY[route])
    m1.agents.broken.clear()
    await expect_recovery(m1, route, action)
