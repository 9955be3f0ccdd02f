"""From a failed start-up to the mistake that usually lies behind it."""

from dataclasses import dataclass

from wiregate_ref.endpoint import Endpoint
from wiregate_ref.remote.failures import Failure
from wiregate_ref.remote.health import ROUTES

_BY_CATEGORY = {
    "token-missing": "Check the path. It must name a file on this machine, not on the server.",
    "token-unreadable": "The token must be in a regular, local file that this user can read.",
    "token-invalid": "The file must hold one token of 32 or more characters, in UTF-8, and nothing "
    "else. The Codex server accepts tokens that its clients refuse to send.",
    "certificate": "The certificate must be current, name the URL's host and have a trusted "
    "issuer. For a private CA, give --ca-file.",
    "initialize": "The token was accepted, but this is not an app server that the client can use.",
    "account-read": "The server initialized and then hung up. Its own log should say why.",
}


@dataclass(frozen=True)
class Clues:
    stage: str
    endpoint: Endpoint | None
    bom: bool
    proxied: bool
    healthy: bool | None


def _auth(status: int | None, clues: Clues) -> str:
    if status == 403:
        return (
            "The Codex server answers a bad token with 401, and an Origin header with 403. "
            "Something in front of it adds that header, or refuses the request itself."
        )
    if clues.bom:
        return (
            "The token file starts with a byte order mark (BOM). The client strips it and the "
            "Codex server keeps it, so a file that they share never matches. Save it as UTF-8 "
            "without a BOM, and restart the server."
        )
    return (
        "The server holds another token. It reads its file once, at start-up: restart it if the "
        "file has changed, and check that its own copy has no BOM and one line."
    )


def _upgrade(status: int | None, endpoint: Endpoint) -> str:
    if endpoint.path in ROUTES:
        return f"{endpoint.path} is a health route, not a WebSocket. Leave the path out."
    if status and 300 <= status < 400:
        return "The server redirects, and a token never follows a redirect. Use the final URL."
    if status and status >= 500:
        return "A gateway answered, but the server behind it is down or overloaded."
    return (
        "Something else listens there, or a gateway does not pass WebSocket upgrades on this path."
    )


def _network(clues: Clues, endpoint: Endpoint) -> str:
    if clues.proxied and clues.stage in ("dns", "connect"):
        return (
            "The way through the proxy failed, and the client never goes around it. "
            "Check HTTPS_PROXY, ALL_PROXY and NO_PROXY."
        )
    if clues.stage == "dns":
        return "The host name does not resolve. Check its spelling."
    if clues.stage == "connect":
        return "Nothing listens on that address and port. Check the server's --listen."
    if clues.stage == "tls":
        return (
            "The Codex server has no TLS of its own. Use ws on loopback, or a TLS proxy in front."
        )
    if endpoint.secure:
        return "The other end hung up on the handshake. It may not be an HTTP server."
    return "The other end hung up on the handshake. It may expect TLS (wss), or not be HTTP at all."


def likely_cause(failure: Failure, clues: Clues) -> str:
    if clues.endpoint is None:
        return "No token may be sent to this URL. Use wss://host, or ws:// with a loopback address."
    match failure.reason:
        case "endpoint":
            return "The hosts file or the resolver points localhost elsewhere. Use 127.0.0.1."
        case "auth":
            return _auth(failure.status, clues)
        case "upgrade":
            return _upgrade(failure.status, clues.endpoint)
        case "network":
            return _network(clues, clues.endpoint)
        case "timeout" if clues.healthy:
            return "The server answers its health routes, but is too busy or stuck to serve RPC."
        case "timeout":
            return (
                f"Nothing answered in the {clues.stage} stage: the other end hangs, or is blocked."
            )
    return _BY_CATEGORY[failure.reason]
