"""Generated schedules of health checks, beside changes of the settings and the connection."""

from collections import Counter
from functools import partial

from wiregate.areas.remote import EDITOR
from wiregate.areas.remote.client import health, health_state
from wiregate.areas.remote.client.health_scene import (
    BUDGET,
    BUDGET_MS,
    ROUTES,
    SAME_ROUTE,
    HealthScene,
    select_and_return,
)
from wiregate.areas.remote.client.pasts import varied
from wiregate.areas.remote.client.scripted import Sent
from wiregate.engine.link import JsonObject
from wiregate.live.observing import Actions, Observer, observed


def _words(result: JsonObject) -> set[str]:
    states = {result[route.strip("/")]["state"] for route in ROUTES}
    words = {"unhealthy" if state == "redirected" else state for state in states}
    words |= {"rpc-ready"} if result.get("rpc") == "ready" else set()
    return words | ({"route covered"} if result["route_coverage"] != "unverified" else set())


@observed("remote-health", "checks-and-changes", examples=5, part=EDITOR)
class HealthObserver(Observer[HealthScene]):
    """Checks that answer, stall or overlap, while the profile and the connection change."""

    async def setup(self) -> None:
        await self.scene.save("second")
        await self.change_url()

    def actions(self) -> Actions:
        scene = self.scene
        return {
            "answer-200": partial(self._answer, 200, 200),
            "answer-200-and-503": partial(self._answer, 200, 503),
            "answer-404": partial(self._answer, 404, 404),
            "answer-302": partial(self._answer, 302, 302),
            "wait-almost": partial(self._wait, BUDGET_MS - 1),
            "wait-out": partial(self._wait, BUDGET_MS),
            "select-another": partial(select_and_return, scene),
            "edit": scene.edit,
            "disable": lambda: scene.change(enabled=False),
            "disconnect": scene.disconnect,
        }

    def tally(self) -> Counter[str]:
        scene = self.scene
        tally = Counter(f"{probe.method} {probe.target}" for probe in scene.requests)
        for reply in (op.reply for op in scene.ops if op.method == "diagnose" and op.reply):
            tally.update(_words(reply.ok) if reply.ok else ["refused"])
        return tally + Counter({"token-read": scene.token_reads()})

    async def act(self, event: str) -> None:
        self._links = None if event in ("apply", "disconnect") else self.scene.server.open_links
        await super().act(event)

    async def look(self) -> list[str]:
        return [] if self._links in (None, self.scene.server.open_links) else ["connection changed"]

    async def change_url(self) -> None:
        await self.scene.change(url=self.scene.server.url(path=f"/app{len(self.scene.ops)}"))

    async def diagnose(self) -> None:
        # A new connection has no barrier, so wait for this check's own refusal or probes.
        scene, before = self.scene, len(self.scene.requests)
        check = scene.diagnose()
        await scene.until(lambda: check.reply or scene.requests[before + 1 :], "two probes")

    async def apply(self) -> None:
        await self.scene.apply()
        self.scene.server.on_request = Sent.answer  # The watchdog's probes.

    async def _wait(self, after_ms: int) -> None:
        running = next(op for op in reversed(self.scene.ops) if not op.reply)
        await self.scene.clock.advance_to(running.since_ms + after_ms)

    def _answer(self, healthz: int, readyz: int) -> None:
        headers = {"location": "/moved", "set-cookie": "session=1; Path=/"}
        for probe in self.scene.server.peer.unrouted.drain():
            body = self.scene.canary("a health body").encode()
            probe.respond(healthz if probe.path == "/healthz" else readyz, body, headers)

    def answer_endlessly(self) -> None:
        for probe in self.scene.server.peer.unrouted.drain():
            probe.start_stream()


async def _timed_out(scene: HealthScene) -> None:
    op, _ = await scene.running()
    await scene.pass_time(BUDGET_MS)
    await scene.ends(op, "ok", rule=BUDGET)


PASTS = {"timed-out": _timed_out, "unhealthy": lambda scene: scene.checked(503, 302)}
USED = varied(health, health_state, examples=3, pasts=PASTS, but=SAME_ROUTE)
