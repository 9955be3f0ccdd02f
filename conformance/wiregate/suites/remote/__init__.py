from wiregate.engine.case import Suite

ROLE = "remote-client"


def needs(*methods: str) -> tuple[str, ...]:
    return tuple(f"{ROLE}.{method}" for method in methods)


def _client(name: str, about: str, telling_op: str, *modules: str) -> Suite:
    qualified = tuple(f"{__name__}.{module}" for module in modules)
    return Suite(name, about, qualified, needs(telling_op), profiles=(ROLE,))


SUITES = (
    _client(
        "remote-retry",
        "Only an overloaded read is sent again, at the right time and on its own connection.",
        "request",
        *("retry", "retry_scenario"),
    ),
    _client(
        "remote-watchdog",
        "A silent server is probed twice and then given up, with no reconnect.",
        "request",
        *("watchdog", "watchdog_scenarios"),
    ),
)
