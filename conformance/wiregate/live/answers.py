"""Ways in which a scripted peer answers, or fails to. Each is a handler for `Peer.route`."""

from itertools import cycle
from typing import Any

from wiregate.engine.errors import Violation
from wiregate.live.exchange import Exchange
from wiregate.live.faults import Fault
from wiregate.live.peer import Handler

REDIRECTS = (307, 302, 308, 301, 303)


def answering(status: int, body: Any = b"", **headers: str) -> Handler:
    return lambda request: request.respond(status, body, headers)


def failing(fault: Fault) -> Handler:
    return lambda request: request.fail(fault)


def not_http(request: Exchange) -> None:
    request.wire.write(b"SSH-2.0-200 OK\x00\r\n\r\n")
    request.wire.drop()


def redirecting(origin: str, *statuses: int) -> Handler:
    """To the same path there, with each of these statuses in turn, or of all."""
    turns = cycle(statuses or REDIRECTS)
    spellings = cycle((origin, origin, origin.partition(":")[2]))  # The last looks relative.
    return lambda request: request.respond(
        next(turns), headers={"location": next(spellings) + request.path}
    )


def forbidden(otherwise: str, rule: str | None = None) -> Handler:
    """No request may come here. One that does ends the case."""

    def reached(request: Exchange) -> None:
        raise Violation(f"{otherwise}, for {request.path}", rule, evidence=[request.entry])

    return reached


OUTAGES = {
    fault.value: failing(fault)
    for fault in (Fault.SERVER_ERROR, Fault.OVERLOAD, Fault.DROP, Fault.RESET)
}
