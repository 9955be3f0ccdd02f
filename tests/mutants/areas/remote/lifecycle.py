"""Mistakes in start-up, profiles and health checks."""

from tests.mutants.mutant import editor

startup, profiles, health = (
    editor("remote", f"remote-{name}") for name in ("startup", "profiles", "health")
)

READ_ACCOUNT = "account = await startup.read_account(channel)"
CHANGED = "if saved.fingerprint != applied.fingerprint or saved.name in self.profiles.unsaved:"
STALE = "if generation != self._client.status.generation:"
NOT_LOCAL = '            raise Rejection("LocalProcessRequired")'
QUESTION = "(self._selections, self.profiles.saved.get(name), self._client.status)"
GATHER = "await asyncio.gather(*(_probe(services, endpoint, path) for path in ROUTES))"
HOST = '{"Host": endpoint.authority}'
STATUS = "        return await read_status(http, lambda: reader.read(4096))"

MUTANTS = [
    startup(
        *("reads-the-account-with-initialize", "sequence", "client"),
        f"await startup.initialize(channel)\n        {READ_ACCOUNT}",
        "both = startup.initialize(channel), startup.read_account(channel)\n"
        "        _, account = await asyncio.gather(*both)",
    ),
    startup(
        *("ready-before-the-account", "sequence", "client", READ_ACCOUNT),
        f'self._publish(generation, state="ready")\n        {READ_ACCOUNT}',
    ),
    startup("handshake-cap-is-10", "stage-caps", "startup", '"connect": 15_', '"connect": 10_'),
    startup("token-read-has-no-cap", "stage-caps", "startup", '"token": 5_', '"token": 45_'),
    startup(
        *("stages-ignore-the-budget", "budget", "startup", "min(CAPS_MS[stage], self._left_ms())"),
        "CAPS_MS[stage]",
        case="*/handshake",
    ),
    startup(
        *("budget-end-is-only-unavailable", "budget", "startup", "if self._left_ms() <= 0:"),
        "if False:",
        case="*/budget-runs-out/account",
    ),
    startup(
        *("account-error-fails-the-start", "account", "client", "        if channel.closed:"),
        '        if channel.closed or account == "unavailable":',
    ),
    startup(
        *("signed-out-is-unavailable", "account", "startup", 'return "signed-out" if'),
        'return "unavailable" if',
    ),
    startup("403-is-not-auth", "category", "transports", "in (401, 403)", "== 401"),
    startup(
        *("account-failure-is-initialize", "category", "startup", 'Failure("account-read")'),
        'Failure("initialize")',
        case="*/account",
    ),
    startup(
        *(
            "cancel-is-a-timeout",
            "cancel",
            "client",
            "if caller and caller.cancelling():",
        ),
        'raise Failure("timeout")\n            if False:',
    ),
    startup(
        *("failed-start-keeps-its-socket", "cleanup", "client"),
        "        if generation is self._live:\n            self._retire()",
        '        if generation is self._live and failure != "initialize":\n'
        "            self._retire()",
        case="*/initialize-fails/error",
    ),
    startup(
        *("connect-leaves-the-old-socket", "one-generation", "client"),
        "        self._retire()\n        self.target",
        "        if self.status.state != 'ready':\n            self._retire()\n        self.target",
    ),
    startup(
        *("late-close-publishes", "stale-is-silent", "client"),
        "        if generation is not self._live:\n            return\n",
        "",
        case="*/old-socket-*",
    ),
    startup(
        *("clients-share-one-socket-slot", "own-socket", "client", "generation.channel = channel"),
        "generation.channel = channel\n"
        "        previous, Client.current = getattr(Client, 'current', None), channel\n"
        "        if previous:\n            previous.close()",
    ),
    startup(
        *("says-shutdown-on-leaving", "server-left-alone", "client"),
        "        self._retire()\n        if self.target and",
        "        if self._live and self._live.channel:\n"
        "            from websockets.asyncio.server import broadcast\n"
        "            sockets = [getattr(self._live.channel.transport, '_socket', None)]\n"
        "            broadcast(filter(None, sockets), rpc.encode(rpc.Request(0, 'shutdown')))\n"
        "        self._retire()\n        if self.target and",
    ),
    profiles(
        "one-root-is-enough",
        "save-validates",
        "profiles",
        "strip() and self.server",
        "strip() or self.server",
    ),
    profiles(
        *("save-overwrites-a-namesake", "save-validates", "profiles"),
        *("if profile.name != replaces and profile.name in self.saved:", "if False:"),
    ),
    profiles(
        *("save-checks-the-token", "save-reads-nothing", "profiles"),
        "check_token_path(self.token_file, THIS_PLATFORM)",
        '__import__("wiregate_ref.token_file").token_file.read_token(self.token_file)',
    ),
    profiles(
        *("fingerprint-omits-the-roots", "fingerprint", "profiles", "astuple(self)).enc"),
        "[self.name, self.url, self.token_file, self.enabled]).enc",
    ),
    profiles(
        *("fingerprint-joins-the-fields", "fingerprint", "profiles", "json.dumps(astuple(self))"),
        '"".join(map(str, astuple(self)))',
    ),
    profiles(
        *("delete-disconnects", "live-untouched", "workbench", "self.profiles = Profiles()"),
        "self.profiles = Profiles()\n"
        "        self.profiles.on_delete = (\n"
        "            lambda name: name == client.status.name and client.disconnect()\n"
        "        )",
        (
            "profiles",
            "self.saved.pop(name, None)",
            "self.saved.pop(name, None)\n        self.on_delete(name)",
        ),
    ),
    profiles("connect-needs-no-roots", "roots-required", "client", "not target.has_roots", "False"),
    profiles(
        *("root-is-a-text-prefix", "attachment-inside-root", "profiles"),
        "        if not path.is_relative_to(root):",
        "        if str(path).startswith(str(root)):\n"
        "            return self.server_root + str(path)[len(str(root)) :]\n"
        "        if not path.is_relative_to(root):",
    ),
    profiles(
        *("disabled-profile-is-usable", "apply-saved", "profiles"),
        *("if profile and profile.enabled", "if profile"),
    ),
    profiles(
        *("pid-of-the-worker", "status", "transports", "pid: int | None = None"),
        'pid: int | None = __import__("os").getpid()',
    ),
    profiles(
        "accepts-a-newer-contract", "contract", "workbench", "version == CON", "version >= CON"
    ),
    profiles(
        *(
            "reconnect-keeps-a-ready-socket",
            "reconnect",
            "workbench",
            "await self.connect(applied)",
        ),
        'if self._client.status.state != "ready":\n            await self.connect(applied)',
    ),
    profiles(
        *("compares-only-the-url", "fresh-profile", "workbench"),
        *("saved.fingerprint != applied.fingerprint", "saved.url != applied.url"),
    ),
    profiles(
        *("ignores-unsaved-edits", "fresh-profile", "workbench"),
        *(" or saved.name in self.profiles.unsaved", ""),
        case="*/unsaved",
    ),
    profiles(
        "only-older-is-stale", "fresh-generation", "workbench", STALE, STALE.replace("!=", "<")
    ),
    profiles(
        *("restart-reconnects", "kind", "workbench", NOT_LOCAL),
        "            pass",
    ),
    profiles(
        *("stops-before-it-checks", "rejected-first", "workbench", CHANGED),
        f"{CHANGED}\n            self._client.disconnect()",
    ),
    profiles(
        *("rejection-names-the-endpoint", "rejection-shape", "workbench"),
        'raise Rejection("ProfileChanged")',
        'rejection = Rejection("ProfileChanged")\n'
        '            error = rejection.as_error() | {"message": f"{saved.url} has changed"}\n'
        "            rejection.as_error = lambda: error\n"
        "            raise rejection",
    ),
    health(
        *("probes-below-the-path", "routes", "health", '"GET", path,'),
        '"GET", endpoint.path.rstrip("/") + path,',
    ),
    health(
        *("probes-skip-the-proxy", "same-route", "health", "await network.route(endpoint)"),
        "await Network({}, None, network._resolve).route(endpoint)",
        case="*/behind-a-proxy/*",
    ),
    health(
        *("probes-in-turn", "parallel", "health", GATHER),
        "[await _probe(services, endpoint, path) for path in ROUTES]",
    ),
    health("health-budget-is-3", "budget", "health", "BUDGET_MS = 5_", "BUDGET_MS = 3_"),
    health(
        *("probes-carry-an-origin", "anonymous", "health", HOST),
        HOST + ' | {"Origin": "http://localhost"}',
    ),
    health(
        *("check-reads-the-token", "anonymous", "workbench", "        self._checking = asked\n"),
        "        self._checking = asked\n"
        "        if __import__('os').path.exists(profile.token_file):\n"
        "            await self._services.read_token(profile.token_file)\n",
    ),
    health(
        *("probes-follow-redirects", "no-redirect", "health", "        state = _state(status)"),
        "        if 300 <= status < 400:\n"
        '            status = await _get(services.network, endpoint, "/moved")\n'
        "        state = _state(status)",
    ),
    health(
        *("reads-the-body", "body-ignored", "health", STATUS),
        STATUS.replace("return", "status =") + "\n"
        "        while not isinstance(event := http.next_event(), h11.EndOfMessage):\n"
        "            if event is h11.NEED_DATA:\n"
        "                http.receive_data(await reader.read(4096))\n"
        "        return status",
        case="*/chunked",
    ),
    health(
        *("client-error-is-healthy", "result", "health", '"healthy" if status < 300'),
        '"healthy" if status < 300 or 400 <= status < 500',
    ),
    health(
        *("path-counts-as-covered", "coverage", "health", 'if endpoint.path == "/"'),
        'if healthz.state == "healthy"',
    ),
    health(
        *("shows-another-profiles-rpc", "independent", "workbench", "if status.name == name"),
        "if status.name",
    ),
    health(
        *("bad-health-disconnects", "independent", "workbench", "        return health"),
        '        if health.readyz.state != "healthy":\n            self._client.disconnect()\n'
        "        return health",
        case="*/unhealthy-*",
    ),
    health(
        *("checks-an-edited-profile", "needs-profile", "workbench"),
        *("if name in self.profiles.unsaved:", "if False:"),
    ),
    health(
        "checks-overlap", "one-at-a-time", "workbench", "if self._checking == asked:", "if False:"
    ),
    health(
        *("result-outlives-the-generation", "stale-dropped", "workbench", QUESTION),
        QUESTION.replace(", self._client.status", ""),
    ),
    health(
        *("compares-only-the-selected-name", "stale-dropped", "workbench", QUESTION),
        QUESTION.replace("_selections", "_selected"),
    ),
]
