from wiregate.engine.area import Area, Suite

SUITES = (
    Suite(
        "endpoint",
        "A token goes only to wss, or to ws on a host that is plainly loopback.",
        modules=(f"{__name__}.cases",),
        needs=("endpoint.check",),
        profiles=("remote-client",),
    ),
)

AREA = Area(SUITES, adapters={"endpoint": f"{__name__}.adapter"})
