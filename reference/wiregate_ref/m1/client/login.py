"""Authorization code with PKCE: the attempts that wait for their redirect. No I/O."""

import secrets
from urllib.parse import parse_qsl, urlencode, urlsplit

from wiregate_ref import pkce
from wiregate_ref.m1.client.settings import Settings
from wiregate_ref.m1.protocol import OIDC, REDIRECT_TARGET
from wiregate_ref.refusal import Refusal


class Logins:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._redirect_uri = settings.uri_scheme + REDIRECT_TARGET
        self._verifiers: dict[str, str] = {}  # By state, since windows overlap.

    def begin(self) -> str:
        """The URL for the browser."""
        state, verifier = secrets.token_urlsafe(24), pkce.new_verifier()
        self._verifiers[state] = verifier
        query = {
            "response_type": "code",
            "client_id": self._settings.binding.client_id,
            "redirect_uri": self._redirect_uri,
            "scope": " ".join(self._settings.scopes),
            "state": state,
            "code_challenge": pkce.challenge_of(verifier),
            "code_challenge_method": "S256",
        }
        return f"{self._settings.issuer}{OIDC}/auth?{urlencode(query)}"

    def redeem(self, uri: str) -> dict[str, str]:
        """The token request for a redirect. Raises Refusal."""
        query = dict(parse_qsl(urlsplit(uri).query))
        verifier = self._verifiers.pop(query.get("state", ""), None)
        if verifier is None or "code" not in query:
            raise Refusal("bad-redirect", "the redirect completes no login that was begun here")
        return {
            "grant_type": "authorization_code",
            "code": query["code"],
            "redirect_uri": self._redirect_uri,
            "code_verifier": verifier,
        }

    def abandon(self) -> None:
        self._verifiers.clear()
