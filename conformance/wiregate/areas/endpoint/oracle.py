"""What the rules demand for any URL, and under which rule.

The reference cannot say this: it stops at the first fault, knows no levels, and must also decide
what the rules leave open.
"""

import re
from ipaddress import IPv6Address

from wiregate.areas.endpoint import addresses
from wiregate.areas.endpoint.addresses import Address
from wiregate.engine.neighbours import ASCII
from wiregate.engine.probe import Probe, refusal
from wiregate.engine.rules import highest_level
from wiregate_ref.whitespace import WHITE_SPACE

OP = "endpoint.check"
OPEN = "open"  # Stands among the faults for a part that may be accepted or refused.
MAX_SETTLED_LENGTH = 2000

_MAYBE_TRIMMED = WHITE_SPACE + ASCII[:32] + "\x7f\ufeff"
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_URL = re.compile(
    r"""(?xs) (?P<scheme>[A-Za-z][A-Za-z0-9+.-]*)://
    (?P<userinfo>[^/?\#]*@)?
    (?P<host>(?:\[[^\]/?\#]*+\]?)?+[^:/?\#]*+) (?::(?P<port>[^/?\#]*+))?
    (?P<path>[^?\#]*+) (?P<query>\?[^\#]*+)? (?P<fragment>\#.*)?"""
)
_LABEL = r"(?:xn--bcher-kva|(?![a-z0-9-]{2}--)[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?)"
_NAME = re.compile(rf"(?:{_LABEL}\.)*(?![0-9]){_LABEL}\.?", re.I | re.A)
_IMPOSSIBLE_HOST = re.compile(r"(?!\[[vV]).*[ <>^|\[\]].*", re.S)
_PATH = re.compile(r"(?:[\w.~!$&'()*+,;=:@/-]|%(?!5c|7f)[2-9a-f][0-9a-f])*", re.I | re.A)


def _plain_fault(host: str, address: Address | None) -> str | None:
    folded = addresses.fold(host)
    if address and addresses.unwrap(address).is_loopback:
        return None if host.lower() == addresses.canonical(address) else "ws-canonical"
    if folded == "localhost":
        return "ws-canonical" if "%" in host else None
    if folded == "localhost.":
        return "localhost-dot"
    is_subdomain = folded.removesuffix(".").endswith(".localhost")
    return "localhost-subdomain" if is_subdomain else "ws-needs-loopback"


def _secure_fault(host: str, address: Address | None) -> str | None:
    if address:
        return None if host.lower() == addresses.canonical(address) else "wss-canonical"
    if _IMPOSSIBLE_HOST.fullmatch(host):
        return "host-syntax"
    if addresses.ends_in_number(host.lower()):
        return "wss-canonical"
    return None if len(host.removesuffix(".")) <= 253 and _NAME.fullmatch(host) else OPEN


def _host_fault(host: str, secure: bool) -> str | None:
    if not host:
        return "absolute"
    address = addresses.read_address(host)
    if address and addresses.unwrap(address).is_unspecified:
        return "unspecified"
    disguised = not host.isascii() and not host.startswith("[")
    if disguised and (address or addresses.fold(host) == "localhost"):
        return "wss-canonical" if secure else "look-alike"
    if secure and address and addresses.spelling_is_disputed(address):
        return OPEN
    if (
        isinstance(address, IPv6Address)
        and address.ipv4_mapped
        and (secure or address.ipv4_mapped.is_loopback)
        and host.lower() == addresses.in_hex(address)
    ):
        return "mapped-dotted"
    return _secure_fault(host, address) if secure else _plain_fault(host, address)


def _port_fault(port: str | None) -> str | None:
    if port is None:
        return None
    if not (number := port.lstrip("0")):
        return "usable-port"
    if not re.fullmatch("[0-9]{1,5}", number) or int(number) > 65535:
        return "port"
    return None if number == port else OPEN


def _faults(text: str) -> list[str]:
    if (url := _URL.fullmatch(text)) is None:
        return ["absolute"]
    scheme = url["scheme"].lower()
    faults = (
        None if scheme in ("ws", "wss") else "scheme",
        *(part for part in ("userinfo", "query", "fragment") if url[part]),
        _port_fault(url["port"]) if url["host"] else None,
        _host_fault(url["host"], secure=scheme == "wss"),
        None if _PATH.fullmatch(url["path"]) and len(text) <= MAX_SETTLED_LENGTH else OPEN,
    )
    return [fault for fault in faults if fault]


def _first(faults: list[str], level: str) -> str | None:
    rules = (f"endpoint.{fault}" for fault in faults if fault != OPEN)
    return next((rule for rule in rules if highest_level([rule]) == level), None)


def _accepting_rule(text: str) -> str:
    url = _URL.fullmatch(text)
    assert url is not None
    if not url["scheme"].islower():
        return "scheme-case"
    if len(url["path"]) > 1:
        return "path"
    if url["port"]:
        return "port"
    return "wss-any-host" if url["scheme"] == "wss" else "ws-loopback"


def judge(url: str, twin: str | None = None) -> Probe | None:
    """None where the rules leave it open."""
    text, accepted = url.strip(_MAYBE_TRIMMED), {"url": twin} if twin else None
    if "\\" in text or _CONTROL.search(text):
        repaired = _CONTROL.sub("", text).replace("\\", "/")
        literal = _CONTROL.sub("_", text).replace("\\", "_")
        either_way = _first(_faults(literal), "MUST") and _first(_faults(repaired), "MUST")
        return refusal(OP, either_way or "endpoint.stray-characters", {"url": url}, accepted)
    faults = _faults(text)
    if rule := _first(faults, "MUST") or _first(faults, "SHOULD"):
        return refusal(OP, rule, {"url": url}, accepted)
    if faults or text != url.strip(WHITE_SPACE):
        return None
    rule = _accepting_rule(text) if text == url else "trim"
    return Probe(OP, f"endpoint.{rule}", {"url": url}, {})


def kind_of(host: str) -> str:
    """For a host that is accepted."""
    if address := addresses.read_address(host):
        return "loopback" if addresses.unwrap(address).is_loopback else "address"
    return "localhost" if host.lower() == "localhost" else "name"
