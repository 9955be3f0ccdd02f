from wiregate.engine.case import Suite

SUITES = (
    Suite(
        "endpoint",
        "A token goes only to wss, or to ws on a host that is plainly loopback.",
        modules=(f"{__name__}.cases",),
        needs=("endpoint.check",),
        profiles=("remote-client",),
    ),
)
