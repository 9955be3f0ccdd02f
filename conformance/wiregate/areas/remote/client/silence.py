"""What a server may send a ready client, and what the client does when it sends nothing."""

from collections.abc import Callable

from wsproto import events

from wiregate.areas.remote.client.scene import RemoteClientScene
from wiregate.areas.remote.client.scripted import OVERLOAD, SIGNED_OUT, ClientLink, Sent
from wiregate.live.scene import blaming

IDLE_PROBE, IS_ACTIVITY = "remote-watchdog.idle-probe", "remote-watchdog.activity"
IDLE_MS, PROBE_MS, LATE_MS = 30_000, 10_000, 1_000


def _frame(link: ClientLink, frame: events.Ping | events.Pong) -> None:
    link.socket.wire.sent(f"({type(frame).__name__.lower()})")
    link.socket.send_frame(frame)


ACTIVITY: dict[str, Callable[[ClientLink], None]] = {
    "notification": ClientLink.notify,
    "server-request": ClientLink.request,
    "stray-reply": ClientLink.stray_reply,
}
RARE_ACTIVITY: dict[str, Callable[[ClientLink], None]] = {
    "in-fragments": lambda link: link.socket.send_text('{"method":"a","params":{}}', 3),
    "stray-string-id": lambda link: link.socket.send({"id": "stray", "result": {}}),
    "bare-notification": lambda link: link.socket.send({"method": "future/event"}),
    "request-with-id-0": lambda link: link.request(0),
    "bare-request": lambda link: link.socket.send({"id": "s", "method": "future/request"}),
    "stray-null-result": lambda link: link.socket.send({"id": 987_654_321, "result": None}),
    "stray-error": lambda link: link.socket.send({"id": 987_654_321, "error": OVERLOAD}),
}
NOISE: dict[str, Callable[[ClientLink], object]] = {
    "ping": lambda link: _frame(link, events.Ping(b"alive")),
    "pong": lambda link: _frame(link, events.Pong(b"alive")),
    "not-json": lambda link: link.socket.send_text('{"method":'),
    "not-json-rpc": lambda link: link.socket.send_text('{"alive":true}'),
    "half-a-message": lambda link: link.socket.send_frame(events.TextMessage("{", True, False)),
    "not-an-object": lambda link: [*map(link.socket.send_text, ("null", "[]", '{"method":7}'))],
}
ANSWERS: dict[str, Callable[[Sent], None]] = {
    "signed-in": Sent.answer,
    "signed-out": lambda probe: probe.respond({"result": SIGNED_OUT}),
    "error": Sent.fail,
    "overloaded": Sent.overload,
}


async def probed(scene: RemoteClientScene, number: int = 1, late_ms: int = 0) -> Sent:
    """The first or the second probe of this silence comes on time, on an open socket."""
    server, before = scene.server, len(scene.server.probes)

    def acted() -> object:
        return server.probes[before:] or server.link.socket.closed

    since_ms, after_ms = server.link.last_spoke_ms, IDLE_MS + (number - 1) * PROBE_MS
    await scene.due(acted, "a probe or a close", since_ms, after_ms, number * LATE_MS + late_ms)
    scene.check(server.probes[before:], "the socket was closed where a probe was due")
    await scene.settle()
    scene.equal(len(server.probes) - before, 1, "number of probes")
    params = server.probes[-1].params
    flag = params.get("refreshToken") if isinstance(params, dict) else None
    scene.equal(flag, False, "refreshToken in the probe", IDLE_PROBE)
    return server.probes[-1]


async def probes_come(scene: RemoteClientScene, probes: int = 2) -> list[Sent]:
    return [await probed(scene, number + 1) for number in range(probes)]


async def given_up(scene: RemoteClientScene) -> None:
    link, probes = scene.server.link, len(scene.server.probes)

    def acted() -> object:
        return link.socket.closed or scene.server.probes[probes:]

    await scene.due(acted, "the close", link.last_spoke_ms, IDLE_MS + 2 * PROBE_MS, 3 * LATE_MS)
    scene.check(link.socket.closed, "a third probe came where the close was due")


async def still_watches(scene: RemoteClientScene) -> None:
    """In real time, this is left out."""
    if scene.clock.virtual:
        with blaming(IDLE_PROBE):
            await probed(scene)
