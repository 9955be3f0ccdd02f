"""The stage for health checks."""

from wiregate.areas.remote import EDITOR, needs
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.profile_scene import PROFILE, ProfileScene
from wiregate.engine.link import JsonObject
from wiregate.live.clock import QUIET_MS
from wiregate.live.exchange import Exchange

BUDGET_MS = 5_000
ROUTES = ("/healthz", "/readyz")


class HealthScene(ProfileScene):
    needs = ProfileScene.needs + needs("diagnose")

    def diagnose(self, name: str = PROFILE) -> Op:
        given = {} if self.has(EDITOR) else {"url": self.profiles[name]["url"]}
        return self.start("diagnose", name=name, **given)

    @property
    def requests(self) -> list[Exchange]:
        return self.server.peer.unrouted.all

    async def probes(self, op: Op) -> list[Exchange]:
        """The two requests, healthz first."""
        waiting = self.server.peer.unrouted
        await self.until(lambda: waiting.untaken or op.reply, "a probe")
        if not (waiting.untaken or self.hooks) and self.server.url().startswith("wss"):
            await self.connect()  # It may just not trust the runner's CA.
        self.check(waiting.untaken, f"the check ended ({op.outcome}) with no probe")
        both = "a second probe while the first is unanswered"
        await self.until(lambda: waiting.untaken[1:], both, rule="remote-health.parallel")
        probes = sorted(waiting.drain(), key=lambda probe: probe.target)
        asked = [f"{probe.method} {probe.target}" for probe in probes]
        self.equal(asked, [f"GET {route}" for route in ROUTES], "probes", "remote-health.routes")
        return probes

    async def checked(self, *statuses: int, name: str = PROFILE) -> JsonObject:
        """A whole check, answered with these statuses, or with 200."""
        op = self.diagnose(name)
        for probe, status in zip(await self.probes(op), statuses or (200, 200), strict=True):
            headers = {"x-trace": self.canary("a raw response header")}
            probe.respond(status, self.canary("a health body").encode(), headers)
        return await self.ends(op, "ok")

    async def answer_one(self, op: Op, probe: Exchange) -> None:
        """No barrier can follow a response, so it gets the quiet time before the clock moves."""
        probe.respond(headers={"connection": "close"})
        await self.journal.wait(lambda: op.reply, QUIET_MS / 1000)

    def expect_states(self, result: JsonObject, *states: str, rule: str | None = None) -> None:
        self.equal((result["healthz"]["state"], result["readyz"]["state"]), states, "states", rule)


async def select_and_return(scene: ProfileScene) -> None:
    for name in ("second", PROFILE):
        await scene.client.call("select", name=name)
