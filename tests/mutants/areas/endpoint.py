from tests.mutants.mutant import mutant

URLS, HOSTS, LOOPBACK = "endpoint.urls", "endpoint.hosts", "loopback"
TRIM = "text = url.strip(WHITE_SPACE)"
CLASSIFY = "kind = classify_host(host)"
PLAIN = 'if not secure and kind not in ("localhost", "loopback"):'
NAME = 'return "localhost" if is_loopback_host(host) else "name"'
PORT_RANGE = "int(port[1]) > 65535"
IS_LOOPBACK = '(getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback'
CANONICAL = "if text.lower() != canonical:"
PORT = "port = _PORT.fullmatch(port_text)"


def edit(name, rule, module, old, new, **options):
    return mutant(name, f"endpoint.{rule}", module, old, new, **options)


def prepares(name, rule, expression, **options):
    """The URL is tidied before it is checked."""
    return edit(name, rule, URLS, TRIM, f"{TRIM}; text = {expression}", **options)


def trusts(name, rule, condition, **options):
    """One more kind of name counts as localhost."""
    new = NAME.replace(" else", f" or {condition} else")
    return edit(name, rule, HOSTS, NAME, new, **options)


def normalises(name, rule, expression, when="True"):
    """The host is classified as a library rewrites it."""
    new = f"""import socket, unicodedata, urllib.parse
    try:
        host = {expression} if {when} else host
    except (OSError, ValueError):
        pass
    {CLASSIFY}"""
    return edit(name, rule, URLS, CLASSIFY, new)


def skips_for_wss(name, rule, condition):
    new = f'kind = "name" if scheme == "wss" and {condition} else classify_host(host)'
    return edit(name, rule, URLS, CLASSIFY, new)


INET_ATON = "socket.inet_ntoa(socket.inet_aton(host))"

MUTANTS = [
    edit(
        "wss-only-for-remote-hosts",
        "wss-any-host",
        URLS,
        PLAIN,
        'if secure == (kind in ("localhost", "loopback")):',
    ),
    edit(
        "any-numeric-label-is-an-address",
        "wss-any-host",
        HOSTS,
        "_NUMBER.fullmatch(labels[-1])",
        "any(map(_NUMBER.fullmatch, labels))",
    ),
    edit("no-final-dot", "wss-any-host", HOSTS, 'host.removesuffix(".")', "host"),
    edit("ipv6-lower-case-only", "wss-any-host", HOSTS, CANONICAL, "if text != canonical:"),
    edit(
        "only-one-loopback-address",
        "ws-loopback",
        LOOPBACK,
        IS_LOOPBACK,
        'address in ("127.0.0.1", "::1", "::ffff:127.0.0.1")',
    ),
    edit(
        "mapped-not-unwrapped",
        "ws-loopback",
        LOOPBACK,
        IS_LOOPBACK,
        'parsed.is_loopback and "ffff" not in address.lower()',
    ),
    edit("localhost-lower-case-only", "ws-loopback", LOOPBACK, "host.lower()", "host"),
    edit("at-sign-anywhere", "path", URLS, "if rest:", 'if rest or "@" in text:'),
    prepares("decodes-before-splitting", "path", '__import__("urllib").parse.unquote(text)'),
    edit("scheme-lower-case-only", "scheme-case", URLS, "parts[1].lower()", "parts[1]"),
    edit("port-limit-exclusive", "port", URLS, PORT_RANGE, "int(port[1]) >= 65535"),
    edit("port-unbounded", "port", URLS, PORT_RANGE, "False"),
    edit("port-read-like-parseint", "port", URLS, PORT, "port = _PORT.match(port_text)"),
    edit("port-in-any-digits", "port", URLS, "[1-9][0-9]{0,4}", r"(?!0)\d{1,5}"),
    edit("no-trimming", "trim", URLS, TRIM, "text = url"),
    edit(
        "private-counts-as-loopback-kind",
        "kind",
        URLS,
        "authority, kind)",
        'authority, "loopback" if host.startswith("10.") else kind)',
    ),
    prepares("adds-a-missing-scheme", "absolute", 'text if "//" in text else f"ws://{text}"'),
    edit("repairs-slashes", "absolute", URLS, "://([^/?#]*+)", ":/*([^/?#]*+)"),
    edit("searches-for-the-url", "absolute", URLS, "_URL.fullmatch(text)", "_URL.search(text)"),
    prepares("converts-http", "scheme", 're.sub("^http", "ws", text)'),
    prepares("scheme-by-prefix", "scheme", 're.sub("^(wss?)[^:]*", r"\\1", text)'),
    prepares("drops-userinfo", "userinfo", 're.sub("//[^/?#]*@", "//", text, count=1)'),
    prepares("empty-userinfo-is-none", "userinfo", 'text.replace("//@", "//")'),
    prepares("checks-the-user-only", "userinfo", 're.sub("//:[^/@]+@", "//", text)'),
    edit("empty-query-is-none", "query", URLS, "if rest:", 'if rest not in ("", "?"):'),
    edit(
        "query-only-refused-for-ws",
        "query",
        URLS,
        "if rest:",
        'if "#" in rest or rest and scheme == "ws":',
    ),
    prepares("looks-at-the-first-kilobyte", "query", "text[:1024]"),
    edit("empty-fragment-is-none", "fragment", URLS, "if rest:", 'if rest not in ("", "#"):'),
    edit("ignores-fragments", "fragment", URLS, "if rest:", 'if rest.startswith("?"):'),
    edit(
        "unspecified-ipv4-allowed", "unspecified", HOSTS, "if address.is_unspecified:", "if False:"
    ),
    edit(
        "mapped-unspecified-allowed",
        "unspecified",
        HOSTS,
        "(mapped or address).is_unspecified",
        "int(address) == 0",
    ),
    skips_for_wss(
        "unspecified-compared-as-text",
        "unspecified",
        'host not in ("", "0.0.0.0", "[::]", "[::ffff:0.0.0.0]")',
    ),
    skips_for_wss("any-unicode-host-is-a-name", "unspecified", "not host.isascii()"),
    normalises("casefolds-the-host", "look-alike", "host.casefold()"),
    normalises("maps-with-idna", "look-alike", 'host.encode("idna").decode()'),
    edit("port-zero-allowed", "usable-port", URLS, "[1-9][0-9]{0,4}", "[0-9]{1,5}"),
    edit(
        "empty-port-is-the-default",
        "usable-port",
        URLS,
        "if port_text is None:",
        "if not port_text:",
    ),
    prepares("drops-tabs-and-newlines", "stray-characters", r're.sub("[\t\r\n]", "", text)'),
    prepares("backslash-is-a-slash", "stray-characters", r'text.replace("\\", "/")'),
    edit(
        "either-mapped-spelling",
        "mapped-dotted",
        HOSTS,
        CANONICAL,
        'if text.lower() != canonical and not re.fullmatch("::ffff:[^.]+", text):',
    ),
    edit(
        "upper-case-ws-is-secure", "ws-needs-loopback", URLS, 'scheme == "wss"', 'parts[1] != "ws"'
    ),
    edit(
        "port-443-is-secure",
        "ws-needs-loopback",
        URLS,
        'scheme == "wss"',
        'scheme == "wss" or port == 443',
    ),
    edit("private-is-local", "ws-needs-loopback", LOOPBACK, ").is_loopback", ").is_private"),
    edit(
        "any-mapped-is-loopback",
        "ws-needs-loopback",
        LOOPBACK,
        IS_LOOPBACK,
        f'"ffff:" in address or {IS_LOOPBACK}',
    ),
    edit(
        "looks-at-the-low-bits-only",
        "ws-needs-loopback",
        LOOPBACK,
        IS_LOOPBACK,
        "int(parsed) >> 24 & 255 == 127 or parsed.is_loopback",
    ),
    trusts("127-by-prefix", "ws-needs-loopback", 'host.startswith("127.")'),
    trusts("localhost-by-prefix", "ws-needs-loopback", 'host.startswith("localhost")'),
    trusts(
        "known-aliases", "ws-needs-loopback", 'host in ("localhost.localdomain", "ip6-localhost")'
    ),
    prepares("text-ends-at-nul", "ws-needs-loopback", r'text.partition("\0")[0]'),
    trusts("localhost-subdomains", "localhost-subdomain", 'host.endswith(".localhost")'),
    trusts("localhost-with-a-dot", "localhost-dot", "is_loopback_host(name)"),
    normalises("inet-aton", "ws-canonical", INET_ATON),
    normalises(
        "octets-as-integers", "ws-canonical", '".".join(str(int(o)) for o in host.split("."))'
    ),
    normalises("percent-decodes-the-host", "ws-canonical", "urllib.parse.unquote(host)"),
    normalises("drops-the-zone", "ws-canonical", 're.sub("%.*]", "]", host)'),
    edit("any-ipv6-spelling", "ws-canonical", HOSTS, CANONICAL, "if False:"),
    normalises("inet-aton-for-wss", "wss-canonical", INET_ATON, when='scheme == "wss"'),
    edit("hex-label-is-a-name", "wss-canonical", HOSTS, "|0[xX][0-9a-fA-F]*", ""),
    skips_for_wss("any-text-is-a-name", "host-syntax", '" " in host'),
    edit(
        "octet-pattern-has-a-gap",
        "ws-loopback",
        LOOPBACK,
        IS_LOOPBACK,
        f'{IS_LOOPBACK} and not __import__("re").search(r"\\.2[1-3][6-9]", address)',
        only_generated=True,
    ),
]
