"""Generated schedules of health checks, beside changes of the settings and the connection."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from wiregate.areas.remote import EDITOR
from wiregate.areas.remote.client import health, health_state
from wiregate.areas.remote.client.health_scene import (
    BUDGET_MS,
    ROUTES,
    HealthScene,
    select_and_return,
)
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.varied import cases_in, varied
from wiregate.engine.link import JsonObject
from wiregate.live.exchange import Exchange
from wiregate.live.observing import Observer
from wiregate.live.scenarios import Driver, scenario


def _words(result: JsonObject) -> set[str]:
    states = {result[route.strip("/")]["state"] for route in ROUTES}
    words = {"unhealthy" if state == "redirected" else state for state in states}
    words |= {"rpc-ready"} if result.get("rpc") == "ready" else set()
    return words | ({"route covered"} if result["route_coverage"] != "unverified" else set())


class HealthObserver(Observer[HealthScene]):
    def __init__(self, scene: HealthScene) -> None:
        self._checks: list[Op] = []
        self._saves = 0
        super().__init__(scene)

    def actions(self) -> dict[str, Callable[[], object]]:
        scene = self.scene
        return {
            "diagnose": self._diagnose,
            "answer-200": partial(self._answer, 200, 200),
            "answer-200-and-503": partial(self._answer, 200, 503),
            "answer-404": partial(self._answer, 404, 404),
            "answer-302": partial(self._answer, 302, 302),
            "answer-endlessly": self._answer_endlessly,
            "wait-almost": partial(self._wait, BUDGET_MS - 1),
            "wait-out": partial(self._wait, BUDGET_MS),
            "select-another": partial(select_and_return, scene),
            "change-url": self.change_url,
            "edit": scene.edit,
            "disable": lambda: scene.change(enabled=False),
            "apply": self._apply,
            "disconnect": scene.disconnect,
        }

    def tally(self) -> Counter[str]:
        scene = self.scene
        tally = Counter(f"{probe.method} {probe.target}" for probe in scene.requests)
        for reply in (check.reply for check in self._checks if check.reply):
            tally.update(_words(reply.ok) if reply.ok else ["refused"])
        return tally + Counter({"token-read": scene.token_reads()})

    async def act(self, event: str) -> None:
        self._links = None if event in ("apply", "disconnect") else self.scene.server.open_links
        await super().act(event)

    async def look(self) -> list[str]:
        return [] if self._links in (None, self.scene.server.open_links) else ["connection changed"]

    async def change_url(self) -> None:
        self._saves += 1
        await self.scene.change(url=self.scene.server.url(path=f"/app{self._saves}"))

    async def _diagnose(self) -> None:
        # A new connection has no barrier, so wait for this check's own refusal or probes.
        scene, before = self.scene, len(self.scene.requests)
        self._checks.append(check := scene.diagnose())
        await scene.until(lambda: check.reply or scene.requests[before + 1 :], "two probes")

    async def _apply(self) -> None:
        await self.scene.apply()
        self.scene.server.on_request = lambda sent: sent.answer()  # The watchdog's probes.

    async def _wait(self, after_ms: int) -> None:
        running = next(check for check in reversed(self._checks) if not check.reply)
        await self.scene.clock.advance_to(running.since_ms + after_ms)

    def _waiting(self) -> list[Exchange]:
        return self.scene.server.peer.unrouted.drain()

    def _answer(self, healthz: int, readyz: int) -> None:
        headers = {"location": "/moved", "set-cookie": "session=1; Path=/"}
        for probe in self._waiting():
            body = self.scene.canary("a health body").encode()
            probe.respond(healthz if probe.path == "/healthz" else readyz, body, headers)

    def _answer_endlessly(self) -> None:
        for probe in self._waiting():
            probe.start_stream()


@scenario("remote-health", examples=5, part=EDITOR)
async def checks_and_changes(scene: HealthScene) -> Driver:
    """Checks that answer, stall or overlap, while the profile and the connection change."""
    await scene.save("second")
    observer = HealthObserver(scene)
    await observer.change_url()
    return observer.step


async def _timed_out(scene: HealthScene) -> None:
    op = scene.diagnose()
    await scene.probes(op)
    await scene.pass_time(BUDGET_MS)
    await scene.ends(op, "ok", rule="remote-health.budget")


USED = varied(
    [
        each
        for each in cases_in(health, health_state)
        if "remote-health.same-route" not in each.rules
    ],
    examples=3,
    pasts={"timed-out": _timed_out, "unhealthy": lambda scene: scene.checked(503, 302)},
)
