"""URLs, aimed at where endpoint checks differ. The oracle says what each one must get."""

import string
from dataclasses import dataclass, replace
from ipaddress import IPv4Address, IPv6Address
from random import Random

from wiregate.areas.endpoint import addresses
from wiregate.engine.neighbours import any_case, full_width, near_border, one_edit, word
from wiregate_ref.whitespace import WHITE_SPACE

OCTETS = (0, 0, 0, 1, 1, 2, 7, 8, 9, 10, 99, 100, 126, 127, 128, 199, 200, 249, 250, 254, 255)
FIRST_OCTETS = (0, 1, 10, 12, 27, 100, 126, 128, 172, 192, 198, 203, 224, 227, 240, 255)
GROUPS = (0, 0, 0, 0, 1, 1, 0xA, 0x10, 0x127, 0xDB8, 0x7F00, 0xABCD, 0xFFFE, 0xFFFF)
PREFIXES = (0, 0, 0x64, 0x2001, 0xFC00, 0xFE80, 0xFF02)
PORTS = (1, 22, 80, 443, 999, 1023, 1024, 4500, 8080, 9999, 10000, 32767, 32768, 59999, 65535)
LABELS = (
    *("localhost", "localhost", "local", "localdomain", "ip6-localhost", "loopback", "example"),
    *("test", "127", "0", "1", "0x7f", "cafe", "a-b", "ws", "xn--bcher-kva", "internal"),
)
SEGMENTS = (
    *("", ".", "..", "ws", "@", "a@b", ":", "a:80", "localhost", "0.0.0.0", "ws:", "a;b=c", "~u"),
    *("%3F", "%23", "%40", "%2f", "%20", "%25", "%2e%2e", "%C3%A9", "a&b", "a+b", "!$'()*,"),
)
EDITS = (
    *"@@??##::////..\\\\%[]-_ 0001789xXfF\t\n\r\0\x7f",
    *"ſıİKé。．０１１\xad\xa0\u200b\u2028\u0661",
    *("%2e", "%30", "%00", "%25", "0x", "::", ":0", ".0", "localhost", ".example", ".localhost"),
)
SCHEMES = ("http", "https", "ftp", "file", "tcp", "unix", "w", "wsss", "wws", "ws+unix", "wss2")
BAD_PORTS = ("", "0", "00", "65536", "99999", "100000", "-1", "+80", "8_0", "0x50", "1e3", "８０")


@dataclass(frozen=True)
class Url:
    scheme: str
    host: str
    port: str = ""
    path: str = ""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}{self.port}{self.path}"


def _ipv4(rng: Random, first: int) -> IPv4Address:
    rest = (rng.choice(OCTETS) if rng.random() < 0.7 else rng.randrange(256) for _ in range(3))
    return IPv4Address(bytes((first, *rest)))


def _mapped(address: IPv4Address) -> IPv6Address:
    return IPv6Address(0xFFFF << 32 | int(address))


def _loopback(rng: Random) -> addresses.Address:
    ipv4 = rng.choice((IPv4Address("127.0.0.1"), _ipv4(rng, 127), _ipv4(rng, 127)))
    return rng.choice((ipv4, ipv4, _mapped(ipv4), IPv6Address(1)))


def _remote(rng: Random) -> addresses.Address:
    ipv4 = _ipv4(rng, rng.choice((rng.choice(FIRST_OCTETS), rng.randrange(256))))
    groups = (rng.choice(PREFIXES), *rng.choices(GROUPS, k=7))
    ipv6 = IPv6Address(b"".join(group.to_bytes(2) for group in groups))
    # Loopback's bits under another prefix, such as ::127.0.0.1 or 1::1.
    wrapped = IPv6Address(rng.choice(GROUPS) << rng.choice((32, 48, 112)) | int(_loopback(rng)))
    return rng.choice((ipv4, ipv4, _mapped(ipv4), ipv6, ipv6, wrapped))


def _name(rng: Random) -> str:
    def label() -> str:
        length = rng.choice((1, 2, 3, 8, 8, 62, 63))
        return rng.choice((*LABELS, *[word(rng, string.ascii_lowercase + "019-", length)] * 8))

    return ".".join(label() for _ in range(rng.randint(1, 4))) + rng.choice(("", "", "", "."))


def _path(rng: Random, large: bool) -> str:
    segments = [rng.choice(SEGMENTS) for _ in range(rng.choice((0, 0, 0, 1, 1, 2, 4)))]
    if rng.random() < 0.08:
        segments.append("p" * near_border(rng, large))
    return "".join(f"/{segment}" for segment in segments)


def plausible(rng: Random, large: bool) -> Url:
    """Most of these are valid."""
    scheme = rng.choice(("ws", "wss"))
    hosts = ["localhost", addresses.canonical(_loopback(rng)), addresses.canonical(_loopback(rng))]
    if scheme == "wss":
        hosts += [_name(rng), _name(rng), *(addresses.canonical(_remote(rng)) for _ in range(3))]
    port = rng.choice(("", "", f":{rng.choice(PORTS)}", f":{rng.randint(1, 65535)}"))
    return Url(any_case(rng, scheme), any_case(rng, rng.choice(hosts)), port, _path(rng, large))


def _respell_ipv4(rng: Random, address: IPv4Address) -> str:
    kept = rng.choice((0, 1, 2, 3, 3, 3))
    numbers = [*address.packed[:kept], int.from_bytes(address.packed[kept:])]
    styles = ("{}",) * 6 + ("0{:o}", "0x{:x}", "0X{:02X}", "{:03}", "0000{:o}")
    text = ".".join(rng.choice(styles).format(number) for number in numbers)
    return text + rng.choice(("", "", "", "", "."))


def _respell_ipv6(rng: Random, address: IPv6Address) -> str:
    groups = [rng.choice(("{:x}",) * 9 + ("{:04x}",)).format(g) for g in addresses.groups(address)]
    if rng.random() < 0.3:
        groups[6:] = [str(IPv4Address(address.packed[12:]))]
    runs = [
        f"{':'.join(groups[:start])}::{':'.join(groups[end:])}"
        for end in range(1, len(groups) + 1)
        for start in range(end)
        if not "".join(groups[start:end]).strip("0")
    ]
    text = rng.choice((":".join(groups), *runs, *[min(runs, key=len, default="::")] * 5))
    return f"[{text}{rng.choice(('',) * 8 + ('%1', '%25lo'))}]"


def _disguise(rng: Random, host: str) -> str:
    at = rng.randrange(len(host))
    same = {".": "。．｡", "s": "ſ", "l": "ℓⅼ", "0": "⓪⁰𝟎", "1": "①¹"}.get(host[at], "")
    invisible = rng.choice("\xad\u200b\u2060") + host[at]
    spelled = rng.choice((*same, full_width(host[at]), invisible, f"%{ord(host[at]):02x}"))
    return host[:at] + spelled + host[at + 1 :]


def odd_address(rng: Random, url: Url) -> str:
    """A loopback, remote or unspecified address, in any spelling."""
    zero = IPv4Address(0)
    unspecified: addresses.Address = rng.choice((zero, zero, _mapped(zero), IPv6Address(0)))
    address = rng.choice((_loopback(rng), _loopback(rng), _remote(rng), _remote(rng), unspecified))
    if rng.random() < 0.3:
        host = addresses.canonical(address)
    elif isinstance(address, IPv6Address):
        host = _respell_ipv6(rng, address)
    elif rng.random() < 0.3:
        host = _disguise(rng, str(address))
    else:
        host = _respell_ipv4(rng, address)
    return str(replace(url, host=any_case(rng, host) if host.isascii() else host))


def odd_name(rng: Random, url: Url) -> str:
    """A host that a loose comparison takes for a loopback one."""
    core = rng.choice(("localhost", "localhost", str(_ipv4(rng, 127))))
    other, joint = _name(rng), rng.choice((".", ".", ".", "-", ""))
    hosts = (core + joint + other, other + joint + core, f"{core}.", f"127.{other}", other)
    host = rng.choice((*hosts, _disguise(rng, core), one_edit(rng, core, EDITS)))
    return str(replace(url, host=any_case(rng, host) if host.isascii() else host))


def extra_part(rng: Random, url: Url) -> str:
    """One part added or spoiled, around a valid host."""
    filler = rng.choice(("", "", "a", "a=b", "u:p", ":", "localhost", "127.0.0.1:80", "%41", "/"))
    port = rng.choice((*BAD_PORTS, str(rng.choice((2**16, 2**32, 2**64)) + rng.choice(PORTS))))
    before, after = (word(rng, WHITE_SPACE + " \t\r\n" * 6, rng.randrange(3)) for _ in range(2))
    spoiled = (
        replace(url, host=f"{filler}@{url.host}"),
        replace(url, host=f"{url.host}{url.port}{rng.choice(('@', chr(92) + '@'))}h.example"),
        replace(url, scheme=rng.choice(SCHEMES)),
        replace(url, port=f":{port}"),
        replace(url, host=""),
        f"{url}?{filler}",
        f"{url}#{filler}",
        f"{before}{url}{after}",
        str(url).replace("://", rng.choice((":", ":/", ":///", "//", ":\\\\")), 1),
        str(url).partition(rng.choice((":", "://")))[2],
    )
    return str(rng.choice(spoiled))


def edited(rng: Random, url: Url) -> str:
    if rng.random() < 0.5:
        return str(replace(url, host=one_edit(rng, url.host, EDITS)))
    return one_edit(rng, str(url), EDITS)
