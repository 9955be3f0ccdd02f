from wiregate.engine.area import Area, Suite

SUITES = (
    Suite(
        "retry",
        "Only eight read-only methods may be sent twice.",
        modules=(f"{__name__}.eligibility",),
        needs=("retry.eligible",),
        profiles=("remote-client",),
    ),
    Suite(
        "retry-backoff",
        "Only an overload reply is retried, three times at most, after bounded waits.",
        modules=(f"{__name__}.backoff",),
        needs=("retry.triggers", "retry.wait"),
        profiles=("remote-client",),
    ),
)

AREA = Area(
    SUITES,
    bindings={"retry": "wiregate_ref.retry:Binding"},
    adapters={"retry": f"{__name__}.adapter"},
)
