"""What a signed-out app server answers, over HTTP and on a connection. It does no I/O."""

import hmac
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from wiregate_ref.remote.messages import InitializeParams
from wiregate_ref.remote.rpc import Reply, Request, error_reply
from wiregate_ref.wire.rpc import INVALID_REQUEST

HEALTH_ROUTES = ("/healthz", "/readyz")
LISTINGS = (
    "thread/list",
    "model/list",
    "permissionProfile/list",
    "mcpServerStatus/list",
    "skills/list",
)
RESULTS: dict[str, dict[str, Any]] = {
    "account/read": {"account": None, "requiresOpenaiAuth": True},
    **{method: {"data": [], "nextCursor": None} for method in LISTINGS},
}
ERRORS = {
    "account/rateLimits/read": "sign in to read rate limits",
    "thread/goal/get": "thread not found",
}


def http_answer(
    token: str, target: str, authorization: Sequence[str], has_origin: bool
) -> tuple[int, str] | None:
    """A status and a body, or None if the request may go on to the upgrade."""
    if has_origin:  # A page in a browser can reach loopback.
        return 403, ""
    if target.partition("?")[0] in HEALTH_ROUTES:
        return 200, ""
    if not authorization:
        return 401, "missing bearer token"
    scheme, _, shown = authorization[0].partition(" ")
    if scheme.lower() != "bearer":
        return 401, "invalid authorization header"
    if not hmac.compare_digest(shown.strip().encode(errors="replace"), token.encode()):
        return 401, "invalid bearer token"
    return None


class Session:
    """One connection."""

    def __init__(self) -> None:
        self._initialized = False

    def answer(self, request: Request) -> Reply:
        if request.method == "initialize":
            return self._initialize(request)
        if not self._initialized:
            return error_reply(request.id, INVALID_REQUEST, "Not initialized")
        if request.method in RESULTS:
            return Reply(request.id, "result", RESULTS[request.method])
        return error_reply(
            request.id, INVALID_REQUEST, ERRORS.get(request.method, "Unknown method")
        )

    def _initialize(self, request: Request) -> Reply:
        if self._initialized:
            return error_reply(request.id, INVALID_REQUEST, "Already initialized")
        try:
            InitializeParams.model_validate(request.params)
        except ValidationError:
            return error_reply(request.id, INVALID_REQUEST, "clientInfo needs a name and a version")
        self._initialized = True
        return Reply(request.id, "result", {"userAgent": "wiregate-reference"})
