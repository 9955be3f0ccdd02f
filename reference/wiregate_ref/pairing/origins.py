"""Where a client may pair, and which links may ask it to. Nothing here does any I/O."""

import re
from collections.abc import Mapping

from wiregate_ref.endpoint import classify_host, split_authority
from wiregate_ref.refusal import Refusal

DEFAULT_PORTS = {"http": 80, "https": 443}

_URL = re.compile(r"([A-Za-z]+)://([^/?#]*)([!-~]*)", re.ASCII)
_LINK = re.compile(r"(?i:vscode(?:-insiders)?://mocha\.mocha-client)/connect", re.ASCII)


def _split(url: str) -> tuple[str, str]:
    """The origin in its one spelling, and the rest of the URL."""
    parts = _URL.fullmatch(url)
    if parts is None or parts[1].lower() not in DEFAULT_PORTS:
        raise Refusal("origin", "the relay's URL must start with https://")
    scheme = parts[1].lower()
    try:
        host, port = split_authority(parts[2], DEFAULT_PORTS[scheme])
        kind = classify_host(host)
    except Refusal as refusal:
        raise Refusal("origin", str(refusal)) from None
    if scheme == "http" and kind not in ("localhost", "loopback"):
        raise Refusal("origin", "http is only for localhost, 127.x.x.x and [::1]; use https")
    suffix = "" if port == DEFAULT_PORTS[scheme] else f":{port}"
    return f"{scheme}://{host.lower()}{suffix}", parts[3]


def relay_origin(settings: Mapping[str, str]) -> str:
    """`settings` holds the relay's URL at each level that sets it: `user`, `workspace`."""
    # Anyone who can get a folder opened can write its workspace settings.
    url = settings.get("user", "")
    origin, rest = _split(url.strip(" \t\r\n"))
    if rest not in ("", "/"):
        raise Refusal("origin", "the relay's URL may not have a path, a query or a fragment")
    return origin


def is_on_origin(url: str, origin: str) -> bool:
    try:
        return _split(url)[0] == origin
    except Refusal:
        return False


def check_link(link: str) -> None:
    """A link says "start pairing" and nothing more, so there is nothing to return."""
    if not _LINK.fullmatch(link):
        raise Refusal("link", "this is not a plain connect link")
