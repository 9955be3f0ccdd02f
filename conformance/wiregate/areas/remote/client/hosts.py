"""Names that this machine resolves to loopback and nothing else, with no query to a DNS server."""

import os
import socket
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from wiregate_ref.loopback import is_loopback_address

HOSTS_FILE = Path(
    Path(os.environ.get("SYSTEMROOT", "C:\\Windows"), "System32/drivers/etc/hosts")
    if sys.platform == "win32"
    else "/etc/hosts"
)


def alias_in(hosts: str, own_name: str) -> tuple[str, str] | None:
    """A name that is an ordinary one to the endpoint rules, and the address that it stands for."""
    addresses: dict[str, list[str]] = {}
    for line in hosts.lower().splitlines():
        address, *names = line.partition("#")[0].split() or [""]
        for name in names:
            addresses.setdefault(name, []).append(address)
    # .NET answers for the machine's own name with every interface, and reads `loopback` as local.
    special = {"localhost", "loopback", own_name.lower().partition(".")[0]}
    found = [
        (each[0], name)
        for name, each in addresses.items()
        if {*each} in ({"127.0.0.1"}, {"::1"}) and special.isdisjoint(name.split("."))
    ]
    return min(found)[::-1] if found else None


@cache
def loopback_alias() -> tuple[str, str] | None:
    with suppress(OSError):
        return alias_in(HOSTS_FILE.read_text("utf-8-sig", "replace"), socket.gethostname())
    return None


@cache
def localhost_addresses() -> tuple[str, ...]:
    """Empty unless all are loopback."""
    with suppress(OSError):
        found = tuple(str(each[4][0]) for each in socket.getaddrinfo("localhost", None))
        return found if all(map(is_loopback_address, found)) else ()
    return ()
