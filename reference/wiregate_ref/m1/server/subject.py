"""The checks on a Keycloak access token that is offered for exchange. No I/O."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import jwt

from wiregate_ref.m1.binding import Binding
from wiregate_ref.refusal import Refusal

LEEWAY_SECONDS = 30
# PyJWT would read the system's clock, and would demand an audience.
SIGNATURE_ONLY: Any = {f"verify_{claim}": False for claim in ("exp", "nbf", "iat", "aud")}


@dataclass(frozen=True)
class Identity:
    tenant: str
    subject: str


def signing_keys(jwks: Any) -> dict[str, Any]:
    """By kid. A realm also lists an RSA key for encryption, which must sign nothing."""
    keys = {}
    for jwk in jwks["keys"]:
        with suppress(jwt.PyJWTError, KeyError, ValueError):
            if jwk.get("use", "sig") == "sig" and jwk.get("alg", "RS256") == "RS256":
                keys[jwk["kid"]] = jwt.PyJWK(jwk, "RS256").key
    return keys


def kid_of(token: str) -> str:
    try:
        return str(jwt.get_unverified_header(token).get("kid"))
    except (jwt.PyJWTError, ValueError):
        raise Refusal("invalid_request", "the subject token is not a JWT") from None


def _in_date(claims: Mapping[str, Any], now_ms: int) -> bool:
    expires, begins = claims.get("exp"), claims.get("nbf", 0)
    if not (isinstance(expires, int | float) and isinstance(begins, int | float)):
        return False
    return begins - LEEWAY_SECONDS <= now_ms / 1000 < expires + LEEWAY_SECONDS


def check_subject(
    token: str, keys: Mapping[str, Any], issuer: str, binding: Binding, now_ms: int
) -> Identity:
    """Raises Refusal, whose reason is the OAuth error code."""
    try:
        claims = jwt.decode(token, keys[kid_of(token)], ["RS256"], SIGNATURE_ONLY)
    except (jwt.PyJWTError, KeyError):
        raise Refusal("invalid_request", "the realm did not sign the subject token") from None
    tenant, aud = claims.get(binding.tenant_claim), claims.get("aud")
    checks = {
        "issuer": claims.get("iss") == issuer,
        "client": claims.get("azp") == binding.client_id,
        "audience": binding.audience in (None, *(aud if isinstance(aud, list) else [aud])),
        "type": claims.get("typ") == "Bearer",
        "expiry": _in_date(claims, now_ms),
        "tenant": isinstance(tenant, str) and tenant != "",
    }
    for name, holds in checks.items():
        if not holds:
            raise Refusal("invalid_request", f"the subject token's {name} is wrong or missing")
    return Identity(str(tenant), claims.get("sub", ""))
