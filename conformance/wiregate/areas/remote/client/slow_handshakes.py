"""The handshake stage has four parts, TCP, the proxy, TLS and the upgrade, and one cap."""

import asyncio
from collections.abc import Callable
from functools import partial
from itertools import product

from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.route_proxy import PROXY_USED
from wiregate.areas.remote.client.route_scene import NAME, RouteScene
from wiregate.areas.remote.client.scene import CLEANUP
from wiregate.areas.remote.client.stages import HANDSHAKE_MS, LINGER_MS, STAGE_CAPS
from wiregate.live.cases import case
from wiregate.live.wire import Wire

SLOW_MS = 5_000
SLOW_THEN_STALLED = [*product(("dial", "proxy"), ("tls", "upgrade"))]


async def _stall(scene: RouteScene, slow: str, stalled: str, slow_ms: int) -> tuple[Op, int, Wire]:
    """One part takes this long, and a later one never ends.

    Returns the attempt, how far into it the stage had begun, and the client's socket.
    """
    host = await scene.host(NAME) if slow == "proxy" else None
    proxy = await scene.behind_proxy() if slow == "proxy" else None
    if stalled == "tls":
        scene.server = scene.serve(await scene.peer("server"))
        scene.server.peer.mute = True
    elif proxy:
        await scene.secure()
        await scene.connect_by(proxy, host)
        await scene.disconnect()
    url, peer = scene.server.url(host), scene.server.peer
    url, earlier = url.replace("ws:", "wss:") if stalled == "tls" else url, len(peer.connections)
    scene.hold.add("handshake")
    if proxy:
        proxy.paused, asked = asyncio.Event(), len(proxy.peer.requests)
        op = scene.start_connect(url)
        await scene.until(lambda: proxy.peer.requests[asked:], "a tunnel", rule=PROXY_USED)
        go_on: Callable[[], object] = proxy.paused.set
    elif slow == "dial":
        scene.require("dial")
        op, dial = await scene.connect_held("dial", url)
        go_on = partial(scene.proceed, dial)
    else:
        op, go_on = scene.start_connect(url), lambda: None
    began_by_ms = scene.clock.now_ms() - op.since_ms
    await scene.pass_time(slow_ms)
    go_on()
    await scene.until(lambda: peer.connections[earlier:], "a connection to the server")
    if stalled == "upgrade":
        await scene.reach("handshake", op)
    await scene.settle()
    scene.hold.clear()
    return op, began_by_ms, (proxy.peer if proxy else peer).connections[-1]


async def _lets_go(scene: RouteScene, wire: Wire) -> None:
    await scene.eventually(lambda: wire.closed, "its socket to close", LINGER_MS, CLEANUP)
    await scene.connected(scene.start_connect(scene.servers[0].url()), CLEANUP)


@case(STAGE_CAPS, CLEANUP, each={"-".join(parts): parts for parts in SLOW_THEN_STALLED})
async def handshake_has_one_cap(scene: RouteScene, parts: tuple[str, str]) -> None:
    """The first of these parts takes 5 s and the second stalls. At 15 s the socket is closed."""
    op, began_by_ms, wire = await _stall(scene, *parts, SLOW_MS)
    what = "the end of the handshake stage"
    await scene.due(lambda: op.reply, what, op.since_ms, HANDSHAKE_MS, began_by_ms)
    await scene.ends(op, "timeout")
    await _lets_go(scene, wire)


@case(STAGE_CAPS)
async def addresses_share_the_cap(scene: RouteScene) -> None:
    """The dial of one address fails after 5 s, and the next gets what is left of the 15 s."""
    scene.require("lookup", "dial")
    scene.answers["localhost"] = ["::1", "127.0.0.1"]
    op, dial = await scene.connect_held("dial", scene.server.url("localhost"))
    began_by_ms = scene.clock.now_ms() - op.since_ms
    scene.hold.update(("dial", "handshake"))
    await scene.pass_time(SLOW_MS)
    scene.proceed(dial)
    await scene.due(lambda: op.reply, "the timeout", op.since_ms, HANDSHAKE_MS, began_by_ms)
    await scene.ends(op, "timeout")


@case("remote-startup.cancel", CLEANUP, each=("direct", "proxy"))
async def cancelled_before_the_upgrade(scene: RouteScene, way: str) -> None:
    """An attempt that waits in TLS ends as cancelled, and its socket is closed."""
    op, _, wire = await _stall(scene, way, "tls", 1)
    await scene.cancel(op)
    await scene.ends(op, "cancelled")
    await _lets_go(scene, wire)
