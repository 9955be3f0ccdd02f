"""Mistakes in a second attempt, in another way in, or in what a connection leaves behind."""

from tests.mutants.areas.remote.subtle import (
    health,
    profiles,
    redaction,
    retry,
    route,
    startup,
    watchdog,
)

RETIRE = "        self._retire()\n        self.target"
INITIALIZE = "        await startup.initialize(channel)\n"
HEARD = "        self._probes, self.due_ms = 0, now_ms + IDLE_MS"

MUTANTS = [
    startup(
        *("initializes-only-once", "sequence", "client", INITIALIZE),
        f"        if self.status.generation < 2:\n    {INITIALIZE}",
        case="*/while-it-waits/retries/connect",
    ),
    startup(
        *(
            "budget-is-inherited",
            "stale-is-silent",
            "startup",
            "services.clock.monotonic_ms() + BUDGET_MS",
        ),
        "vars(services.network).setdefault('ends', services.clock.monotonic_ms() + BUDGET_MS)",
        case="*/earlier-attempt-*",
    ),
    startup(
        *("token-fault-spares-the-old-socket", "one-generation", "client", RETIRE),
        "        if isinstance(target, Profile):\n"
        "            await Startup(self._services)._read_token(target.token_file)\n" + RETIRE,
        case="*-orphan",
    ),
    startup(
        *("interrupts-as-it-leaves", "server-left-alone", "channel", "        self._closed.set()"),
        "        if self._calls.waiting and not self.closed:\n"
        "            socket = self.transport._socket\n"
        """            socket.protocol.send_text(b'{"id":0,"method":"turn/interrupt"}')\n"""
        "            socket.send_data()\n        self._closed.set()",
        case="*/leaving-sends-nothing/*",
    ),
    retry(
        *(
            "call-waits-for-the-start-up",
            "same-generation",
            "client",
            "        if not (self._live a",
        ),
        "        if self._live and self._live.attempt:\n"
        "            await asyncio.wait([self._live.attempt])\n        if not (self._live a",
        case="*/lost-call-*",
    ),
    watchdog(
        *("activity-is-throttled", "activity", "watchdog", HEARD),
        f"        if now_ms + IDLE_MS - self.due_ms >= 1000:\n    {HEARD}",
        case="*/activity-starts-*",
    ),
    route(
        *("localhost-takes-the-address-certificate", "authority-kept", "transports"),
        "://{endpoint.authority}{endpoint.path}",
        "://{endpoint.authority.replace('localhost', '127.0.0.1')}{endpoint.path}",
        case="*/certificate-for-the-address-only",
    ),
    route(
        *("private-address-is-direct", "proxy-used", "proxies", "        if endpoint.kind in"),
        "        if endpoint.host.startswith('10.') or endpoint.kind in",
        case="*/lookalike-*",
    ),
    redaction(
        *("logs-a-broken-handshake", "no-leak", "transports", "        failure = _classify(error)"),
        "        print(error, file=__import__('sys').stderr)\n        failure = _classify(error)",
        case="*-broken-handshake",
    ),
    redaction(
        *("masks-a-few-times", "counted", "redaction", "MASK, text)", "MASK, text, count=8)"),
        case="*/many-secrets",
    ),
    profiles(
        *("one-flag-for-all-edits", "fresh-profile", "profiles", "self.unsaved.discard(name)"),
        "self.unsaved.clear()",
        case="*/stale-profile/unsaved",
    ),
    profiles(
        *("pid-outlives-the-process", "status", "client", "state=state, failure=failure)"),
        "state=state, failure=failure, pid=self.status.pid)",
        case="*/local-server-ends",
    ),
    health(
        *("time-out-is-never-stale", "stale-dropped", "workbench", "(name) != asked:"),
        "(name) != asked and health.readyz.state != 'timed-out':",
        case="*-any-moment",
    ),
]
