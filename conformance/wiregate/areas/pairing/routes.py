"""The spec's own routes. A binding maps them to a product's, below the scenes."""

from wiregate.live.exchange import Exchange

START, CLAIM = "/pair/start", "/pair/claim"
SESSION, CONTROL, ROOM = "/auth/session", "/ws/control", "/ws"

NAMES = {START: "start", CLAIM: "claim", SESSION: "session", CONTROL: "control", ROOM: "room"}


def route_of(request: Exchange) -> str:
    return NAMES[request.path]
