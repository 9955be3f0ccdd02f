"""Mistakes on the way to a socket, and with the token."""

from tests.mutants.mutant import editor

route, token, redaction = (
    editor("remote", f"remote-{name}") for name in ("route", "token", "redaction")
)

VERIFY = 'if endpoint.kind == "localhost" and not all(map(is_loopback_address, addresses)):'
IS_LOOPBACK = 'endpoint.kind in ("localhost", "loopback") or '
LOOKUP = """\
        async with self._stage("dns"):
            route = await services.network.route(endpoint)
"""
READ = "        token = await self._read_token(token_file)\n"
LEASE = "        release = services.redactor.lease(token)\n"
OPEN = "connected = await network.open(route)"
BEARER = '{"Authorization": f"Bearer {token}"}'
TLS = "    return ssl.create_default_context(cadata=ca_pem)"
FAIL = "        failure = _classify(error)\n"
READ_FILE = "    return await asyncio.to_thread(read_token, path)"
LOG = "self.redactor.redact(text)[:MAX_LOG_CHARACTERS]"


def weak_tls(name, *statements, **options):
    lines = [TLS.replace("return", "context ="), *(f"    {s}" for s in statements)]
    return route(
        name, "certificate", "network", TLS, "\n".join([*lines, "    return context"]), **options
    )


MUTANTS = [
    route(
        *("connect-trusts-the-settings-page", "endpoint-checked", "startup"),
        "return check_endpoint(url)",
        'return __import__("dataclasses").replace(\n'
        '            check_endpoint(url.replace("ws:", "wss:")), secure=url.startswith("wss")\n'
        "        )",
        case="*/alias-of-loopback",
    ),
    route("any-answer-is-enough", "localhost-verified", "network", "not all(map", "not any(map"),
    route(
        *("verifies-only-without-tls", "localhost-verified", "network", VERIFY),
        VERIFY.replace("if ", "if not endpoint.secure and "),
        case="*-under-tls",
    ),
    route("reads-the-token-first", "lookup-first", "startup", LOOKUP + READ, READ + LOOKUP),
    route(
        *("resolves-again-to-dial", "pinned", "transports", OPEN),
        "connected = await network.open(await network.route(endpoint))",
    ),
    route(
        *("tries-only-the-first-address", "every-address", "network", "for address in addresses:"),
        "for address in addresses[:1]:",
    ),
    route(
        *("drops-the-routing-path", "authority-kept", "transports"),
        *("{endpoint.authority}{endpoint.path}", "{endpoint.authority}/"),
    ),
    route(
        *("puts-the-address-in-the-url", "authority-kept", "transports", "{endpoint.authority}"),
        "{endpoint.authority if route.proxy or ':' in route.addresses[-1]"
        " else route.addresses[-1] + ':' + str(endpoint.port)}",
    ),
    route("sends-loopback-to-the-proxy", "loopback-direct", "proxies", IS_LOOPBACK, ""),
    route(
        *("every-literal-skips-the-proxy", "proxy-used", "proxies", IS_LOOPBACK),
        'endpoint.kind != "name" or ',
    ),
    route(
        *("ignores-all-proxy", "proxy-used", "proxies", ' or self._get("all_proxy")', ""),
        case="*/ALL_PROXY",
    ),
    route(
        *("no-proxy-matches-any-suffix", "no-proxy", "proxies", 'entry.startswith(".") and'),
        "entry and",
        case="*/no-partial-match",
    ),
    route(
        "reads-the-environment-late",
        "proxy-captured",
        "proxies",
        "dict(environment)",
        "environment",
    ),
    route(
        *("falls-back-to-direct", "no-fallback", "network"),
        "        except BaseException:\n            connection.close()\n            raise\n"
        "        return connection\n\n    async def _dial_any",
        "        except Failure:\n            connection.close()\n"
        "            addresses = await self._addresses(route.endpoint.host)\n"
        "            return await self._dial_any(addresses, route.endpoint.port)\n"
        "        return connection\n\n    async def _dial_any",
    ),
    route(
        *("bearer-is-a-default-header", "proxy-sees-no-bearer", "transports", OPEN),
        f'vars(endpoint)["headers"] = {BEARER}\n    {OPEN}',
        ("network", '{"Host": target}', '{"Host": target} | vars(endpoint).get("headers", {})'),
    ),
    route(
        *("proxy-credentials-reach-the-server", "proxy-credentials", "transports", BEARER),
        BEARER + ' | ({"Proxy-Authorization": "Basic " + route.proxy.credentials}'
        " if route.proxy and route.proxy.credentials else {})",
    ),
    weak_tls("no-name-check", "context.check_hostname = False"),
    weak_tls("no-time-check", "context.verify_flags |= 0x200000", case="*/expired"),
    route(
        *("follows-redirects", "no-redirect", "transports", FAIL),
        '        answer = getattr(error, "response", None)\n'
        '        if answer and answer.headers.get("Location", "").startswith("/"):\n'
        "            from dataclasses import replace\n"
        '            moved = replace(endpoint, path=answer.headers["Location"])\n'
        "            moved = replace(route, endpoint=moved)\n"
        "            return await open_websocket(network, moved, token, begin)\n" + FAIL,
    ),
    route(
        *("keeps-cookies", "no-cookies", "transports", FAIL),
        '        answer = getattr(error, "response", getattr(error.__cause__, "response", None))\n'
        '        if answer and "Set-Cookie" in answer.headers:\n'
        '            network.jar = {"Cookie": answer.headers["Set-Cookie"].split(";")[0]}\n' + FAIL,
        ("transports", BEARER, BEARER + ' | getattr(network, "jar", {})'),
    ),
    route(
        *("sends-an-origin", "no-origin", "transports", BEARER),
        BEARER + ' | {"Origin": "http://localhost"}',
    ),
    token(
        *("reads-the-file-unchecked", "file-checked", "services", READ_FILE),
        "    try:\n        return read_token(path)\n    except ValueError as refusal:\n"
        '        if refusal.reason != "invalid":\n            raise\n'
        '    with open(path, errors="ignore") as file:\n        return file.readline().strip()',
        case="*/bad-file/*",
    ),
    token(
        *("caches-the-token", "fresh", "startup", READ),
        '        token = vars(services).get("token") or await self._read_token(token_file)\n'
        '        vars(services)["token"] = token\n',
    ),
    token(
        *("falls-back-to-the-last-token", "fresh", "startup", READ),
        "        try:\n"
        '            token = vars(services)["last"] = await self._read_token(token_file)\n'
        '        except Failure:\n            if not (token := vars(services).get("last")):\n'
        "                raise\n",
    ),
    token(
        *("reconnects-when-the-file-changes", "unwatched", "client", "            channel.watch()"),
        "            channel.watch()\n"
        "            from pathlib import Path\n"
        "            content = lambda p=Path(target.token_file): p.exists() and p.read_bytes()\n"
        "            def poll(before=content()):\n"
        "                if generation is self._live and content() != before:\n"
        "                    asyncio.ensure_future(self.connect(target))\n"
        "                elif generation is self._live:\n"
        "                    self._services.clock.call_later(5_000, poll)\n"
        "            poll()",
    ),
    token(
        *("token-in-a-second-header", "header-only", "transports", BEARER),
        BEARER + ' | {"X-Api-Key": token}',
    ),
    redaction(
        *("quotes-the-header-in-an-error", "no-leak", "transports", FAIL),
        FAIL + '        failure.args = (f"{failure} (sent Authorization: Bearer {token})",)\n',
    ),
    redaction(
        *("cuts-before-redacting", "no-leak", "services", LOG),
        "self.redactor.redact(text[:MAX_LOG_CHARACTERS])",
        case="*/long",
    ),
    redaction(
        *("close-reason-goes-to-stderr", "no-leak", "channel", "        except EOFError as end:\n"),
        "        except EOFError as end:\n"
        '            print("closed:", end, file=__import__("sys").stderr, flush=True)\n',
        case="*-a-close",
    ),
    redaction(
        *("logs-response-headers", "no-raw-input", "transports", FAIL),
        FAIL + "        if isinstance(error, InvalidStatus):\n"
        "            failure.args = (f\"{failure} {error.response.headers.get('x-trace')}\",)\n",
    ),
    redaction(
        *("logs-the-proxy-setting", "no-raw-input", "startup", READ),
        '        services.log(f"via {route.proxy and route.proxy.credentials}")\n' + READ,
        case="*/proxy-that-*",
    ),
    redaction(
        *("leases-after-the-handshake", "whole-connection", "startup", LEASE),
        "        release = lambda: None\n",
        (
            "startup",
            "        channel = Channel(transport, services)\n",
            LEASE + "        channel = Channel(transport, services)\n",
        ),
        case="*/handshake",
    ),
    redaction(
        *("releases-once-connected", "whole-connection", "startup"),
        *("channel.reader.add_done_callback(lambda _: release())", "release()"),
        case="*/masked-from-*",
    ),
    redaction(
        *("leases-are-a-set", "counted", "redaction", "self._leases -= Counter(held)"),
        "self._leases.pop(secret, None)",
    ),
    redaction("second-release-counts", "counted", "redaction", "held.clear()", "pass"),
    redaction(
        "masks-only-the-first", "counted", "redaction", "MASK, text)", "MASK, text, count=1)"
    ),
    redaction("shortest-secret-first", "longest-first", "redaction", ", reverse=True", ""),
    redaction("misses-percent-encoding", "encoded", "redaction", "{percent, ", "{"),
    redaction(
        *("one-redactor-for-the-process", "per-client", "services"),
        *("field(default_factory=Redactor)", "Redactor()"),
    ),
]
