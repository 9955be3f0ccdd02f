"""The URL around the host. `urlsplit` is not used: it drops tabs and hides an empty query."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from wiregate_ref.endpoint.hosts import HostKind, classify_host
from wiregate_ref.refusal import Refusal
from wiregate_ref.whitespace import WHITE_SPACE

DEFAULT_PORTS = {"ws": 80, "wss": 443}

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://([^/?#]*+)([^?#]*+)(.*)", re.S)
_AUTHORITY = re.compile(r"(\[[^\]]*\]|[^:]*)(?::(.*))?", re.S)
_PORT = re.compile(r"0*([1-9][0-9]{0,4})")
_STRAY = re.compile(r"[\\\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Endpoint:
    secure: bool
    host: str  # As written, without brackets.
    port: int
    path: str  # Fit for a request line: "/" if there is none, and percent-escaped where needed.
    authority: str  # As written, for the Host header.
    kind: HostKind


def split_authority(authority: str, default_port: int) -> tuple[str, int]:
    """The host as written, brackets included, and the port. Raises Refusal."""
    if "@" in authority:
        raise Refusal("userinfo", "the URL may not hold a user name or password")
    parts = _AUTHORITY.fullmatch(authority)
    assert parts is not None  # Its second alternative matches any text.
    host, port_text = parts.groups()
    if port_text is None:
        return host, default_port
    port = _PORT.fullmatch(port_text)
    if port is None or int(port[1]) > 65535:
        raise Refusal("malformed", "the port must be from 1 to 65535, and IPv6 needs brackets")
    return host, int(port[1])


def check_endpoint(url: str) -> Endpoint:
    """Raises Refusal. A `localhost` endpoint must still be resolved and verified before use."""
    text = url.strip(WHITE_SPACE)
    parts = _URL.fullmatch(text)
    if parts is None:
        raise Refusal("malformed", "the URL must start with wss:// or ws://")
    scheme, authority, path, rest = parts[1].lower(), parts[2], parts[3], parts[4]
    if scheme not in DEFAULT_PORTS:
        raise Refusal("scheme", "the scheme must be wss, or ws for loopback")
    if _STRAY.search(text):
        raise Refusal("malformed", "the URL holds a backslash or a control character")
    if rest:
        raise Refusal("query-or-fragment", "the URL may not have a query or a fragment")
    host, port = split_authority(authority, DEFAULT_PORTS[scheme])
    kind = classify_host(host)
    secure = scheme == "wss"
    if not secure and kind not in ("localhost", "loopback"):
        raise Refusal("not-loopback", "ws is only for localhost, 127.x.x.x and [::1]; use wss")
    path = quote(path or "/", safe="/%:@!$&'()*+,;=")
    return Endpoint(secure, host.strip("[]"), port, path, authority, kind)
