"""Ways in which a scripted peer answers, or fails to. Each is a handler for `Peer.route`."""

import ssl
from itertools import cycle
from typing import Any

from wiregate.engine.errors import Violation
from wiregate.live.exchange import Exchange
from wiregate.live.faults import Fault
from wiregate.live.peer import Handler
from wiregate.live.scene import Scene

REDIRECTS = (307, 302, 308, 301, 303)


def answering(status: int, body: Any = b"", **headers: str) -> Handler:
    """In a header's name, `_` stands for `-`."""
    fields = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda request: request.respond(status, body, fields)


def failing(fault: Fault) -> Handler:
    return lambda request: request.fail(fault)


def not_http(request: Exchange) -> None:
    request.wire.write(b"SSH-2.0-200 OK\x00\r\n\r\n")
    request.wire.drop()


def forbidden(otherwise: str, rule: str | None = None) -> Handler:
    """No request may come here. One that does ends the case."""

    def reached(request: Exchange) -> None:
        raise Violation(f"{otherwise}, for {request.path}", rule, evidence=[request.entry])

    return reached


async def redirecting(
    scene: Scene, rule: str, *statuses: int, tls: ssl.SSLContext | None = None
) -> Handler:
    """To another origin, with these statuses in turn, or with all. To go there breaks `rule`."""
    elsewhere = await scene.peer("elsewhere", tls)
    elsewhere.route("*", "*", forbidden("it followed a redirect to another origin", rule))
    turns, with_scheme = cycle(statuses or REDIRECTS), cycle((True, True, False))

    def redirect(request: Exchange) -> None:
        url = elsewhere.url("ws" if "upgrade" in request.headers else "http") + request.path
        location = url if next(with_scheme) else url.partition(":")[2]  # That looks relative.
        request.respond(next(turns), headers={"location": location})

    return redirect


OUTAGES = {
    fault.value: failing(fault)
    for fault in (Fault.SERVER_ERROR, Fault.OVERLOAD, Fault.DROP, Fault.RESET)
}
