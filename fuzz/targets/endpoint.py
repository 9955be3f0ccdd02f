"""The verdict is the suite's oracle's, and other parsers find the same host in an accepted URL."""

import socket
from urllib.parse import urlsplit

from fuzz.oracles import outcome
from wiregate.areas.endpoint.oracle import judge, kind_of
from wiregate.areas.endpoint.urls import EDITS
from wiregate_ref.endpoint import check_endpoint
from wiregate_ref.refusal import Refusal

MAX_BYTES = 400
WORDS = (*EDITS, "ws://", "wss://", "[::1]", "::ffff:", "127.", "0.0", ":5efe:", "65535", "xn--")


def _is_loopback_to_libc(host: str) -> bool:
    if ":" not in host:
        return socket.inet_aton(host)[0] == 127
    packed = socket.inet_pton(socket.AF_INET6, host)
    return packed == bytes(15) + b"\x01" or packed.startswith(bytes(10) + b"\xff\xff\x7f")


def check(data: bytes) -> None:
    url = data.decode(errors="surrogateescape")
    got, probe = outcome(check_endpoint, url), judge(url)
    assert probe is None or (probe.ok is None) == isinstance(got, Refusal), (probe, got)
    if isinstance(got, Refusal):
        return
    parts = urlsplit(url.strip())
    assert (parts.hostname, parts.netloc) == (got.host.lower(), got.authority)
    assert got.port == (parts.port or (443 if parts.scheme == "wss" else 80))
    assert got.kind == kind_of(f"[{got.host}]" if ":" in got.host else got.host)
    if got.kind in ("loopback", "address"):
        assert _is_loopback_to_libc(got.host) == (got.kind == "loopback")
    assert got.secure or got.kind in ("localhost", "loopback")
    assert got.path.startswith("/") and all("!" <= letter <= "~" for letter in got.path)
    assert check_endpoint(f"{parts.scheme}://{got.authority}{got.path}") == got
