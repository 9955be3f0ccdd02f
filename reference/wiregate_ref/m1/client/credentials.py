"""One login's tokens: when each may be used, and which may be stored. No I/O."""

from dataclasses import dataclass, field

import jwt

from wiregate_ref.m1.messages import TokenReply

RENEW_EARLY_MS = 60_000


@dataclass(repr=False)
class TokenPair:
    refresh: str | None = None
    access: str | None = None
    renew_at_ms: int = 0
    expires_at_ms: int = 0

    def take(self, reply: TokenReply, asked_at_ms: int) -> None:
        """The lifetime counts from the request, so a slow reply cannot lengthen it."""
        life_ms = reply.expires_in * 1000
        self.access = reply.access_token
        self.refresh = reply.refresh_token or self.refresh
        self.expires_at_ms = asked_at_ms + life_ms
        self.renew_at_ms = self.expires_at_ms - min(RENEW_EARLY_MS, life_ms // 2)

    def fresh(self, now_ms: int) -> str | None:
        return self.access if now_ms < self.renew_at_ms else None

    def unexpired(self, now_ms: int) -> str | None:
        return self.access if now_ms < self.expires_at_ms else None


@dataclass
class Credentials:
    keycloak: TokenPair = field(default_factory=TokenPair)
    agents: TokenPair = field(default_factory=TokenPair)
    user: str | None = None

    def to_store(self) -> dict[str, str | None]:
        return {"keycloak": self.keycloak.refresh, "agents": self.agents.refresh, "user": self.user}


def user_of(token: str) -> str | None:
    """Only to tell two logins apart. The token came from Keycloak over TLS, and is not verified."""
    try:
        return str(jwt.decode(token, options={"verify_signature": False}).get("sub"))
    except jwt.PyJWTError:
        return None
