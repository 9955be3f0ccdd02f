"""How the client says no. Every text is fixed, so none can carry a token, a path or a URL."""

from typing import Any, Literal

from wiregate_ref.refusal import Refusal

OPERATION_REJECTED = -32051

CATEGORIES = {
    "endpoint": "the endpoint is not one that a token may be sent to",
    "roots": "the local root and the server root are both required",
    "contract": "the front end speaks another contract version",
    "profile-unavailable": "the profile is not saved, or is disabled",
    "profile-changed": "the profile has unsaved edits",
    "token-missing": "the token file does not exist",
    "token-unreadable": "the token file cannot be read",
    "token-invalid": "the token file does not hold a valid token",
    "network": "the server cannot be reached",
    "certificate": "the server's certificate was rejected",
    "auth": "the server rejected the token",
    "upgrade": "the server did not open a WebSocket",
    "initialize": "the server did not initialize",
    "account-read": "the connection ended while the account was read",
    "timeout": "the time ran out",
    "cancelled": "it was cancelled",
    "closed": "the connection is closed",
    "peer-unresponsive": "the server has stopped answering",
    "malformed": "the server's reply is malformed",
}

Rejected = Literal[
    "LocalProcessRequired",
    "RemoteConnectionRequired",
    "ProfileUnavailable",
    "ProfileChanged",
    "StaleGeneration",
]


class Failure(Refusal):
    """`detail` is for a diagnosis. It is this library's or the system's text, never a peer's."""

    def __init__(self, category: str, detail: str = "", status: int | None = None) -> None:
        super().__init__(category, CATEGORIES[category])
        self.detail = detail
        self.status = status  # Of the HTTP response, if there was one.


class Rejection(Refusal):
    """A reconnect or a restart that does not fit the connection as it is."""

    def __init__(self, reason: Rejected) -> None:
        super().__init__(reason, reason)

    def as_error(self) -> dict[str, Any]:
        return {"code": OPERATION_REJECTED, "message": self.reason, "data": self.reason}
