"""The realm's JWKS as it fails and keeps the server waiting."""

from collections.abc import Callable

from wiregate.areas.m1.keycloak import realm_key
from wiregate.areas.m1.server import calls, forgeries
from wiregate.areas.m1.server.realm_keys import FOLLOWS, add_key, expect_accepted_in_time
from wiregate.areas.m1.server.scene import (
    DAY_MS,
    HOUR_MS,
    ISSUES,
    MINUTE_MS,
    AgentsScene,
    gives_a_token,
)
from wiregate.engine.errors import NotCovered, Violation
from wiregate.live.cases import case
from wiregate.live.dialer import Unreachable
from wiregate.live.exchange import Exchange
from wiregate.live.faults import Fault
from wiregate_ref.m1.messages import TokenReply

SIGNATURE = "exchange.signature"
REAL_SECONDS = 30
Failure = Callable[[Exchange], None]
OUTAGES: dict[str, Failure] = {
    "5xx": lambda request: request.respond(503, {"error": "unavailable"}),
    "drop": lambda request: request.fail(Fault.DROP),
    "not-json": lambda request: request.respond(200, b"<html>"),
    "other-json": lambda request: request.respond(200, {"keys": None}),
    "cut-short": lambda request: request.fail(Fault.TRUNCATE),
    "no-keys": lambda request: request.respond(200, {"keys": []}),
}


def _not_found(request: Exchange) -> None:
    request.respond(404, {"keys": []})


def _forgeries(m1: AgentsScene) -> list[str]:
    stranger, claims = realm_key("stranger"), m1.realm.claims()
    known = stranger.sign(claims, kid=m1.realm.keys[-1].kid)
    return [stranger.sign(claims), known, forgeries.unsigned(known)]


async def outage(
    m1: AgentsScene, failure: Failure, tokens: TokenReply | None = None, days: int = 0
) -> None:
    m1.serve_jwks(failure)
    for _ in range(days):
        await m1.clock.advance(DAY_MS)
        await m1.exchange(m1.mint())
    for token in _forgeries(m1):
        given = gives_a_token(await m1.exchange(token))
        m1.check(not given, "while the JWKS could not be read, a forgery got a token", SIGNATURE)
    await m1.exchange(m1.mint())  # It may be refused now, but not for good.
    if tokens:
        await m1.refreshed(tokens)
    m1.serve_jwks()
    await expect_accepted_in_time(m1, "a good token, after the realm came back,")


@case(SIGNATURE, FOLLOWS, "exchange.refresh", each=OUTAGES)
async def realm_is_down(m1: AgentsScene, failure: Failure) -> None:
    """With no keys, fresh ones or old ones, no forgery gets in, and the server recovers."""
    if m1.context.server and not m1.clock.virtual and failure is OUTAGES["no-keys"]:
        failure = _not_found  # It may rightly cache an empty JWKS, and fail the next cases for it.
    await outage(m1, failure)
    if m1.clock.virtual:
        if failure is OUTAGES["5xx"]:
            await outage(m1, failure, days=16)  # Enough for a backoff with no cap to pass an hour.
        tokens = await m1.login()
        await m1.clock.advance(DAY_MS // 4)
        await outage(m1, failure, tokens)


@case(ISSUES, SIGNATURE)
async def first_tokens_at_once(m1: AgentsScene) -> None:
    """Requests that find the keys missing together are each judged by them."""
    if m1.context.server:
        await m1.login(m1.home)
    tokens = [m1.mint(), *_forgeries(m1), m1.mint(m1.foreign), m1.mint()]
    first, *forged, second, third = await m1.race(*(calls.exchange(m1.url, t) for t in tokens))
    for response in forged:
        m1.refused(response, "a forgery among good tokens", "invalid_request", SIGNATURE)
    for response in (first, second, third):
        m1.granted(response, "a good token among others")


def _stall_in_the_body(request: Exchange) -> None:
    request.start_stream({"content-type": "application/json"})
    request.write(b'{"keys":')


# What becomes of a fetch for which several exchanges wait. With None, their callers hang up.
FATES: dict[str, Failure | None] = {
    "never-answered": lambda _: None,
    "stalls-in-the-body": _stall_in_the_body,
    "dropped": OUTAGES["drop"],
    "callers-hang-up": None,
}


async def _fault_in_recovering(m1: AgentsScene) -> Violation | None:
    try:
        await expect_accepted_in_time(m1, "a good token, an hour after that fetch,")
    except Unreachable:
        return Violation("an exchange still waits for a fetch", FOLLOWS, timed_out=True)
    except Violation as violation:
        return violation
    return None


@case(SIGNATURE, FOLLOWS, each=FATES)
async def realm_is_slow(m1: AgentsScene, fate: Failure | None) -> None:
    """Whatever becomes of one fetch, no forgery gets in meanwhile, and a later fetch is made."""
    m1.require_virtual_clock("it waits for hours")
    await m1.login(m1.home)
    await m1.clock.advance(HOUR_MS)
    m1.serve_jwks((held := m1.provider.peer.unrouted).put)
    add_key(m1)
    forged = [m1.background(m1.exchange(token)) for token in _forgeries(m1)]
    await m1.until(lambda: held.untaken or forged[0].done(), "a fetch or an answer")
    await m1.settle()
    m1.serve_jwks()
    for task in () if fate else forged:
        task.cancel()
    await m1.settle()
    for request in held.drain():
        (fate or m1.provider.serve_keys)(request)
    await m1.pass_time(MINUTE_MS)
    for task in forged:
        given = not (task.cancel() or task.cancelled()) and gives_a_token(task.result())
        m1.check(not given, "a forgery got a token while the JWKS was on its way")
    await m1.clock.advance(HOUR_MS)
    fault = await _fault_in_recovering(m1)
    if fault and bool(  # Its deadline may be on the real clock.
        await m1.journal.wait(lambda: all(each.wire.closed for each in held.all), REAL_SECONDS)
    ):
        fault = await _fault_in_recovering(m1)
    if fault and m1.clock.unless_real_timer(fault) is not fault:
        raise NotCovered("the fetch has a deadline on the real clock, which is too far off")
    if fault:
        raise fault
