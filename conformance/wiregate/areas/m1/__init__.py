from wiregate.areas.m1 import server
from wiregate.engine.area import Area, Suite


def _client(
    name: str, about: str, *modules: str, op: str = "m1-client.connect", part: str | None = None
) -> Suite:
    paths = tuple(f"{__name__}.client.{module}" for module in modules)
    return Suite(name, about, paths, needs=(op,), profiles=("m1-client",), part=part)


SUITES = (
    _client(
        "m1-event-stream",
        "Server-sent events are parsed alike, wherever they are cut.",
        "parsing",
        op="event-stream.parse",
        part="stream-parser",
    ),
    _client("m1-login", "Login is PKCE, over verified TLS.", "login", op="m1-client.login"),
    _client(
        "m1-tokens",
        "Tokens are renewed, confined and erased.",
        "tokens",
        "storage",
        "token_scenario",
        op="m1-client.chat",
    ),
    _client(
        "m1-keys", "Keys are cached, rotated and retired.", "keys", "key_failures", "key_scenario"
    ),
    _client(
        "m1-approval",
        "Only a signed, unexpired, approved action runs, once.",
        "approval",
        "ordering",
        "hard_values",
        "gate_scenario",
    ),
    _client("m1-stream", "The stream survives any framing, and resumes.", "stream"),
    _client(
        "m1-callbacks",
        "Outcomes arrive, without secrets.",
        "callbacks",
        "redaction",
        "buffer",
        "delivery_scenario",
    ),
    _client(
        "m1-resilience",
        "The rules hold on every route, at every moment, and after a past.",
        "routes",
        "interruptions",
        "pasts",
    ),
    *server.SUITES,
)
PARTS = {
    "persistent-buffer": "an M1 client's offline buffer in storage",
    "buffer-limit": "a known size of an M1 client's offline buffer",
    "run-button": "a way for an M1 client's user interface to run an action",
    "environments": "an M1 client's choice of environment, as its adapter can see it",
    "stream-parser": "an M1 client's event-stream parser on its own",
}

AREA = Area(
    SUITES,
    bindings={"m1": "wiregate_ref.m1.binding:Binding"},
    parts=PARTS | server.PARTS,
    monitors={"m1-client": f"{__name__}.client.monitors:for_capture", **server.MONITORS},
    wiring={"m1": f"{__name__}.wiring"},
    adapters={"m1": f"{__name__}.client.adapter", "m1-server": f"{__name__}.server.adapter"},
    servers={"m1": f"{__name__}.serve.command"},
)
