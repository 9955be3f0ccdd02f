from wiregate.engine.area import Area, Suite

SUITES = (
    Suite(
        "digest",
        "A verifier accepts exactly the actions that were signed with the key that they name.",
        modules=(f"{__name__}.cases",),
        needs=("digest.verify",),
        profiles=("m1-client",),
    ),
    Suite(
        "digest-sign",
        "A signer makes the agreed digest, and refuses what is ambiguous.",
        modules=(f"{__name__}.cases",),
        needs=("digest.sign",),
        profiles=("m1-server",),
    ),
    Suite(
        "digest-bindings",
        "A library that takes the binding as a parameter signs and verifies under each one.",
        modules=(f"{__name__}.cases",),
        needs=("digest.sign", "digest.verify"),
        optional="a product has one binding",
    ),
)

AREA = Area(
    SUITES,
    bindings={"digest": "wiregate_ref.digest:Binding"},
    adapters={"digest": f"{__name__}.adapter"},
    commands=(f"{__name__}.tools.commands",),
)
