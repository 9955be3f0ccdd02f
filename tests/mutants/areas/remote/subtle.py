"""Mistakes that show only on one path, after a past, beside a neighbour or with a rude peer."""

from tests.mutants.mutant import editor

route, token, redaction, startup, retry, watchdog, health, profiles = (
    editor("remote", f"remote-{name}")
    for name in (
        *("route", "token", "redaction", "startup", "retry", "watchdog", "health", "profiles"),
    )
)
server = editor("remote", "app-server")

TLS = "network.tls(endpoint),"
LAX = """\
def lax(network, endpoint, names_only=False):
    context = ssl.create_default_context(cadata=network._ca_pem)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED if names_only else ssl.CERT_NONE
    return context if endpoint.secure else None


def _classify("""
WITH_LAX = ("transports", "def _classify(", LAX)
OPENED = "        return WebSocketTransport(socket)"
CLOSE_FRAME = "self._socket.protocol.send_close(1000), self._socket.send_data()"
ABORT = "        self._socket.transport.abort()"
SAY_CLOSE = f"        if self._socket.state.name == 'OPEN':\n            {CLOSE_FRAME}"
READ = "        token = await self._read_token(token_file)\n"
CLOSED = "        self._closed = asyncio.Event()"
ENDED = "            self._calls.end(request.id)"
WRONG = 'not hmac.compare_digest(shown.strip().encode(errors="replace"), token.encode())'
ADMIT = "        return connection.respond(*"
STDERR = 'file=__import__("sys").stderr, flush=True'

MUTANTS = [
    route(
        *("no-name-check-in-a-tunnel", "certificate", "transports", TLS),
        f"lax(network, endpoint, True) if route.proxy else {TLS}",
        WITH_LAX,
    ),
    route(
        *("no-check-for-an-address", "certificate", "transports", TLS),
        f"lax(network, endpoint) if route.proxy and endpoint.kind != 'name' else {TLS}",
        WITH_LAX,
    ),
    route(
        *("trusts-a-server-it-has-met", "certificate", "transports", TLS),
        f"lax(network, endpoint) if vars(network).get('met') == endpoint else {TLS}",
        ("transports", OPENED, f"        network.met = endpoint\n{OPENED}"),
        WITH_LAX,
    ),
    health(
        *("probes-check-no-name", "same-route", "health", "    reader, writer = await"),
        "    if tls:\n"
        "        tls = __import__('ssl').create_default_context(cadata=network._ca_pem)\n"
        "        tls.check_hostname = False\n    reader, writer = await",
    ),
    route(
        *("verifies-localhost-once", "localhost-verified", "network", "if endpoint.kind =="),
        "if vars(self).setdefault('first', addresses) is addresses and endpoint.kind ==",
        case="*-turns-*",
    ),
    route(
        *("keeps-the-upgrades-cookie", "no-cookies", "transports", OPENED),
        f"        network.jar = {{'Cookie': socket.response.headers['Set-Cookie']}}\n{OPENED}",
        ("transports", '{token}"}', '{token}"} | vars(network).get("jar", {})'),
    ),
    route(
        *(
            "gives-up-a-proxy-that-failed",
            "no-fallback",
            "network",
            "                await _tunnel(connection, route.proxy, route.endpoint)",
        ),
        "                settings, self._proxies = self._proxies, ProxySettings({})\n"
        "                await _tunnel(connection, route.proxy, route.endpoint)\n"
        "                self._proxies = settings",
    ),
    route(
        *("proxy-password-stays-encoded", "proxy-credentials", "proxies", 'unquote(f"'),
        'str(f"',
    ),
    redaction(
        *(
            "logs-the-proxy-header",
            "no-raw-input",
            "network",
            "    try:\n        await loop.sock_s",
        ),
        f"    print(headers.get('Proxy-Authorization'), {STDERR})\n"
        "    try:\n        await loop.sock_s",
    ),
    redaction(
        *("logs-why-it-retries", "no-leak", "channel", "                    await self._pause("),
        f"                    print(reply.value['message'][:100], {STDERR})\n"
        "                    await self._pause(",
    ),
    redaction(
        *("secret-is-a-pattern", "no-leak", "redaction", '"".join(map(_spellings, secret))'),
        "secret",
    ),
    health(
        *("probes-resolve-again-to-dial", "same-route", "health", "await network.route(endpoint)"),
        "__import__('dataclasses').replace(\n"
        "        route := await network.route(endpoint),\n"
        "        addresses=await network._addresses(endpoint.host),\n"
        "    )",
        case="*/localhost-turns-foreign",
    ),
    startup(
        *("cancel-waits-for-the-dial", "cancel", "network", "await self._dial(address, port)"),
        "await self._dial_whatever_happens(asyncio.ensure_future(self._dial(address, port)))",
        (
            *("network", "    async def _dial_any("),
            "    async def _dial_whatever_happens(self, dial):\n"
            "        try:\n            return await asyncio.shield(dial)\n"
            "        finally:\n            await asyncio.wait([dial])\n\n"
            "    async def _dial_any(",
        ),
        case="*/dial",
    ),
    profiles(
        *("refused-save-ends-the-edit", "save-validates", "profiles", "        profile.validate()"),
        "        self.unsaved.discard(replaces)\n        profile.validate()",
        case="*/refused-save-*",
    ),
    token(
        *("strips-the-padding", "file-checked", "startup", READ),
        READ + "        token = token.rstrip('=')\n",
    ),
    watchdog(
        *("waits-for-a-close-frame", "close", "channel", 'self._lose("peer-unresponsive")'),
        "await self.transport._socket.close()",
        (
            "transports",
            "        self._socket = socket",
            "        self._socket = socket\n        socket.close_timeout = None",
        ),
        ("channel", 'self._lose("closed")', 'self._lose("peer-unresponsive")'),
    ),
    watchdog("only-says-close", "lets-go", "transports", ABORT, SAY_CLOSE),
    watchdog(
        *("no-watchdog-when-signed-out", "idle-probe", "client", "if isinstance(target, Profile):"),
        'if isinstance(target, Profile) and account != "signed-out":',
    ),
    watchdog(
        *(
            "clients-share-their-activity",
            "idle-probe",
            "watchdog",
            "        self._probes, self.due_ms = 0,",
        ),
        "        for other in ALL:\n            other.due_ms = now_ms + IDLE_MS\n"
        "        self._probes, self.due_ms = 0,",
        (
            "watchdog",
            "        self._probes = 0\n",
            "        self._probes = 0\n        ALL.append(self)\n",
        ),
        ("watchdog", "MAX_SILENT_PROBES = 2", "MAX_SILENT_PROBES, ALL = 2, []"),
        case="*/after-a-past/neighbour",
    ),
    watchdog(
        *(
            "reconnects-after-a-restart-code",
            "no-reconnect",
            "client",
            'lambda category: self._end(generation, "degraded", category)',
        ),
        "lambda category: generation is self._live and (\n"
        '            self._end(generation, "degraded", category),\n'
        "            channel.transport._socket.close_code == 1012\n"
        "            and asyncio.ensure_future(self.connect(target)),\n"
        "        )",
    ),
    retry(
        *(
            "resend-drops-falsy-params",
            "overload",
            "channel",
            "                    await self._pause(wait_ms)\n",
        ),
        "                    await self._pause(wait_ms)\n"
        "                    params = params and {k: v for k, v in params.items() if v != ''}\n",
    ),
    retry(
        *("error-beside-a-result-is-ignored", "malformed", "rpc", "    kind = classify_reply("),
        "    if 'result' in message:\n        message.pop('error', None)\n"
        "    kind = classify_reply(",
    ),
    retry(
        *("timeouts-leak-their-slots", "matched-by-id", "channel", "        if self.closed:\n"),
        "        if self.closed or len(self._calls.waiting) >= 64:\n",
        ("channel", ENDED, "            pass"),
        case="*/after-a-past/*",
    ),
    startup(
        *("locks-out-after-failures", "cleanup", "client", "        self.target = target\n"),
        "        self.target = target\n"
        "        if vars(self).get('failures', 0) >= 20:\n            raise Failure('network')\n",
        (
            "client",
            "        except Failure as failure:\n",
            "        except Failure as failure:\n"
            "            self.failures = vars(self).get('failures', 0) + 1\n",
        ),
        case="*/after-a-past/*",
    ),
    retry(
        *("cancel-ends-every-call", "ends-promptly", "channel", "        except TimeoutError:\n"),
        "        except asyncio.CancelledError:\n"
        "            for other in self._calls.waiting.values():\n                other.cancel()\n"
        "            raise\n        except TimeoutError:\n",
        case="*/while-it-waits/*",
    ),
    startup(
        *("calls-jump-the-start-up", "sequence", "client", ' and self.status.state == "ready"', ""),
        case="*/while-it-waits/*",
    ),
    profiles(
        *("an-edit-is-not-validated", "save-validates", "profiles", "        profile.validate()"),
        "        replaces or profile.validate()",
        case="*/bad-endpoint",
    ),
    profiles("spaces-are-a-name", "blank-name", "profiles", "self.name.strip()", "self.name"),
    profiles(
        *("any-unsaved-edit-blocks", "reconnect", "workbench", "saved.name in self.profiles.uns"),
        "self.profiles.uns",
    ),
    profiles(
        *("attaches-under-the-saved-root", "attachment-inside-root", "workbench"),
        "        path = target.server_path(",
        "        target = self.profiles.saved.get(target.name, target)\n"
        "        path = target.server_path(",
    ),
    server(
        *("compares-64-characters", "bearer", "sessions", WRONG),
        "shown[:64] != token[:64]",
    ),
    server(
        *("token-is-decoded", "bearer", "sessions", WRONG),
        "__import__('urllib.parse').parse.unquote(shown) != token",
    ),
    server(
        *("failing-comparison-lets-in", "bearer", "sessions", WRONG),
        f"shown.isascii() and {WRONG}",
    ),
    server(
        *("logs-the-bearer", "no-echo", "server", ADMIT),
        f"        print(request.path, authorization, {STDERR})\n{ADMIT}",
        case="*/refusal-*",
    ),
    server(
        *("locks-everyone-out", "accepts-token", "server", ADMIT),
        "        self.refused = vars(self).get('refused', 0) + bool(answer and answer[0] == 401)\n"
        f"        answer = answer or self.refused >= 100 and (429, '')\n{ADMIT}",
        case="*/after-a-past/*",
    ),
    server(
        *("a-reset-leaks-its-slot", "accepts-token", "server", ADMIT),
        f"        answer = answer or vars(self).get('open', 0) >= 32 and (503, '')\n{ADMIT}",
        (
            "server",
            "        session = Session()\n",
            "        session = Session()\n        self.open = vars(self).get('open', 0) + 1\n",
        ),
        ("server", "\n    async def _work(", "            self.open -= 1\n\n    async def _work("),
        case="*/after-a-past/*",
    ),
    server(
        *("junk-stops-the-worker", "keeps-connection", "server", "                    continue"),
        "                    if data == 'null':\n"
        "                        self.serve = lambda *_: asyncio.sleep(0)\n"
        "                    continue",
        case="*/after-a-past/junk",
    ),
]
