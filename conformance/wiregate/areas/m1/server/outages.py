"""The realm's JWKS as it fails and keeps the server waiting."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import httpx

from wiregate.areas.m1.keycloak import realm_key
from wiregate.areas.m1.server import calls, forgeries
from wiregate.areas.m1.server.realm_keys import FOLLOWS, add_key, expect_accepted_in_time
from wiregate.areas.m1.server.scene import (
    DAY_MS,
    HOUR_MS,
    ISSUES,
    AgentsScene,
    gives_a_token,
)
from wiregate.engine.errors import NotCovered, Violation
from wiregate.live.cases import case
from wiregate.live.dialer import Unreachable
from wiregate.live.exchange import Exchange
from wiregate.live.faults import Fault
from wiregate.live.holds import Disturb, crossed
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


async def outage(m1: AgentsScene, failure: Failure, tokens: TokenReply | None = None) -> None:
    m1.provider.peer.route("GET", m1.provider.certs_path, failure)
    for token in _forgeries(m1):
        given = gives_a_token(await m1.exchange(token))
        m1.check(not given, "while the JWKS could not be read, a forgery got a token", SIGNATURE)
    await m1.exchange(m1.mint())  # It may be refused now, but not for good.
    if tokens:
        await m1.refreshed(tokens)
    m1.provider.peer.route("GET", m1.provider.certs_path, m1.provider.serve_keys)
    await expect_accepted_in_time(m1, "a good token, after the realm came back,")


@case(SIGNATURE, FOLLOWS, "exchange.refresh", each=OUTAGES)
async def realm_is_down(m1: AgentsScene, failure: Failure) -> None:
    """With no keys, fresh ones or old ones, no forgery gets in, and the server recovers."""
    if m1.context.server and not m1.clock.virtual and failure is OUTAGES["no-keys"]:
        failure = _not_found  # It may rightly cache an empty JWKS, and fail the next cases for it.
    await outage(m1, failure)
    if m1.clock.virtual:
        await outage(m1, failure)
        tokens = await m1.login()
        await m1.clock.advance(DAY_MS // 4)
        await outage(m1, failure, tokens)


@case(FOLLOWS)
async def realm_is_down_for_weeks(m1: AgentsScene) -> None:
    """However many fetches have failed, the next one comes within the hour."""
    m1.require_virtual_clock("it takes weeks")
    await m1.login(m1.home)
    m1.provider.peer.route("GET", m1.provider.certs_path, OUTAGES["5xx"])
    add_key(m1)
    for _ in range(16):
        await m1.clock.advance(DAY_MS)
        await m1.exchange(m1.mint())
    await outage(m1, OUTAGES["5xx"])


def _stall_in_the_body(request: Exchange) -> None:
    request.start_stream({"content-type": "application/json"})
    request.write(b'{"keys":')


async def _fault_in_recovering(m1: AgentsScene) -> Violation | None:
    try:
        await expect_accepted_in_time(m1, "a good token, after a fetch that never ended,")
    except Unreachable:
        return Violation("an exchange still waits for a fetch that never ended", timed_out=True)
    except Violation as violation:
        return violation
    return None


@case(FOLLOWS, each={"before-the-head": lambda _: None, "in-the-body": _stall_in_the_body})
async def fetch_never_ends(m1: AgentsScene, stall: Failure) -> None:
    """The realm leaves one fetch open for good, and answers the later ones."""
    m1.require_virtual_clock("it waits for an hour")
    realm = m1.provider
    await m1.login(m1.home)
    await m1.clock.advance(HOUR_MS)
    realm.peer.route("GET", realm.certs_path, None)
    add_key(m1)
    waiting = m1.background(m1.exchange(m1.mint()))
    await m1.until(lambda: realm.peer.unrouted.untaken or waiting.done(), "a fetch or an answer")
    realm.peer.route("GET", realm.certs_path, realm.serve_keys)
    for request in (held := realm.peer.unrouted.drain()):
        stall(request)
    await m1.settle()
    waiting.cancel()
    await m1.clock.advance(HOUR_MS)
    fault = await _fault_in_recovering(m1)
    # Its deadline may be on the real clock.
    if fault and bool(
        await m1.journal.wait(lambda: all(r.wire.closed for r in held), REAL_SECONDS)
    ):
        fault = await _fault_in_recovering(m1)
    if fault and m1.clock.unless_real_timer(fault) is not fault:
        raise NotCovered("the fetch has a deadline on the real clock, which is too far off")
    if fault:
        raise fault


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


class FetchScene(AgentsScene):
    async def setup(self) -> None:
        await super().setup()
        self.forged: list[asyncio.Task[httpx.Response]] = []

    def offer_forgeries(self) -> None:
        self.forged += [self.background(self.exchange(each)) for each in _forgeries(self)]

    def hang_up(self) -> None:
        while self.forged:
            self.forged.pop().cancel()

    def fail_fetches(self) -> None:
        for request in self.provider.peer.unrouted.drain():
            request.fail(Fault.DROP)

    @asynccontextmanager
    async def fetching(self) -> AsyncIterator[None]:
        realm = self.provider
        await self.clock.advance(self.clock.lifetime(HOUR_MS, 0))
        realm.peer.route("GET", realm.certs_path, None)
        self.offer_forgeries()
        await self.until(
            lambda: realm.peer.unrouted.untaken or self.forged[0].done(), "a fetch or an answer"
        )
        yield
        realm.peer.route("GET", realm.certs_path, realm.serve_keys)
        for request in realm.peer.unrouted.drain():
            realm.serve_keys(request)


@crossed(
    SIGNATURE,
    holds={"fetch": FetchScene.fetching},
    events={
        "forgeries": FetchScene.offer_forgeries,
        "failure": FetchScene.fail_fetches,
        "callers-hang-up": FetchScene.hang_up,
        "half-a-minute": lambda m1: m1.clock.advance(m1.clock.lifetime(31_000, 0)),
    },
    examples=1,
)
async def realm_is_slow(m1: FetchScene, disturb: Disturb) -> None:
    """Whatever happens while the server waits for the JWKS, no forgery gets in."""
    await m1.login(m1.home)
    await disturb()
    await m1.until(lambda: all(each.done() for each in m1.forged), "answers to the forgeries")
    given = any(gives_a_token(each.result()) for each in m1.forged)
    m1.check(not given, "a forgery got a token while the JWKS was on its way")
    await expect_accepted_in_time(m1, "a good token, after the fetch,")
