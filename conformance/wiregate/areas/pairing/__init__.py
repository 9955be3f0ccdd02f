from wiregate.engine.area import Area, Suite


def _modules(*names: str) -> tuple[str, ...]:
    return tuple(f"{__name__}.{name}" for name in names)


SUITES = (
    Suite(
        "pairing-policy",
        "Only the user's setting names the relay, over https; a connect link carries nothing.",
        _modules("policies"),
        needs=("pairing.origin", "pairing.link"),
        profiles=("pairing-client",),
    ),
    Suite(
        "pairing-flow",
        "A client proves its claim, polls at the relay's pace, and guards its bearer.",
        _modules(
            *("client.pairing_cases", "client.bearer_cases", "client.transport_cases"),
            *("client.held_cases", "client.pasts", "client.scenario"),
        ),
        needs=("pairing-client.connect",),
        profiles=("pairing-client",),
    ),
    Suite(
        "pairing-control",
        "Through the relay, only the owner's own choices reach an agent host, and nothing leaks.",
        _modules(
            *("control.cases", "control.owner_cases", "control.receipt_cases"),
            *("control.content_cases", "control.decision_cases"),
            *("control.listing_cases", "control.pasts", "control.scenario"),
        ),
        needs=("pairing-client.discover",),
        profiles=("pairing-client",),
        part="agent-hosts",
    ),
    Suite(
        "pairing-room",
        "In the legacy room, cancels are heeded, final closes are final, and frames are bounded.",
        _modules("room.cases", "room.scenario"),
        needs=("pairing-client.join",),
        profiles=("pairing-client",),
        optional="a client need not speak the legacy room protocol",
    ),
    Suite(
        "relay-pairing",
        "One bearer for one pairing, and only with the owner's approval and the right verifier.",
        _modules(
            *("relay.approval_cases", "relay.guess_cases", "relay.claim_cases"),
            *("relay.page_cases", "relay.race_cases", "relay.pairing_scenario"),
        ),
        needs=("relay.open",),
        profiles=("relay",),
        server=True,
    ),
    Suite(
        "relay-access",
        "Only a live bearer gets in, and one owner's traffic never reaches another.",
        _modules("relay.bearer_cases", "relay.traffic_cases", "relay.bearer_scenario"),
        needs=("relay.open",),
        profiles=("relay",),
        server=True,
    ),
)

AREA = Area(
    SUITES,
    bindings={"pairing": "wiregate_ref.pairing.binding:Binding"},
    parts={
        "agent-hosts": "a pairing client's control of local agent hosts",
        "typed-codes": "a relay's finding a pairing by its user code alone",
    },
    monitors={
        "pairing-client": f"{__name__}.monitors:of_a_client",
        "relay": f"{__name__}.monitors:of_a_relay",
    },
    wiring={"pairing": f"{__name__}.wiring"},
    adapters={
        "pairing": f"{__name__}.adapter",
        "pairing-client": f"{__name__}.client.adapter",
        "relay": f"{__name__}.relay.adapter",
    },
    servers={"relay": f"{__name__}.serve"},
)
