"""The routes, words and times that both sides share."""

import re
from datetime import UTC, datetime, timedelta
from typing import Final

EXCHANGE = "/auth/exchange"
CHAT = "/chat"
BOOTSTRAP = "/config/companion-bootstrap"
STREAM = "/events/stream/session/"
CALLBACKS = "/webhook/callbacks/"
OIDC = "/protocol/openid-connect"  # Below the issuer, as in Keycloak.

TOKEN_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
ACCESS_TOKEN_TYPE = "urn:ietf:params:oauth:token-type:access_token"
REDIRECT_TARGET = "://Meridai.m1-copilot-client/auth-callback"

PROPOSED, APPROVED, DENIED = "ACTION_PROPOSED", "ACTION_APPROVED", "ACTION_DENIED"
REJECTED: Final = "rejected_no_approval"

ACCESS_SECONDS = 300
REFRESH_SECONDS = 28_800

_EPOCH = datetime.fromtimestamp(0, UTC)
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.A | re.I)


def read_time(text: object) -> int | None:
    """Unix milliseconds, rounded up; None unless it is RFC 3339 with an offset."""
    if not (isinstance(text, str) and _RFC_3339.fullmatch(text)):
        return None
    try:
        return -((_EPOCH - datetime.fromisoformat(text.upper())) // timedelta(milliseconds=1))
    except ValueError:
        return None


def write_time(at_ms: int) -> str:
    moment = _EPOCH + timedelta(milliseconds=at_ms)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
