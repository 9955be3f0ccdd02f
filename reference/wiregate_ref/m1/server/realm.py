"""A Keycloak-shaped identity provider for development and tests. No I/O.

It has one user and asks for no password, so it proves nobody's identity.
"""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from wiregate_ref import pkce
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.protocol import OIDC
from wiregate_ref.refusal import Refusal

REDIRECT_PREFIXES = tuple(
    f"{scheme}://Meridai.m1-copilot-client/" for scheme in ("vscode", "vscode-insiders")
)


@dataclass(frozen=True)
class RealmKey:
    private: rsa.RSAPrivateKey = field(
        default_factory=lambda: rsa.generate_private_key(65537, 2048)
    )
    kid: str = field(default_factory=lambda: secrets.token_urlsafe(16))

    def jwk(self, use: str = "sig", alg: str = "RS256") -> dict[str, Any]:
        public = RSAAlgorithm.to_jwk(self.private.public_key(), as_dict=True)
        numbers = {name: public[name] for name in ("n", "e")}
        return {"kid": self.kid, "kty": "RSA", "alg": alg, "use": use, **numbers}

    def sign(self, claims: dict[str, Any], algorithm: str = "RS256", **header: Any) -> str:
        return jwt.encode(claims, self.private, algorithm, {"kid": self.kid, **header})


class Realm:
    """`keys[-1]` signs. Refusals carry the OAuth error code as their reason."""

    def __init__(
        self,
        issuer: str,
        binding: Binding,
        now_ms: Callable[[], int],
        key: RealmKey,
        encryption_key: RealmKey,
    ) -> None:
        self.issuer, self._binding, self._now_ms = issuer, binding, now_ms
        self.keys, self.encryption_key = [key], encryption_key
        self.access_seconds = 300
        self.refresh_tokens: set[str] = set()
        self._codes: dict[str, Mapping[str, str]] = {}

    def discovery(self) -> dict[str, Any]:
        return {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}{OIDC}/auth",
            "token_endpoint": f"{self.issuer}{OIDC}/token",
            "jwks_uri": f"{self.issuer}{OIDC}/certs",
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "code_challenge_methods_supported": ["S256"],
            "id_token_signing_alg_values_supported": ["RS256"],
        }

    def jwks(self) -> dict[str, Any]:
        return {"keys": [self.encryption_key.jwk("enc", "RSA-OAEP"), *(k.jwk() for k in self.keys)]}

    def claims(self, tenant: str = "tenant-a") -> dict[str, Any]:
        """Those of an access token."""
        now = self._now_ms() // 1000
        return {
            "exp": now + self.access_seconds,
            "iat": now,
            "jti": secrets.token_hex(8),
            "iss": self.issuer,
            "aud": "account",
            "sub": f"operator-of-{tenant}",
            "typ": "Bearer",
            "azp": self._binding.client_id,
            "scope": "openid email",
            "email": "operator@example.com",
            self._binding.tenant_claim: tenant,
        }

    def authorize(self, query: Mapping[str, str]) -> str:
        """Where the browser goes next."""
        checks = {
            "response_type": query.get("response_type") == "code",
            "client_id": query.get("client_id") == self._binding.client_id,
            "redirect_uri": query.get("redirect_uri", "").startswith(REDIRECT_PREFIXES),
            "code_challenge_method": query.get("code_challenge_method") == "S256",
            "code_challenge": len(query.get("code_challenge", "")) == 43,
        }
        for name, holds in checks.items():
            if not holds:
                raise Refusal("invalid_request", f"{name} is wrong or missing")
        code = secrets.token_urlsafe(24)
        self._codes[code] = query
        reply = {"state": query.get("state", ""), "iss": self.issuer, "code": code}
        return query["redirect_uri"] + "?&"["?" in query["redirect_uri"]] + urlencode(reply)

    def token(self, form: Mapping[str, str]) -> dict[str, Any]:
        if form.get("client_id") != self._binding.client_id or "client_secret" in form:
            raise Refusal("invalid_client", "the client is public: send its id and no secret")
        if form.get("grant_type") == "authorization_code":
            return self._issue(self._redeem(form).get("nonce"))
        if form.get("grant_type") != "refresh_token":
            raise Refusal("unsupported_grant_type", "use a code or a refresh token")
        if form.get("refresh_token") not in self.refresh_tokens:
            raise Refusal("invalid_grant", "the session has ended")
        return self._issue(None)

    def _redeem(self, form: Mapping[str, str]) -> Mapping[str, str]:
        asked = self._codes.pop(form.get("code", ""), None)
        if asked is None or form.get("redirect_uri") != asked["redirect_uri"]:
            raise Refusal("invalid_grant", "the code is unknown, used, or for another redirect_uri")
        if not pkce.proves(form.get("code_verifier", ""), asked["code_challenge"]):
            raise Refusal("invalid_grant", "the verifier does not fit the challenge")
        return asked

    def _issue(self, nonce: str | None) -> dict[str, Any]:
        claims, refresh_token = self.claims(), secrets.token_urlsafe(32)
        self.refresh_tokens.add(refresh_token)
        identity = claims | {"typ": "ID", "aud": self._binding.client_id}
        return {
            "access_token": self.keys[-1].sign(claims),
            "id_token": self.keys[-1].sign(identity | ({"nonce": nonce} if nonce else {})),
            "refresh_token": refresh_token,
            "token_type": "Bearer",
            "expires_in": self.access_seconds,
        }
