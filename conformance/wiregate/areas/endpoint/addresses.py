"""What a lenient parser takes a host to mean, however it is spelled."""

import re
from contextlib import suppress
from encodings.idna import nameprep
from ipaddress import IPv4Address, IPv6Address
from urllib.parse import unquote

Address = IPv4Address | IPv6Address

_NUMBER = re.compile(r"0x([0-9a-f]*)|0([0-7]*)|([1-9][0-9]{0,9})")
_NUMERIC_END = re.compile(r"(.*\.)?([0-9]+|0x[0-9a-f]*)\.?", re.S)
_ZERO_RUN = re.compile(r"(?:^|:)0(?::0)+(?::|$)")


def fold(host: str) -> str:
    """After percent-decoding and IDNA's mapping."""
    text = unquote(host)
    if not text.isascii():
        with suppress(UnicodeError):
            return nameprep(text).replace("。", ".")
    return text.lower()


def ends_in_number(folded: str) -> bool:
    return bool(_NUMERIC_END.fullmatch(folded))


def _read_ipv4(folded: str) -> IPv4Address | None:
    """One to four numbers, each decimal, octal or hex; the last fills the remaining bytes."""
    numbers = []
    for label in folded.removesuffix(".").split("."):
        if (match := _NUMBER.fullmatch(label)) is None:
            return None
        group = match.lastindex or 0
        numbers.append(int(match[group] or "0", (16, 8, 10)[group - 1]))
    *octets, last = numbers
    if len(octets) > 3 or any(octet > 255 for octet in octets) or last >= 256 ** (4 - len(octets)):
        return None
    return IPv4Address(bytes(octets) + last.to_bytes(4 - len(octets)))


def read_address(host: str) -> Address | None:
    if not (host.startswith("[") and host.endswith("]")):
        return _read_ipv4(fold(host))
    try:
        return IPv6Address(host[1:-1].partition("%")[0])
    except ValueError:
        return None


def unwrap(address: Address) -> Address:
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


def groups(address: IPv6Address) -> list[int]:
    return [int(address) >> shift & 0xFFFF for shift in range(112, -1, -16)]


def in_hex(address: IPv6Address) -> str:
    """RFC 5952, section 4."""
    text = ":".join(f"{group:x}" for group in groups(address))
    run = max(_ZERO_RUN.finditer(text), key=lambda run: run[0].count("0"), default=None)
    return f"[{text[: run.start()]}::{text[run.end() :]}]" if run else f"[{text}]"


def canonical(address: Address) -> str:
    if isinstance(address, IPv4Address):
        return str(address)
    return f"[::ffff:{address.ipv4_mapped}]" if address.ipv4_mapped else in_hex(address)


def spelling_is_disputed(address: Address) -> bool:
    """Whether libraries disagree on writing its last 32 bits dotted."""
    if isinstance(address, IPv4Address):
        return False
    *prefix, high, _ = groups(address)
    if address.ipv4_mapped:
        return high == 0
    compatible_or_translated = prefix in ([0] * 6, [0, 0, 0, 0, 0xFFFF, 0])
    return (compatible_or_translated and high != 0) or prefix[5] == 0x5EFE
