"""Endpoint checks written unlike the reference: `python other_clients.py NAME` is an adapter."""

import re
import sys
from ipaddress import IPv4Address, IPv6Address
from urllib.parse import unquote

from wiregate_kit import Refused, serve
from wiregate_ref.whitespace import WHITE_SPACE

OCTET = r"(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
QUAD = rf"{OCTET}(\.{OCTET}){{3}}"


def require(condition):
    if not condition:
        raise Refused


def split(url):
    """The scheme, the host as written, the port's text or None, and the path."""
    scheme, slashes, rest = url.partition("://")
    require(slashes and scheme.lower() in ("ws", "wss") and not set("?#") & set(rest))
    authority, _, path = rest.partition("/")
    require("@" not in authority)
    host, port = authority, None
    if ":" in authority.rpartition("]")[2]:
        host, _, port = authority.rpartition(":")
    require(host and ":" not in (host.partition("]")[2] if host[0] == "[" else host))
    require(port is None or (re.fullmatch("[0-9]*", port) and int(port or 0) < 65536))
    return scheme.lower(), host, port, path


def ipv6(host):
    try:
        return IPv6Address(host[1:-1].split("%")[0]) if host[0] + host[-1] == "[]" else None
    except ValueError:
        return None


def is_plain_loopback(host):
    pattern = rf"localhost|\[::1\]|(?=127\.){QUAD}|\[::ffff:(?=127\.){QUAD}\]"
    return re.fullmatch(pattern, host, re.I | re.A)


def as_idna(host):
    try:
        return ".".join(part.encode("idna").decode() for part in re.split("[.。．｡]", host))
    except UnicodeError:
        return host


def visual_studio(url):
    """All that the Visual Studio client was seen to do: it takes port 0, any path, Unicode names.

    A non-ASCII spelling of an address was not among those inputs; this refuses it, as it must.
    """
    scheme, host, port, _ = split(url.strip(WHITE_SPACE))
    require(port != "")
    if host.startswith("["):
        address = ipv6(host)
        require(address and int(address.ipv4_mapped or address))
        printed = address.compressed
        if int(address) >> 32 in (0, 0xFFFF) and int(address) >> 16 & 0xFFFF:
            prefix = "::ffff:" if address.ipv4_mapped else "::"
            printed = prefix + str(IPv4Address(address.packed[12:]))
        require(host.lower() == f"[{printed}]")
    elif re.search(r"(^|\.)([0-9]+|0x[0-9a-f]*)\.?$", as_idna(host), re.I):
        require(re.fullmatch(QUAD, host) and host != "0.0.0.0")
    else:
        require(re.fullmatch(r"((?!-)[\w\x80-\U0010ffff-]{1,63}(\.|\Z))+", host))
    require(scheme == "wss" or is_plain_loopback(host))


def lenient(url):
    """Breaks every SHOULD by accepting, and accepts all that is left open."""
    url = re.sub(r"[\x00-\x1f\x7f]", "", url).replace("\\", "/").strip(WHITE_SPACE + "\ufeff")
    scheme, host, _, _ = split(url)
    meant, address = as_idna(unquote(host)), ipv6(host)
    require(not re.fullmatch(r"((0x0*|0+)(\.|\Z)){1,4}", meant, re.I))
    require(address is None or int(address.ipv4_mapped or address))
    mapped_in_hex = re.fullmatch(r"\[::ffff:7f[0-9a-f]{2}:(0|[1-9a-f][0-9a-f]{0,3})\]", host, re.I)
    require(scheme == "wss" or is_plain_loopback(host) or mapped_in_hex)


def narrow(url):
    """Does not trim, and refuses most of what is left open."""
    require(url.isascii() and url == url.strip() and len(url) <= 2000)
    _, host, port, path = split(url)
    require(not (port or "").startswith("0"))
    require(re.fullmatch(r"([\w.~!$&'()*+,;=:@/-]|%(?!5c|7f)[2-9a-f][0-9a-f])*", path, re.I))
    require(not re.search(r"_|-(\.|$)|(^|\.)(?!xn--bcher-kva)[^.]{2}--", host, re.I))
    visual_studio(url)


CHECKS = {check.__name__: check for check in (visual_studio, lenient, narrow)}

if __name__ == "__main__":
    serve(sys.argv[1], "1", {"endpoint.check": lambda params: CHECKS[sys.argv[1]](params["url"])})
