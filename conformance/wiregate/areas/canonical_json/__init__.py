from wiregate.engine.area import Area, Suite

SUITES = (
    Suite(
        "canonical-json",
        "The same value gives the same bytes, and ambiguous JSON is refused.",
        modules=(f"{__name__}.cases",),
        needs=("canonicalize",),
        profiles=("m1-client", "m1-server"),
    ),
)

AREA = Area(SUITES, adapters={"canonical-json": f"{__name__}.adapter"})
