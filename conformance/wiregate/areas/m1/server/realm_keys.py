"""The realm's JWKS as it changes, fails and keeps the server waiting."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from secrets import token_urlsafe

import httpx

from wiregate.areas.m1.keycloak import realm_key
from wiregate.areas.m1.server import calls, forgeries
from wiregate.areas.m1.server.scene import (
    DAY_MS,
    HOUR_MS,
    ISSUES,
    MINUTE_MS,
    AgentsScene,
    gives_a_token,
)
from wiregate.live.cases import case
from wiregate.live.exchange import Exchange
from wiregate.live.faults import Fault
from wiregate.live.holds import Disturb, crossed
from wiregate_ref.m1.server.realm import RealmKey

SIGNATURE, FOLLOWS, DELAY = "exchange.signature", "exchange.jwks-rotation", "exchange.jwks-delay"
Failure = Callable[[Exchange], None]
OUTAGES: dict[str, Failure] = {
    "5xx": lambda request: request.respond(503, {"error": "unavailable"}),
    "drop": lambda request: request.fail(Fault.DROP),
    "not-json": lambda request: request.respond(200, b"<html>"),
    "no-keys": lambda request: request.respond(200, {"keys": []}),
}


def _not_found(request: Exchange) -> None:
    request.respond(404, {"keys": []})


def add_key(m1: AgentsScene) -> RealmKey:
    m1.realm.keys.append(replace(realm_key("next"), kid=token_urlsafe(16)))
    return m1.realm.keys[-1]


async def expect_accepted_in_time(m1: AgentsScene, what: str, rule: str = FOLLOWS) -> None:
    response = await m1.exchange_within(MINUTE_MS, m1.mint)
    if response.status_code != 200 and m1.clock.virtual:
        m1.warn(DELAY, f"{what} was still refused after 60 s")
        response = await m1.exchange_within(HOUR_MS, m1.mint)
    m1.granted(response, what, rule if m1.clock.virtual else DELAY)


async def rotate_realm_key(m1: AgentsScene) -> None:
    older = m1.realm.keys[-1]
    add_key(m1)
    await expect_accepted_in_time(m1, "a token under the new key")
    m1.granted(
        await m1.exchange(older.sign(m1.realm.claims())), "a token under the older key", FOLLOWS
    )


def signed_by_encryption_key(m1: AgentsScene) -> str:
    return m1.realm.encryption_key.sign(m1.realm.claims())


@case("exchange.encryption-key")
async def encryption_key_comes_first(m1: AgentsScene) -> None:
    """The signing key behind it works, and a token that it signed does not, after a refetch too."""
    m1.granted(await m1.exchange_within(MINUTE_MS, m1.mint), "a good Keycloak token")
    for _ in range(2):
        forged = signed_by_encryption_key(m1)
        m1.refused(await m1.exchange(forged), "the encryption key's token", "invalid_request")
        await m1.clock.advance(m1.clock.lifetime(2 * MINUTE_MS, 0))


@case(FOLLOWS, DELAY)
async def realm_rotates_its_key(m1: AgentsScene) -> None:
    """After the server has cached the JWKS, a new key is accepted beside the old, each time."""
    await m1.login(m1.home)
    for _ in range(3 if m1.clock.virtual else 1):
        await rotate_realm_key(m1)


def _forgeries(m1: AgentsScene) -> list[str]:
    stranger, claims = realm_key("stranger"), m1.realm.claims()
    known = stranger.sign(claims, kid=m1.realm.keys[-1].kid)
    return [stranger.sign(claims), known, forgeries.unsigned(known)]


async def outage(m1: AgentsScene, failure: Failure, refresh_token: str | None = None) -> None:
    m1.provider.peer.route("GET", m1.provider.certs_path, failure)
    for token in _forgeries(m1):
        given = gives_a_token(await m1.exchange(token))
        m1.check(not given, "while the JWKS could not be read, a forgery got a token", SIGNATURE)
    await m1.exchange(m1.mint())  # It may be refused now, but not for good.
    if refresh_token:
        m1.granted(
            await m1.refresh(refresh_token), "a refresh, with the realm down,", "exchange.refresh"
        )
    m1.provider.peer.route("GET", m1.provider.certs_path, m1.provider.serve_keys)
    await expect_accepted_in_time(m1, "a good token, after the realm came back,")


@case(SIGNATURE, FOLLOWS, "exchange.refresh", each=OUTAGES)
async def realm_is_down(m1: AgentsScene, failure: Failure) -> None:
    """With no keys, fresh ones or old ones, no forgery gets in, and the server recovers."""
    if m1.context.server and not m1.clock.virtual and failure is OUTAGES["no-keys"]:
        failure = _not_found  # It may rightly cache an empty JWKS, and fail the next cases for it.
    await outage(m1, failure)
    if m1.clock.virtual:
        await outage(m1, failure, (await m1.login()).refresh_token)
        await m1.clock.advance(DAY_MS // 4)
        await outage(m1, failure)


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
        "half-a-minute": lambda m1: m1.clock.advance(m1.clock.lifetime(31_000, 0)),
    },
    examples=2,
)
async def realm_is_slow(m1: FetchScene, disturb: Disturb) -> None:
    """Whatever happens while the server waits for the JWKS, no forgery gets in."""
    await m1.login(m1.home)
    await disturb()
    await m1.until(lambda: all(each.done() for each in m1.forged), "answers to the forgeries")
    given = any(gives_a_token(each.result()) for each in m1.forged)
    m1.check(not given, "a forgery got a token while the JWKS was on its way")
    await expect_accepted_in_time(m1, "a good token, after the fetch,")
