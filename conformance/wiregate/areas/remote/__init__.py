from typing import TYPE_CHECKING

from wiregate.engine.area import Area, Suite

if TYPE_CHECKING:
    from wiregate.engine.bindings import Bindings
    from wiregate.engine.case import Case

ROLE, EDITOR = "remote-client", "editor"


def needs(*methods: str) -> tuple[str, ...]:
    return tuple(f"{ROLE}.{method}" for method in methods)


class ClientSuite(Suite):
    def cases(self, bindings: "Bindings") -> list["Case"]:
        from wiregate.areas.remote.client.newer import lenient_if_newer

        return [*map(lenient_if_newer, super().cases(bindings))]


def _client(name: str, about: str, telling_op: str, *modules: str) -> Suite:
    qualified = tuple(f"{__name__}.client.{module}" for module in modules)
    return ClientSuite(name, about, qualified, needs(telling_op), profiles=(ROLE,))


SUITES = (
    _client(
        "remote-route",
        "The token goes only where the URL says: DNS, proxies, certificates and redirects.",
        "setenv",
        *("route", "route_proxy", "route_matrix", "route_scenario"),
    ),
    _client(
        "remote-token",
        "The token file is read afresh and checked, and the token is sent in one header.",
        "connect",
        "token_use",
    ),
    _client(
        "remote-redaction",
        "A token that the server echoes reaches no log, status or setting.",
        "sinks",
        *("redaction", "leases"),
    ),
    _client(
        "remote-startup",
        "A start-up ends within 45 s, says why it failed, and leaves nothing behind.",
        "hooks",
        *("startup", "failures", "slow_handshakes", "generations", "disturbances"),
        "startup_scenario",
    ),
    _client(
        "remote-retry",
        "Only an overloaded read is sent again, at the right time and on its own connection.",
        "request",
        *("retry", "replies", "retry_timing", "retry_scenario"),
    ),
    _client(
        "remote-watchdog",
        "A silent server is probed twice and then given up, with no reconnect.",
        "request",
        *("watchdog", "watchdog_scenarios"),
    ),
    _client(
        "remote-health",
        "Health checks carry no credentials, end within 5 s and leave the connection alone.",
        "diagnose",
        *("health", "health_state", "health_scenario"),
    ),
    _client(
        "remote-profiles",
        "A reconnect with a stale profile or generation is rejected before it does anything.",
        "reconnect",
        *("profiles", "targets", "reconnects", "profiles_scenario"),
    ),
    Suite(
        "app-server",
        "The server demands its bearer, and serves health, initialize and the reads under load.",
        modules=tuple(
            f"{__name__}.server.{name}"
            for name in ("strangers", "handshakes", "calls", "framing", "pasts", "scenario")
        ),
        needs=("app-server.open",),
        profiles=("app-server",),
        server=True,
    ),
)

AREA = Area(
    SUITES,
    adapters={"remote": f"{__name__}.client.adapter", "app-server": f"{__name__}.server.adapter"},
    parts={EDITOR: "the remote client's saved profiles, and what it shows of a health check"},
    monitors={
        ROLE: f"{__name__}.monitors:of_client",
        "app-server": f"{__name__}.monitors:of_server",
    },
    commands=(f"{__name__}.tools.commands",),
    servers={"app-server": f"{__name__}.serve"},
)
