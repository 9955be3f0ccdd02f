"""The suites of the profile `m1-server`."""

from wiregate.engine.area import Suite


def _suite(name: str, about: str, *modules: str) -> Suite:
    paths = tuple(f"{__name__}.{module}" for module in modules)
    return Suite(name, about, paths, ("m1-server.open",), ("m1-server",), server=True)


SUITES = (
    _suite("m1-anonymous", "Without a token, nothing is given away.", "anonymous"),
    _suite(
        "m1-exchange",
        "Only the realm's tokens are exchanged, and only ours open routes.",
        *("exchange", "realm", "tokens"),
    ),
    _suite(
        "m1-lifetimes",
        "Tokens and keys end on time.",
        *("lifetimes", "slow_realm", "exchange_scenario"),
    ),
    _suite(
        "m1-actions",
        "Actions are signed, delivered and recorded, for one tenant.",
        *("actions", "resuming", "callbacks", "scrubbing", "isolation"),
        *("pasts", "session_scenario"),
    ),
)
PARTS = {"live-rotation": "an M1 server's rotating its HMAC key without a restart"}
MONITORS = {"m1-server": f"{__name__}.monitors:of_a_capture"}
