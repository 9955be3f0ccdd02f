"""The stages of a start-up, and what a failed one must leave behind."""

from typing import Any

from wiregate.areas.remote.client.hooked_scene import Hooked
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.scene import DOWN, ClientScene

BUDGET_MS = 45_000
CAPS_MS = {"token": 5_000, "handshake": 15_000, "initialize": 15_000, "account": 15_000}
STAGES = ("lookup", *CAPS_MS)
EACH_STAGE = {stage: stage for stage in STAGES}
CLEANUP = "remote-startup.cleanup"


async def stall_at(scene: Hooked, stage: str) -> tuple[Op, Any]:
    return await scene.connect_held(stage, scene.server.url("localhost"))


async def cleaned_up(scene: ClientScene, held: Any = None) -> None:
    """The socket is closed, a late answer revives nothing, and a new attempt works."""
    server = scene.server
    await scene.expect_state(*DOWN, rule=CLEANUP)
    waiting = [each.wire for each in server.handshakes if not each.answered.is_set()]
    await scene.expect(
        lambda: not server.open_links and all(wire.closed for wire in waiting),
        "the client to close its socket",
        CLEANUP,
    )
    before = scene.handshakes()
    if held:
        scene.proceed(held)
    await scene.pass_time(60_000, 1)
    scene.check(scene.state in DOWN, f"the failed attempt went on to {scene.state}", CLEANUP)
    await scene.connected(scene.start_connect(), CLEANUP)
    await scene.round_trip(CLEANUP)
    scene.equal(scene.handshakes() - before, 1, "number of handshakes since it failed", CLEANUP)
