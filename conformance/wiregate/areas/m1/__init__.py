from wiregate.engine.area import Area, Suite


def _client(name: str, about: str, *modules: str, op: str = "m1-client.connect") -> Suite:
    paths = tuple(f"{__name__}.client.{module}" for module in modules)
    return Suite(name, about, paths, needs=(op,), profiles=("m1-client",))


def _server(name: str, about: str, *modules: str) -> Suite:
    paths = tuple(f"{__name__}.server.{module}" for module in modules)
    return Suite(name, about, paths, ("m1-server.open",), ("m1-server",), server=True)


SUITES = (
    _client(
        "m1-event-stream",
        "Server-sent events are parsed alike, wherever they are cut.",
        "parsing",
        op="event-stream.parse",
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
        "gate_scenario",
    ),
    _client("m1-stream", "The stream survives any framing, and resumes.", "stream"),
    _client(
        "m1-callbacks",
        "Outcomes arrive, without secrets.",
        "callbacks",
        "buffer",
        "delivery_scenario",
    ),
    _server("m1-anonymous", "Without a token, nothing is given away.", "anonymous"),
    _server(
        "m1-exchange",
        "Only the realm's tokens are exchanged, and only ours open routes.",
        "exchange",
    ),
    _server("m1-lifetimes", "Tokens and keys end on time.", "lifetimes", "exchange_scenario"),
    _server(
        "m1-actions",
        "Actions are signed, delivered and recorded, for one tenant.",
        "actions",
        "session_scenario",
    ),
)

AREA = Area(
    SUITES,
    bindings={"m1": "wiregate_ref.m1.binding:Binding"},
    adapters={"m1": f"{__name__}.client.adapter", "m1-server": f"{__name__}.server.adapter"},
    servers={"m1": f"{__name__}.serve.command"},
)
