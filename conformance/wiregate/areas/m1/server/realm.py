"""The realm's JWKS as it changes and fails."""

from dataclasses import replace
from secrets import token_urlsafe

from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from jwt.algorithms import ECAlgorithm, OKPAlgorithm

from wiregate.areas.m1.keycloak import realm_key
from wiregate.areas.m1.server import calls, forgeries
from wiregate.areas.m1.server.rules import FOLLOWS, ISSUES, REFRESH, SIGNATURE
from wiregate.areas.m1.server.scene import AgentsScene
from wiregate.live import manners
from wiregate.live.answers import answering, failing
from wiregate.live.cases import case
from wiregate.live.clock import DAY_MS, HOUR_MS, MINUTE_MS
from wiregate.live.faults import Fault
from wiregate.live.peer import Handler
from wiregate_ref.m1.messages import TokenReply
from wiregate_ref.m1.server.realm import RealmKey

DELAY = "exchange.jwks-delay"
OUTAGES: dict[str, Handler] = {
    "5xx": failing(Fault.SERVER_ERROR),
    "drop": failing(Fault.DROP),
    "not-json": answering(200, b"<html>"),
    "other-json": answering(200, {"keys": None}),
    "cut-short": failing(Fault.TRUNCATE),
    "no-keys": answering(200, {"keys": []}),
}
NOT_KEY_SETS: tuple[object, ...] = (
    *(b"", b"\xff", b"null", b"[]", {"error": "starting"}, {"keys": [None]}),
    {"keys": [{"kid": "no-numbers", "kty": "RSA", "use": "sig", "alg": "RS256"}]},
)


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
    response = await m1.exchange(older.sign(m1.realm.claims()))
    m1.granted(response, "a token under the older key", FOLLOWS)


def _mixed_keys(m1: AgentsScene) -> list[object]:
    """Other types, with and without optional members, and the encryption key as in Keycloak 15."""
    curve = ECAlgorithm.to_jwk(ec.generate_private_key(ec.SECP256R1()).public_key(), as_dict=True)
    edwards = OKPAlgorithm.to_jwk(ed25519.Ed25519PrivateKey.generate().public_key(), as_dict=True)
    others = [curve | {"kid": "curve", "use": "sig", "alg": "ES256"}, curve]
    others += [edwards | {"kid": "e1", "use": "sig"}, edwards | {"kid": "e2", "alg": "EdDSA"}]
    *older, newest = (key.jwk() for key in m1.realm.keys)
    return [*others, newest, m1.realm.encryption_key.jwk("enc", "RS256"), *older]


@case("exchange.encryption-key", FOLLOWS)
async def encryption_key_comes_first(m1: AgentsScene) -> None:
    """It verifies no token, and neither it nor a key of another type hides a signing key."""
    forged, what = forgeries.by_the_encryption_key, "the encryption key's token"
    m1.granted(await m1.exchange_within(MINUTE_MS, m1.mint), "a good Keycloak token")
    m1.refused(await m1.exchange(forged(m1)), what, "invalid_request")
    m1.journal.manners = frozenset([manners.FRAGMENTS, manners.TRICKLES, manners.SPRAWLS])
    m1.serve_jwks(lambda request: request.respond(200, {"keys": _mixed_keys(m1)}))
    await rotate_realm_key(m1)
    m1.refused(await m1.exchange(forged(m1)), what, "invalid_request")


@case(FOLLOWS, DELAY)
async def realm_rotates_its_key(m1: AgentsScene) -> None:
    """After the server has cached the JWKS, a new key is accepted beside the old, each time."""
    await m1.login(m1.home)
    await rotate_realm_key(m1)
    if m1.clock.virtual:
        await m1.clock.advance(HOUR_MS)
        early = add_key(m1)  # One node of the realm signs with it before another lists it.
        await m1.exchange(m1.realm.keys.pop().sign(m1.realm.claims()))
        m1.realm.keys.append(early)
        await expect_accepted_in_time(m1, "a token under a key that was listed late")
        await rotate_realm_key(m1)


def forged_tokens(m1: AgentsScene) -> list[str]:
    stranger, claims = realm_key("stranger"), m1.realm.claims()
    known = stranger.sign(claims, kid=m1.realm.keys[-1].kid)
    return [stranger.sign(claims), known, forgeries.unsigned(known)]


async def outage(
    m1: AgentsScene, failure: Handler, tokens: TokenReply | None = None, days: int = 0
) -> None:
    m1.serve_jwks(failure)
    for _ in range(days):
        await m1.clock.advance(DAY_MS)
        await m1.exchange(m1.mint())
    for token in forged_tokens(m1):
        given = calls.gives_a_token(await m1.exchange(token))
        m1.check(not given, "while the JWKS could not be read, a forgery got a token", SIGNATURE)
    await m1.exchange(m1.mint())  # It may be refused now, but not for good.
    if tokens:
        await m1.refreshed(tokens)
    m1.serve_jwks()
    if m1.clock.virtual:
        add_key(m1)  # No cache has it.
    await expect_accepted_in_time(m1, "a good token, after the realm came back,")


@case(SIGNATURE, FOLLOWS, REFRESH, each=OUTAGES)
async def realm_is_down(m1: AgentsScene, failure: Handler) -> None:
    """With no keys, fresh ones or old ones, no forgery gets in, and the server recovers."""
    if m1.context.server and not m1.clock.virtual and failure is OUTAGES["no-keys"]:
        failure = answering(404, {"keys": []})  # It may rightly cache that, and fail later cases.
    await outage(m1, failure)
    if m1.clock.virtual:
        if failure is OUTAGES["5xx"]:
            await outage(m1, failure, days=16)  # Enough for a backoff with no cap to pass an hour.
        for body in NOT_KEY_SETS if failure is OUTAGES["other-json"] else ():
            await outage(m1, answering(200, body), days=1)
        tokens = await m1.login()
        await m1.clock.advance(DAY_MS // 4)
        await outage(m1, failure, tokens)


@case(ISSUES, SIGNATURE)
async def first_tokens_at_once(m1: AgentsScene) -> None:
    """Requests that find the keys missing together are each judged by them."""
    if m1.context.server:
        await m1.login(m1.home)
    tokens = [m1.mint(), *forged_tokens(m1), m1.mint(m1.foreign), m1.mint()]
    first, *forged, second, third = await m1.race(*(calls.exchange(m1.url, t) for t in tokens))
    for response in forged:
        m1.refused(response, "a forgery among good tokens", "invalid_request", SIGNATURE)
    for response in (first, second, third):
        m1.granted(response, "a good token among others")
