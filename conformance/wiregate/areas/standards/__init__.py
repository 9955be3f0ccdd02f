from wiregate.engine.area import Area, Suite

SUITES = (
    Suite(
        "sse-client",
        "Server-sent events are read and resumed as the HTML standard says.",
        (f"{__name__}.sse_parsing", f"{__name__}.sse_connection"),
        needs=("sse-client.open",),
    ),
    Suite(
        "device-flow-client",
        "A device asks, shows its code, and polls at the server's pace, as RFC 8628 says.",
        (f"{__name__}.device_client",),
        needs=("device-flow-client.open",),
    ),
    Suite(
        "device-flow-server",
        "A token goes only to the device that the user approved in time, as RFC 8628 says.",
        (f"{__name__}.device_server",),
        needs=("device-flow-server.open",),
        server=True,
    ),
)

AREA = Area(
    SUITES,
    bindings={"device-flow": "wiregate_ref.standards.binding:Binding"},
    parts={
        "sse-connection": "making the request of an event stream, and reconnecting",
        "device-flow-pkce": "PKCE in the plain device flow",
    },
    adapters={suite.name: f"{__name__}.adapter" for suite in SUITES},
)
