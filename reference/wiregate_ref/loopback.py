"""Whether an address or a parsed host is this machine's own."""

import ipaddress


def is_loopback_address(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    # Python 3.11 does not look inside an IPv4-mapped address by itself.
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


def is_loopback_host(host: str) -> bool:
    """For a host without brackets. An address in an unusual spelling, such as 127.1, is not."""
    return (host.isascii() and host.lower() == "localhost") or is_loopback_address(host)
