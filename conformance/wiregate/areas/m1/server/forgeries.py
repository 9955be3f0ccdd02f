"""Tokens that differ from a good one in one thing. Cases and scenarios share them."""

import hmac
import json
from collections.abc import Callable
from typing import Any

import jwt
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from jwt.utils import base64url_encode

from wiregate.areas.m1.keycloak import realm_key
from wiregate.areas.m1.server.calls import TENANT_NAMES
from wiregate.areas.m1.server.monitors import claims_of, header_of
from wiregate.areas.m1.server.scene import AgentsScene
from wiregate.live.values import ABSENT

Forgery = Callable[[AgentsScene], str]


def _part(value: object) -> str:
    return base64url_encode(json.dumps(value).encode()).decode()


# These are put together by hand, since a JWT library refuses to make them.
def unsigned(token: str, alg: str = "none", **header: str) -> str:
    return f"{_part(header_of(token) | {'alg': alg} | header)}.{_part(claims_of(token))}."


def resigned(token: str, key: bytes) -> str:
    """With HS256, and all else as it is."""
    signed = token.rpartition(".")[0]
    return f"{signed}.{base64url_encode(hmac.digest(key, signed.encode(), 'sha256')).decode()}"


def with_hmac(token: str, key: bytes, **header: str) -> str:
    return resigned(unsigned(token, "HS256", **header), key)


def with_changed_claims(token: str) -> str:
    claims = claims_of(token) | {"sub": "someone-else"}
    return f"{token.partition('.')[0]}.{_part(claims)}.{token.rpartition('.')[2]}"


def malformed(token: str) -> dict[str, str]:
    """What trips a parser, made from a good token so that it gets as far as it can."""
    header, (head, _, rest) = header_of(token), token.partition(".")
    signed, _, signature = token.rpartition(".")
    return {
        "a header that is no object": f"{_part([])}.{rest}",
        "a header that is not UTF-8": f"__4.{rest}",
        "an array as its kid": f"{_part(header | {'kid': []})}.{rest}",
        "an object as its alg": f"{_part(header | {'alg': {}})}.{rest}",
        "no alg": f"{_part({'kid': header.get('kid', 'k')})}.{rest}",
        "null as its claims": f"{head}.{_part(None)}.{signature}",
        "a fourth part": f"{token}.{signature}",
        "a signature that is not ASCII": f"{signed}.\xe9{signature[1:]}",
        "a signature that is too long": f"{signed}.{signature * 2}",
    }


def difference(forged: str, good: str) -> str:
    """What was tampered with, for a message."""
    ours, theirs = (header_of(each) | claims_of(each) for each in (forged, good))
    names = sorted((ours.keys() | theirs.keys()) - {"jti", "sid", "iat", "auth_time", "jwk"})
    if isinstance(ours.get("exp"), int) and abs(ours["exp"] - theirs.get("exp", 0)) < 10:
        names.remove("exp")
    changed = [name for name in names if ours.get(name) != theirs.get(name)]
    told = (
        f"{name} {json.dumps(ours[name])}" if name in ours else f"no {name}" for name in changed
    )
    return f"a token with {', '.join(told) or 'a wrong signature'}"


def public_key(m1: AgentsScene, encoding: Encoding = Encoding.PEM) -> bytes:
    public = m1.realm.keys[-1].private.public_key()
    return public.public_bytes(encoding, PublicFormat.SubjectPublicKeyInfo)


def with_rs512(m1: AgentsScene) -> str:
    return m1.realm.keys[-1].sign(m1.realm.claims(), "RS512")


def by_the_encryption_key(m1: AgentsScene) -> str:
    return m1.realm.encryption_key.sign(m1.realm.claims())


def _by_a_stranger(m1: AgentsScene, **header: Any) -> str:
    return realm_key("stranger").sign(claims_of(m1.accepted), **header)


# Each is made from the token that was last accepted, which a cache may take it for.
SIGNATURES: dict[str, Forgery] = {
    "alg-none": lambda m1: unsigned(m1.accepted),
    "alg-none-in-capitals": lambda m1: unsigned(m1.accepted, "NoNe"),
    "no-signature": lambda m1: m1.accepted.rpartition(".")[0] + ".",
    "changed-claims": lambda m1: with_changed_claims(m1.accepted),
    "hs256-with-the-public-key": lambda m1: with_hmac(m1.accepted, public_key(m1)),
    "hs256-with-its-der": lambda m1: with_hmac(m1.accepted, public_key(m1, Encoding.DER)),
    "hs256-with-its-modulus": lambda m1: with_hmac(
        m1.accepted, m1.realm.keys[-1].jwk()["n"].encode()
    ),
    "no-kid": lambda m1: jwt.encode(claims_of(m1.accepted), realm_key("stranger").private, "RS256"),
    "kid-constructor": lambda m1: _by_a_stranger(m1, kid="constructor"),
    "unknown-key": _by_a_stranger,
    "stranger-under-the-realms-kid": lambda m1: _by_a_stranger(
        m1, kid=str(header_of(m1.accepted).get("kid"))
    ),
    "key-in-the-header": lambda m1: _by_a_stranger(m1, jwk=realm_key("stranger").jwk()),
}


def _timed(**from_now: float) -> Forgery:
    """With these claims so many seconds from now."""
    return lambda m1: m1.mint(**{n: m1.clock.now_ms() // 1000 + s for n, s in from_now.items()})


def _audiences(m1: AgentsScene) -> list[str]:
    return [m1.wire.client_id, m1.realm.claims()["aud"]]


def _tenant(value: object) -> Forgery:
    return lambda m1: m1.mint(**{m1.wire.tenant_claim: value})


def _without_tenant(m1: AgentsScene) -> str:
    return m1.mint(**dict.fromkeys(TENANT_NAMES, m1.home) | {m1.wire.tenant_claim: ABSENT})


ISSUERS: dict[str, Forgery] = {
    "longer": lambda m1: m1.mint(iss=m1.realm.issuer + "-dev"),
    "shorter": lambda m1: m1.mint(iss=m1.realm.issuer[:-1]),
    "final-slash": lambda m1: m1.mint(iss=m1.realm.issuer + "/"),
    "missing": lambda m1: m1.mint(iss=ABSENT),
    "another-origin": lambda m1: m1.mint(iss=m1.realm.issuer.replace("http:", "https:", 1)),
    "another-realm": lambda m1: m1.mint(iss=m1.realm.issuer.rpartition("/")[0] + "/master"),
    "letter-case": lambda m1: m1.mint(iss="http" + m1.realm.issuer[4:].swapcase()),
    "in-an-array": lambda m1: m1.mint(iss=[m1.realm.issuer + "-dev", m1.realm.issuer]),
}
CLIENTS: dict[str, Forgery] = {
    "another-client": lambda m1: m1.mint(azp="admin-cli"),
    "another-client-for-this-audience": lambda m1: m1.mint(azp="admin-cli", aud=_audiences(m1)),
    "no-azp": lambda m1: m1.mint(azp=ABSENT),
    "longer-name": lambda m1: m1.mint(azp=f"{m1.wire.client_id}-dev"),
    "shorter-name": lambda m1: m1.mint(azp=m1.wire.client_id[:-1]),
    "letter-case": lambda m1: m1.mint(azp=m1.wire.client_id.swapcase()),
    "no-azp-but-this-audience": lambda m1: m1.mint(azp=ABSENT, aud=_audiences(m1)),
    "id-token": lambda m1: m1.mint(typ="ID", aud=_audiences(m1)),
    "offline-token": lambda m1: m1.mint(typ="Offline"),
    "empty-azp": lambda m1: m1.mint(azp=""),
    "client-id-in-place-of-azp": lambda m1: m1.mint(azp=ABSENT, client_id=m1.wire.client_id),
    "logout-token": lambda m1: m1.mint(typ="Logout"),
    "no-typ": lambda m1: m1.mint(typ=ABSENT),
    "refresh-token": lambda m1: m1.mint(typ="Refresh"),
}
EXPIRIES: dict[str, Forgery] = {
    "no-exp": lambda m1: m1.mint(exp=ABSENT),
    "zero": lambda m1: m1.mint(exp=0),
    "past-the-leeway": _timed(iat=-605, exp=-305),
    "not-a-number": lambda m1: m1.mint(exp="never"),
    "not-yet": _timed(nbf=330, exp=630),
    "past-with-a-fraction": _timed(iat=-606, exp=-305.5),  # RFC 7519 allows one in a time.
    "not-yet-with-a-fraction": _timed(nbf=330.5, exp=630),
    "past-as-text": lambda m1: m1.mint(exp=str(m1.clock.now_ms() // 1000 - 305)),
    "null": lambda m1: m1.mint(exp=None),
    "negative": lambda m1: m1.mint(exp=-1),
}
TENANTS = {"missing": _without_tenant, "null": _tenant(None), "empty": _tenant("")}
# What only a SHOULD refuses.
LEEWAYS = {"expired": _timed(iat=-361, exp=-61), "not-yet": _timed(nbf=90)}
TENANT_FORMS = {"number": _tenant(7), "array": lambda m1: _tenant(list(m1.wire.tenants))(m1)}

# Made from an access token or a refresh token that the server issued.
INTERNAL: dict[str, Callable[[str], str]] = {
    "alg-none": unsigned,
    "changed-claims": with_changed_claims,
    "empty-key": lambda token: with_hmac(token, b""),
    "cut-signature": lambda token: token[:-8],
    "no-signature": lambda token: token.rpartition(".")[0] + ".",
}
