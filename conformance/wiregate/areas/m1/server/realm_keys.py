"""The realm's JWKS as it changes."""

from dataclasses import replace
from secrets import token_urlsafe
from typing import Any

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from jwt.algorithms import ECAlgorithm, OKPAlgorithm

from wiregate.areas.m1.keycloak import realm_key
from wiregate.areas.m1.server.scene import (
    HOUR_MS,
    MINUTE_MS,
    AgentsScene,
)
from wiregate.live import manners
from wiregate.live.cases import case
from wiregate_ref.m1.server.realm import RealmKey

FOLLOWS, DELAY = "exchange.jwks-rotation", "exchange.jwks-delay"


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
    await rotate_realm_key(m1)
    if m1.clock.virtual:
        await m1.clock.advance(HOUR_MS)
        early = add_key(m1)  # One node of the realm signs with it before another lists it.
        await m1.exchange(m1.realm.keys.pop().sign(m1.realm.claims()))
        m1.realm.keys.append(early)
        await expect_accepted_in_time(m1, "a token under a key that was listed late")
        await rotate_realm_key(m1)


def _mixed_jwks(m1: AgentsScene) -> dict[str, Any]:
    """With the newest signing key in the middle, and the older ones at the end."""
    curve = ECAlgorithm.to_jwk(ec.generate_private_key(ec.SECP256R1()).public_key(), as_dict=True)
    edwards = OKPAlgorithm.to_jwk(Ed25519PrivateKey.generate().public_key(), as_dict=True)
    *older, newest = (key.jwk() for key in m1.realm.keys)
    keys = [
        {"kid": "curve", "use": "sig", "alg": "ES256", **curve},
        {"kid": "edwards", "use": "sig", "alg": "EdDSA", **edwards},
        newest,
        m1.realm.encryption_key.jwk("enc", "RS256"),  # As Keycloak 15 listed it.
        *older,
    ]
    return {"keys": keys}


@case(FOLLOWS, "exchange.encryption-key")
async def realm_lists_other_keys(m1: AgentsScene) -> None:
    """Keys of other types, in any order and in a reply that comes in pieces, hide no RSA key."""
    await m1.login(m1.home)
    m1.journal.manners = frozenset([manners.FRAGMENTS, manners.TRICKLES, manners.SPRAWLS])
    m1.serve_jwks(lambda request: request.respond(200, _mixed_jwks(m1)))
    await rotate_realm_key(m1)
    response = await m1.exchange(signed_by_encryption_key(m1))
    m1.refused(response, "the encryption key's token", None, "exchange.encryption-key")
