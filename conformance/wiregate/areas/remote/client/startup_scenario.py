"""Generated schedules of a start-up: stalls, faults and cancellation at each stage."""

from collections import Counter
from functools import partial
from typing import Any

from wiregate.areas.remote.client import failures, startup
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.pasts import varied
from wiregate.areas.remote.client.redaction import refuse_with_echo
from wiregate.areas.remote.client.route_scene import RouteScene
from wiregate.areas.remote.client.scripted import SIGNED_OUT
from wiregate.areas.remote.client.stages import STAGES
from wiregate.live.exchange import Exchange
from wiregate.live.instance import Event
from wiregate.live.observing import Actions, Observer, observed

TICK_MS = 5_000


def _stage_of(held: Any) -> str:
    if isinstance(held, Event):
        return held.name
    return "handshake" if isinstance(held, Exchange) else str(held.method)


@observed("remote-startup", "stages", examples=5)
class StartupObserver(Observer[RouteScene]):
    """Each stage succeeds, stalls, fails with an echo of the token or is cancelled."""

    async def setup(self) -> None:
        self.scene.require_stages(*STAGES)
        self.scene.hold.update(STAGES)

    def actions(self) -> Actions:
        scene = self.scene
        return {
            "proceed": lambda: scene.proceed(self._take()),
            "tick": partial(scene.clock.advance, TICK_MS),
            "cancel": lambda: scene.cancel(self.op),
            "lookup-fails": lambda: scene.resume(self._take(), fail=True),
            **{f"answer-{status}": partial(self._refuse, status) for status in (401, 403, 503)},
            "answer-error": lambda: self._take().fail(message=f"{'x' * 150} {scene.token}"),
            "answer-signed-out": lambda: self._take().respond({"result": SIGNED_OUT}),
            "close": lambda: scene.server.link.end("close", f"bye {scene.token}"),
            "disconnect": scene.disconnect,
        }

    def tally(self) -> Counter[str]:
        scene = self.scene
        tally = Counter(map(_stage_of, scene.held.all))
        tally.update(f"fails-{op.outcome}" for op in scene.ops if op.outcome not in (None, "ok"))
        ready = {each["generation"]: each for each in scene.published if each["state"] == "ready"}
        tally.update(str(status.get("account")) for status in ready.values())
        waiting = (held for held in scene.held.untaken if isinstance(held, Exchange))
        tally["hang-up"] = sum(handshake.wire.closed for handshake in waiting)
        tally["hang-up"] += sum(link.hung_up for link in scene.server.links)
        return tally

    def _take(self) -> Any:
        return self.scene.held.untaken.pop()

    def connect(self) -> None:
        self.op: Op = self.scene.start_connect(self.scene.server.url("localhost"))

    def _refuse(self, status: int) -> None:
        refuse_with_echo(self.scene, status, 0, self._take())

    def proceed_abandoned(self) -> None:
        current = 0 if self.op.reply else 1
        stale = self.scene.held.untaken[-1 - current]
        if not isinstance(stale, Exchange):
            self.scene.held.untaken.remove(stale)
        self.scene.proceed(stale)


USED = varied(startup, failures, examples=3)
