"""The internal HS256 tokens. No I/O, and no state but the key."""

import secrets
from typing import Any, Literal

import jwt

from wiregate_ref.m1.protocol import ACCESS_SECONDS, ACCESS_TOKEN_TYPE, REFRESH_SECONDS
from wiregate_ref.m1.server.subject import SIGNATURE_ONLY, Identity
from wiregate_ref.refusal import Refusal

Kind = Literal["access", "refresh"]


class Tokens:
    def __init__(self) -> None:
        self._key = secrets.token_bytes(32)

    def issue(self, who: Identity, now_ms: int) -> dict[str, Any]:
        return {
            "access_token": self.mint(who, "access", now_ms, ACCESS_SECONDS),
            "refresh_token": self.mint(who, "refresh", now_ms, REFRESH_SECONDS),
            "issued_token_type": ACCESS_TOKEN_TYPE,
            "token_type": "Bearer",
            "expires_in": ACCESS_SECONDS,
        }

    def mint(self, who: Identity, kind: Kind, now_ms: int, seconds: int) -> str:
        claims = {
            "sub": who.subject,
            "tenant_id": who.tenant,
            "kind": kind,
            "iat": now_ms // 1000,
            "exp": now_ms // 1000 + seconds,
            "jti": secrets.token_urlsafe(8),
        }
        return jwt.encode(claims, self._key, "HS256")

    def check(self, token: str, kind: Kind, now_ms: int) -> Identity:
        """Raises Refusal, whose reason is the OAuth error code."""
        error = "invalid_token" if kind == "access" else "invalid_grant"
        try:
            claims = jwt.decode(token, self._key, ["HS256"], SIGNATURE_ONLY)
        except (jwt.PyJWTError, ValueError):
            raise Refusal(error, "this server did not issue the token") from None
        if claims["kind"] != kind:
            raise Refusal(error, "the token is of the other kind")
        if now_ms >= claims["exp"] * 1000:
            raise Refusal(error, "the token has expired")
        return Identity(claims["tenant_id"], claims["sub"])
