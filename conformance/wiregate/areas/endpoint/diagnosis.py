"""Names the likely mistake behind an endpoint check's wrong answer."""

from wiregate.engine.link import Reply
from wiregate.engine.mistakes import known_mistake
from wiregate.engine.probe import Probe

_NORMALISED = "A URL parser rewrites the host before you see it; check the host as it was written."
_MAPPED_BY_IDNA = "IDNA and NFKC map this host to ASCII; refuse a host that is not ASCII."
_EMPTY_PART = "Most parsers report an empty part as an absent one; look for the {} in the text."

WHY_ACCEPTED = (
    ("userinfo", r"//:?@", _EMPTY_PART.format("'@'")),
    ("query", r"\?$", _EMPTY_PART.format("'?'")),
    ("fragment", r"#$", _EMPTY_PART.format("'#'")),
    ("absolute", r"^wss?:(/?|///)[^/]", "A WHATWG parser, such as `new URL`, repairs the slashes."),
    ("scheme", r"^ws", "The scheme may be matched by its prefix."),
    ("port", r":[0-9]+(/|$)", "The port's range is not checked."),
    ("port", "", "int() and parseInt take more than digits; match [0-9]+ first."),
    ("unspecified", r"[^ -~]", _MAPPED_BY_IDNA),
    ("unspecified", r"ffff", "Unwrap an IPv4-mapped address before asking what it is."),
    ("unspecified", r"//(0\.0\.0\.0|\[::\])([:/]|$)", "Check wss too, and both families."),
    ("unspecified", "", "It may be compared as text; refuse every address that is not canonical."),
    ("look-alike", "ſ", "casefold() and upper-casing turn 'ſ' into 's'; compare ASCII only."),
    ("look-alike", "", _MAPPED_BY_IDNA),
    ("ws-needs-loopback", r"^(?-i:(?!ws:))", "The scheme may be compared before it is lowered."),
    ("ws-needs-loopback", r"//(127\.|localhost)", "The host may be matched by its prefix only."),
    ("ws-needs-loopback", r"localhost", "The host may be matched by a suffix or a substring."),
    ("ws-needs-loopback", r"\[::ffff:", "A mapped address is loopback only if what it wraps is."),
    ("ws-needs-loopback", r"//(10|172|192)\.", "A private address is not a loopback address."),
    ("localhost-subdomain", "", "Browsers trust *.localhost; this policy does not."),
    ("localhost-dot", "", "A final dot may be stripped before the comparison."),
    ("ws-canonical", r"\[.*%", "Address parsers accept a zone; refuse '%' in the host."),
    ("ws-canonical", r"\[", "Write the parsed address back, and compare it with the text."),
    ("ws-canonical", "", _NORMALISED),
    ("wss-canonical", r"[^ -~]", _MAPPED_BY_IDNA),
    ("wss-canonical", "", "The spelling of an address may be checked only for ws."),
    ("mapped-dotted", "", "WHATWG parsers, and Python before 3.13, write a mapped address in hex."),
    ("stray-characters", r"\\", "A WHATWG parser reads a backslash as a slash."),
    ("stray-characters", r"[\t\r\n]", "urlsplit and `new URL` silently drop tab, CR and LF."),
)
WHY_REFUSED = (
    ("trim", r"\x85", "JavaScript's trim() keeps U+0085."),
    ("scheme-case", "", "Lower-case the scheme before comparing it."),
    ("ws-loopback", r"(?-i:[A-Z])", "Compare the host without regard to letter case."),
    ("ws-loopback", r"ffff", "Many libraries do not call a mapped address loopback; unwrap it."),
    ("ws-loopback", r"//127\.(?!0\.0\.1\b)", "All of 127.0.0.0/8 is loopback."),
    ("ws-loopback", r"\[", "Some parsers keep the brackets in the host, and some drop them."),
    ("path", r"/.*/.*/.*@", "Look for '@' in the authority only, not in the path."),
    ("path", r"%3f|%23", "The URL may be percent-decoded before it is split."),
    ("wss-any-host", r"\[.*(?-i:[A-F])", "Compare IPv6 text without regard to letter case."),
    ("wss-any-host", r"//[0-9].*[g-z]", "Only a numeric last label makes a host an address."),
)


def diagnose(probe: Probe, reply: Reply) -> str | None:
    return known_mistake(probe, reply, probe.params["url"], WHY_ACCEPTED, WHY_REFUSED)
