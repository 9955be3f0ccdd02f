"""The stages of a start-up, and what a failed one must leave behind."""

from typing import Any

from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.route_scene import RouteScene
from wiregate.areas.remote.client.scene import CLEANUP, DOWN, RemoteClientScene
from wiregate.areas.remote.client.scripted import Sent
from wiregate.live.exchange import Exchange

BUDGET_MS, HANDSHAKE_MS = 45_000, 15_000
LINGER_MS = 6_000  # .NET's pool gives a connection that nobody awaits 5 s more.
CAPS_MS = {"token": 5_000, "handshake": HANDSHAKE_MS, "initialize": 15_000, "account": 15_000}
STAGES = ("lookup", *CAPS_MS)
STAGE_CAPS = "remote-startup.stage-caps"


async def stall_at(scene: RouteScene, stage: str, **spent_ms: int) -> tuple[Op, Any]:
    """An attempt that has spent these times in earlier stages, and what it now waits for."""
    scene.require_stages(*spent_ms, stage)
    first, *later = *spent_ms, stage
    scene.hold.update(later)
    host = "localhost" if "lookup" in scene.hooks else None
    op, held = await scene.connect_held(first, scene.server.url(host))
    for time_ms, following in zip(spent_ms.values(), later, strict=True):
        await scene.pass_time(time_ms)
        scene.proceed(held)
        held = await scene.reach(following, op)
    return op, held


def dawdle(held: Any) -> None:
    """Show life, and give no answer. A timer that counts from the last byte starts again."""
    if isinstance(held, Exchange):
        held.wire.sent("(the first bytes of a response)")
        held.wire.write(b"HTTP/1.1 ")
    elif isinstance(held, Sent):
        held.link.notify()


async def ends_at_cap(scene: RemoteClientScene, op: Op, stage: str, held: Any = None) -> None:
    """The stage has just been reached, so it began between the connect and now."""
    began_by_ms, cap_ms = scene.clock.now_ms() - op.since_ms, CAPS_MS.get(stage, HANDSHAKE_MS)
    await scene.pass_time(4_000)
    dawdle(held)
    what = f"the end of the {stage} stage"
    await scene.due(lambda: op.reply, what, op.since_ms, cap_ms, began_by_ms, STAGE_CAPS)


async def cleaned_up(scene: RemoteClientScene, held: Any = None) -> None:
    """The socket is closed, a late answer revives nothing, and a new attempt works."""
    server = scene.server
    await scene.expect_state(*DOWN, rule=CLEANUP)
    waiting = [each.wire for each in server.handshakes if not each.answered.is_set()]
    wires: list[Any] = [*waiting, *(link.socket for link in server.links)]
    await scene.until(lambda: all(w.closed for w in wires), "its socket to close", rule=CLEANUP)
    before = scene.handshakes()
    if held:
        scene.proceed(held)
    await scene.pass_time(60_000, 1)
    scene.check(scene.state in DOWN, f"the failed attempt went on to {scene.state}", CLEANUP)
    await scene.connected(scene.start_connect(), CLEANUP)
    await scene.round_trip(CLEANUP)
    scene.equal(scene.handshakes() - before, 1, "number of handshakes since it failed", CLEANUP)
