"""A Keycloak-shaped identity provider for development and tests. No I/O.

It has one user for each tenant and asks for no password, so it proves nobody's identity.
"""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode
from uuid import NAMESPACE_URL, uuid4, uuid5

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from wiregate_ref import pkce
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.protocol import OIDC
from wiregate_ref.refusal import Refusal

# In lower case, as VS Code writes a host.
REDIRECT_PREFIXES = tuple(
    f"{scheme}://meridai.m1-copilot-client/" for scheme in ("vscode", "vscode-insiders")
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
        self.tenant: str | None = None  # Whose user logs in next; by default the first one's.
        self.access_seconds = 300
        self.refresh_seconds = 36_000  # Keycloak's longest session, by default.
        self.revokes_used_refresh_tokens = True
        self.omitted: set[str] = set()  # Members that a token reply leaves out.
        self.refresh_tokens: dict[str, tuple[str, int]] = {}  # Each one's session, and its end.
        self._refresh_key = secrets.token_bytes(64)
        self._tenants: dict[str, str | None] = {}  # By session.
        self._codes: dict[str, Mapping[str, str]] = {}

    def discovery(self) -> dict[str, Any]:
        return {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}{OIDC}/auth",
            "token_endpoint": f"{self.issuer}{OIDC}/token",
            "jwks_uri": f"{self.issuer}{OIDC}/certs",
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "authorization_response_iss_parameter_supported": True,
            "subject_types_supported": ["public"],
            "code_challenge_methods_supported": ["S256"],
            "id_token_signing_alg_values_supported": ["RS256"],
        }

    def jwks(self) -> dict[str, Any]:
        return {"keys": [self.encryption_key.jwk("enc", "RSA-OAEP"), *(k.jwk() for k in self.keys)]}

    def claims(self, tenant: str | None = None) -> dict[str, Any]:
        """Those of an access token."""
        now, tenant = self._now_ms() // 1000, tenant or self._binding.tenants[0]
        return {
            "exp": now + self.access_seconds,
            "iat": now,
            "auth_time": now,
            "jti": str(uuid4()),
            "iss": self.issuer,
            "aud": self._binding.audience or "account",
            "sub": str(uuid5(NAMESPACE_URL, tenant)),
            "typ": "Bearer",
            "azp": self._binding.client_id,
            "sid": str(uuid4()),
            "realm_access": {"roles": ["offline_access", "uma_authorization"]},
            "scope": "openid profile email",
            "email_verified": True,
            "preferred_username": "operator",
            "email": "operator@example.com",
            self._binding.tenant_claim: tenant,
        }

    def authorize(self, query: Mapping[str, str]) -> str:
        """Where the browser goes next."""
        checks = {
            "response_type": query.get("response_type") == "code",
            "client_id": query.get("client_id") == self._binding.client_id,
            "redirect_uri": query.get("redirect_uri", "").lower().startswith(REDIRECT_PREFIXES),
            "code_challenge_method": query.get("code_challenge_method") == "S256",
            "code_challenge": len(query.get("code_challenge", "")) == 43,
        }
        for name, holds in checks.items():
            if not holds:
                raise Refusal("invalid_request", f"{name} is wrong or missing")
        session = str(uuid4())
        self._tenants[session] = self.tenant
        code = secrets.token_urlsafe(24)
        self._codes[code] = {**query, "session_state": session}
        reply = {"state": query["state"]} if "state" in query else {}
        reply |= {"session_state": session, "iss": self.issuer, "code": code}
        return query["redirect_uri"] + "?&"["?" in query["redirect_uri"]] + urlencode(reply)

    def token(self, form: Mapping[str, str]) -> dict[str, Any]:
        if form.get("client_id") != self._binding.client_id or "client_secret" in form:
            raise Refusal("invalid_client", "the client is public: send its id and no secret")
        if form.get("grant_type") == "authorization_code":
            asked = self._redeem(form)
            return self._issue(asked["session_state"], asked.get("nonce"))
        if form.get("grant_type") != "refresh_token":
            raise Refusal("unsupported_grant_type", "use a code or a refresh token")
        token = form.get("refresh_token", "")
        session, ends_ms = self.refresh_tokens.get(token, ("", 0))
        if self._now_ms() >= ends_ms:
            raise Refusal("invalid_grant", "the refresh token is unknown, used or expired")
        if self.revokes_used_refresh_tokens:
            del self.refresh_tokens[token]
        return self._issue(session, None)

    def _redeem(self, form: Mapping[str, str]) -> Mapping[str, str]:
        asked = self._codes.pop(form.get("code", ""), None)
        if asked is None or form.get("redirect_uri") != asked["redirect_uri"]:
            raise Refusal("invalid_grant", "the code is unknown, used, or for another redirect_uri")
        if not pkce.proves(form.get("code_verifier", ""), asked["code_challenge"]):
            raise Refusal("invalid_grant", "the verifier does not fit the challenge")
        return asked

    def _issue(self, session: str, nonce: str | None) -> dict[str, Any]:
        claims = self.claims(self._tenants.get(session)) | {"sid": session}
        identity = claims | {"typ": "ID", "aud": self._binding.client_id}
        ends = self._now_ms() // 1000 + self.refresh_seconds
        renewal = {name: claims[name] for name in ("iat", "jti", "iss", "sub", "azp", "sid")}
        renewal |= {"exp": ends, "typ": "Refresh", "aud": self.issuer}
        refresh_token = jwt.encode(renewal, self._refresh_key, "HS512")
        self.refresh_tokens[refresh_token] = session, ends * 1000
        reply = {
            "access_token": self.keys[-1].sign(claims),
            "expires_in": self.access_seconds,
            "refresh_expires_in": self.refresh_seconds,
            "refresh_token": refresh_token,
            "token_type": "Bearer",
            "id_token": self.keys[-1].sign(identity | ({"nonce": nonce} if nonce else {})),
            "not-before-policy": 0,
            "session_state": session,
            "scope": claims["scope"],
        }
        return {name: value for name, value in reply.items() if name not in self.omitted}
