"""Tokens that differ from a good one in one thing. Cases and scenarios share them."""

import hmac
import json
from collections.abc import Callable
from typing import Any

import jwt
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from jwt.utils import base64url_encode

from wiregate.areas.m1.keycloak import realm_key
from wiregate.areas.m1.server.scene import ServerScene, claims_of

Forgery = Callable[[ServerScene], str]


def _part(value: dict[str, Any]) -> str:
    return base64url_encode(json.dumps(value).encode()).decode()


def _header_of(token: str) -> dict[str, Any]:
    try:
        return jwt.get_unverified_header(token)
    except jwt.PyJWTError:
        return {}


# These are put together by hand, since a JWT library refuses to make them.
def unsigned(token: str, alg: str = "none") -> str:
    return f"{_part(_header_of(token) | {'alg': alg})}.{_part(claims_of(token))}."


def with_hmac(token: str, key: bytes) -> str:
    signed = unsigned(token, "HS256").removesuffix(".")
    return f"{signed}.{base64url_encode(hmac.digest(key, signed.encode(), 'sha256')).decode()}"


def with_changed_claims(token: str) -> str:
    claims = claims_of(token) | {"sub": "someone-else"}
    return f"{token.partition('.')[0]}.{_part(claims)}.{token.rpartition('.')[2]}"


def _keyed_with_public_key(m1: ServerScene) -> str:
    public = m1.realm.keys[-1].private.public_key()
    return with_hmac(
        m1.mint(), public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    )


def _by_a_stranger(m1: ServerScene, **header: Any) -> str:
    return realm_key("stranger").sign(claims_of(m1.keycloak_token()), **header)


SIGNATURES: dict[str, Forgery] = {
    "alg-none": lambda m1: unsigned(m1.keycloak_token()),
    "alg-none-in-capitals": lambda m1: unsigned(m1.keycloak_token(), "NoNe"),
    "no-signature": lambda m1: m1.keycloak_token().rpartition(".")[0] + ".",
    "changed-claims": lambda m1: with_changed_claims(m1.keycloak_token()),
    "hs256-with-the-public-key": _keyed_with_public_key,
    "rs512": lambda m1: m1.realm.keys[-1].sign(m1.realm.claims(), "RS512"),
    "unknown-key": _by_a_stranger,
    "stranger-under-the-realms-kid": lambda m1: _by_a_stranger(
        m1, kid=str(_header_of(m1.keycloak_token()).get("kid"))
    ),
    "key-in-the-header": lambda m1: _by_a_stranger(m1, jwk=realm_key("stranger").jwk()),
}


def _seconds(m1: ServerScene, from_now: int) -> int:
    return m1.clock.now_ms() // 1000 + from_now


def _tenant(value: object) -> Forgery:
    def forge(m1: ServerScene) -> str:
        changes: dict[str, Any] = {m1.wire.tenant_claim: value}
        return m1.realm.keys[-1].sign(m1.realm.claims() | changes)

    return forge


def _without_tenant(m1: ServerScene) -> str:
    claims = m1.realm.claims()
    del claims[m1.wire.tenant_claim]
    return m1.realm.keys[-1].sign(claims)


ISSUERS: dict[str, Forgery] = {
    "longer": lambda m1: m1.mint(iss=m1.realm.issuer + "-dev"),
    "shorter": lambda m1: m1.mint(iss=m1.realm.issuer[:-1]),
    "final-slash": lambda m1: m1.mint(iss=m1.realm.issuer + "/"),
    "missing": lambda m1: m1.mint(iss=None),
}
CLIENTS: dict[str, Forgery] = {
    "another-client": lambda m1: m1.mint(azp="admin-cli"),
    "another-client-for-this-audience": lambda m1: m1.mint(azp="admin-cli", aud=m1.wire.client_id),
    "no-azp": lambda m1: m1.mint(azp=None),
    "id-token": lambda m1: m1.mint(typ="ID", aud=m1.wire.client_id),
    "refresh-token": lambda m1: m1.mint(typ="Refresh"),
}
EXPIRIES: dict[str, Forgery] = {
    "no-exp": lambda m1: m1.mint(exp=None),
    "zero": lambda m1: m1.mint(exp=0),
    "past-the-leeway": lambda m1: m1.mint(iat=_seconds(m1, -361), exp=_seconds(m1, -61)),
    "not-a-number": lambda m1: m1.mint(exp="never"),
    "not-yet": lambda m1: m1.mint(nbf=_seconds(m1, 120)),
}
TENANTS: dict[str, Forgery] = {
    "missing": _without_tenant,
    "null": _tenant(None),
    "empty": _tenant(""),
    "number": _tenant(7),
    "array": _tenant(["tenant-a", "tenant-b"]),
}

# Made from an access token or a refresh token that the server issued.
INTERNAL: dict[str, Callable[[str], str]] = {
    "alg-none": unsigned,
    "changed-claims": with_changed_claims,
    "empty-key": lambda token: with_hmac(token, b""),
    "cut-signature": lambda token: token[:-8],
}
