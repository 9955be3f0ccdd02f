from wiregate.engine.area import Area, Suite


def _modules(package: str, *names: str) -> tuple[str, ...]:
    return tuple(f"{__name__}.{package}.{name}" for name in names)


SUITES = (
    Suite(
        "ahp-protocol",
        "What AHP requires of every client: negotiation, paging, actions and echoes.",
        modules=_modules("protocol", "negotiation", "actions", "scenarios"),
        needs=("ahp-client.open",),
        profiles=("ahp-client",),
    ),
    Suite(
        "ahp-registry",
        "VS Code's endpoint registry: which records count, and how their hosts are reached.",
        modules=_modules("registry", "reading", "connecting"),
        needs=("ahp.discover",),
        profiles=("ahp-client",),
    ),
    Suite(
        "ahp-mocha",
        "Mocha's own policy: guarded subscriptions, limits, privacy and turns sent once.",
        modules=_modules(
            "mocha",
            *("discovery", "catalogue", "authorization", "revocation", "limits", "dispatch"),
            *("sizes", "outages", "history", "near_limits", "in_flight"),
            *("catalogue_scenario", "lease_scenario", "turn_scenario"),
        ),
        needs=("ahp-client.policy",),
        profiles=("ahp-client",),
    ),
    Suite(
        "ahp-host",
        "What AHP requires of a host, checked by reading only.",
        modules=_modules("host", "reading", "messages", "connection_scenario"),
        needs=("ahp-host.open",),
        profiles=("ahp-host",),
        server=True,
    ),
    Suite(
        "ahp-host-token",
        "VS Code's way of guarding a host: the token in tkn.",
        modules=_modules("host", "token"),
        needs=("ahp-host.open",),
        profiles=("ahp-host",),
        server=True,
    ),
    Suite(
        "ahp-host-sessions",
        "Who gets a session's actions, while its clients come and go. It asks no real model.",
        modules=_modules("host", "crowd_cases", "lifetimes", "refusals", "scripted_turns"),
        needs=("ahp-host.open",),
        profiles=("ahp-host",),
        server=True,
        optional="it creates sessions on the host",
        only_spares_url=True,
    ),
    Suite(
        "ahp-host-turns",
        "A host's echoes, their order and their replay, in sessions made for the test.",
        modules=_modules("host", "turns", "session_scenario"),
        needs=("ahp-host.open",),
        profiles=("ahp-host",),
        server=True,
        optional="it creates sessions and starts turns on the host",
    ),
)

AREA = Area(
    SUITES,
    bindings={"ahp-host": f"{__name__}.host.binding:HostBinding"},
    parts={
        "paging": "following an AHP host's cursors through the pages of listSessions",
        "chats": "AHP's chats and their turns; for a client, all but the list of sessions",
        "history": "fetching a chat's older turns with AHP's fetchTurns",
    },
    monitors={
        "ahp-client": f"{__name__}.monitors:for_clients",
        "ahp-host": f"{__name__}.monitors:for_hosts",
    },
    adapters={"ahp": f"{__name__}.adapter", "ahp-host": f"{__name__}.host.adapter"},
    commands=(f"{__name__}.tools.commands",),
    servers={"ahp-host": f"{__name__}.serve"},
)
