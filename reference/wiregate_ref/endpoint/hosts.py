"""What a host is, from its spelling alone. A spelling that parsers read differently is refused."""

import re
from ipaddress import IPv4Address, IPv6Address
from typing import Literal

from wiregate_ref.loopback import is_loopback_address, is_loopback_host
from wiregate_ref.refusal import Refusal

HostKind = Literal["localhost", "loopback", "address", "name"]

MAX_NAME_LENGTH = 253

_LABEL = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,62}")
# Browsers and inet_aton take a host that ends in such a label for an IPv4 address.
_NUMBER = re.compile(r"[0-9]+|0[xX][0-9a-fA-F]*")


def classify_host(host: str) -> HostKind:
    """For a host as it is written in a URL, so IPv6 is in brackets. Raises Refusal."""
    if not host.isascii():
        raise Refusal("ambiguous-host", "the host is not ASCII; write a name in its xn-- form")
    if host.startswith("[") and host.endswith("]"):
        return _classify_ipv6(host[1:-1])
    name = host.removesuffix(".")
    labels = name.split(".")
    if len(name) > MAX_NAME_LENGTH or not all(map(_LABEL.fullmatch, labels)):
        raise Refusal("malformed", "the host is neither a DNS name nor an IP address")
    if _NUMBER.fullmatch(labels[-1]):
        return _classify_ipv4(host)
    return "localhost" if is_loopback_host(host) else "name"


def _classify_ipv4(text: str) -> HostKind:
    try:
        address = IPv4Address(text)
    except ValueError:
        raise Refusal(
            "ambiguous-host", "write an IPv4 address as four decimal octets with no leading zeros"
        ) from None
    if address.is_unspecified:
        raise Refusal("unspecified", "0.0.0.0 is an address to listen on, not to connect to")
    return "loopback" if is_loopback_address(text) else "address"


def _classify_ipv6(text: str) -> HostKind:
    if "%" in text:
        raise Refusal("ambiguous-host", "an IPv6 address may not have a zone")
    try:
        address = IPv6Address(text)
    except ValueError:
        raise Refusal("malformed", "the brackets do not hold an IPv6 address") from None
    mapped = address.ipv4_mapped
    if (mapped or address).is_unspecified:
        raise Refusal("unspecified", "this is an address to listen on, not to connect to")
    # Python writes a mapped address in hex before 3.13, and dotted since.
    canonical = f"::ffff:{mapped}" if mapped else address.compressed
    if text.lower() != canonical:
        raise Refusal(
            "ambiguous-host", "write an IPv6 address in its RFC 5952 form, and a mapped one dotted"
        )
    return "loopback" if is_loopback_address(text) else "address"
