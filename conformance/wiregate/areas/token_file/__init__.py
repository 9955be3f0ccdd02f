from wiregate.engine.area import Area, Suite

SUITES = (
    Suite(
        "token-file",
        "A token file holds one bearer token, and anything else is refused.",
        modules=(f"{__name__}.contents",),
        needs=("token.parse",),
        profiles=("remote-client",),
    ),
    Suite(
        "token-path",
        "A token file's path is absolute and local, on Windows and POSIX.",
        modules=(f"{__name__}.paths",),
        needs=("token.check-path",),
        profiles=("remote-client",),
    ),
)

AREA = Area(
    SUITES,
    bindings={"token-path": f"{__name__}.binding:PathBinding"},
    adapters={"token-file": f"{__name__}.adapter"},
)
