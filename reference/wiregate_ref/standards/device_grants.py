"""The server's side of the OAuth device flow, for public clients. Nothing here does any I/O.

A Refusal's reason is the OAuth error code. The page where users enter codes is the caller's, and
so is the limit on their guesses.
"""

import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from wiregate_ref import pkce
from wiregate_ref.refusal import Refusal
from wiregate_ref.standards.binding import GRANT_TYPE
from wiregate_ref.wire.json_text import JsonObject

INTERVAL_SECONDS = 1
USER_CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"


@dataclass
class _Grant:
    client_id: str
    user_code: str
    challenge: str | None
    expires_at_ms: int
    approved: bool | None = None


@dataclass
class DeviceGrants:
    client_ids: Collection[str]
    verification_uri: str
    expires_in: int = 600
    _grants: dict[str, _Grant] = field(default_factory=dict, repr=False)

    def start(self, form: Mapping[str, str], now_ms: int) -> JsonObject:
        if form.get("client_id") not in self.client_ids:
            raise Refusal("invalid_client", "no such client")
        challenge = form.get("code_challenge")
        if challenge and form.get("code_challenge_method") != "S256":
            raise Refusal("invalid_request", "only S256 is supported")
        self._grants = {code: g for code, g in self._grants.items() if now_ms < g.expires_at_ms}
        device_code = secrets.token_urlsafe(32)
        user_code = "".join(secrets.choice(USER_CODE_LETTERS) for _ in range(8))
        ends_ms = now_ms + self.expires_in * 1000
        self._grants[device_code] = _Grant(form["client_id"], user_code, challenge, ends_ms)
        return {
            "device_code": device_code,
            "user_code": user_code,
            "verification_uri": self.verification_uri,
            "expires_in": self.expires_in,
            "interval": INTERVAL_SECONDS,
        }

    def decide(self, user_code: str, approved: bool) -> None:
        for grant in self._grants.values():
            if grant.user_code == user_code and grant.approved is None:
                grant.approved = approved

    def claim(self, form: Mapping[str, str], now_ms: int) -> JsonObject:
        if form.get("grant_type") != GRANT_TYPE:
            raise Refusal("unsupported_grant_type", "this is the device flow")
        grant = self._grants.get(form.get("device_code", ""))
        if grant is None or grant.client_id != form.get("client_id"):
            raise Refusal("invalid_grant", "this client has no such device code")
        if grant.challenge and not pkce.proves(form.get("code_verifier", ""), grant.challenge):
            raise Refusal("invalid_grant", "the verifier does not fit")
        if now_ms >= grant.expires_at_ms:
            raise Refusal("expired_token", "the device code has expired")
        if grant.approved is None:
            raise Refusal("authorization_pending", "the user has not decided")
        if not grant.approved:
            raise Refusal("access_denied", "the user denied this device")
        self._grants.pop(form["device_code"], None)
        return {"access_token": secrets.token_urlsafe(32), "token_type": "Bearer"}
