"""The stage for health checks."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from wiregate.areas.remote import EDITOR, needs
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.profile_scene import PROFILE, ProfileScene
from wiregate.engine.link import JsonObject
from wiregate.live.clock import QUIET_MS
from wiregate.live.exchange import Exchange

BUDGET_MS = 5_000
ROUTES = ("/healthz", "/readyz")
RESULT, SAME_ROUTE = "remote-health.result", "remote-health.same-route"
INDEPENDENT, BUDGET = "remote-health.independent", "remote-health.budget"


def _states(status: int) -> tuple[str, ...]:
    if status == 200:
        return ("healthy",)
    return ("redirected", "unhealthy") if status < 400 else ("unhealthy",)


class HealthScene(ProfileScene):
    needs = ProfileScene.needs + needs("diagnose")

    def diagnose(self, name: str = PROFILE) -> Op:
        given = {} if self.has(EDITOR) else {"url": self.profiles[name]["url"]}
        return self.start("diagnose", name=name, **given)

    async def running(self, name: str = PROFILE) -> tuple[Op, list[Exchange]]:
        """A check that waits for its two answers."""
        op = self.diagnose(name)
        return op, await self.probes(op)

    def answer(self, probes: Sequence[Exchange], status: int = 200) -> None:
        for probe in probes:
            probe.respond(status, headers={"set-cookie": "session=1; Path=/"})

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
        op, statuses = self.diagnose(name), statuses or (200, 200)
        self.server.peer.route("*", "/moved/*", Exchange.respond)
        for probe, status in zip(await self.probes(op), statuses, strict=True):
            authority = urlsplit(self.profiles[name]["url"]).netloc
            self.equal(probe.headers.get("host"), authority, "Host header", "remote-health.routes")
            raw = self.canary("a raw response header")
            headers = {"x-trace": raw, "location": f"/moved/{raw}", "server": raw}
            probe.respond(status, self.canary("a health body").encode(), headers)
        await op.call
        followed = self.server.peer.seen("/moved/*")
        self.check(not followed, "it followed a redirect", "remote-health.no-redirect")
        return await self.gives(op, *statuses, name=name)

    async def gives(self, op: Op, *outcomes: int | str, name: str = PROFILE) -> JsonObject:
        """Its whole result is right. Each route had this status, or else has this state."""
        result = await self.ends(op, "ok")
        for path, outcome in zip(ROUTES, outcomes, strict=True):
            route = result[path.strip("/")]
            status = outcome if isinstance(outcome, int) else None
            states = _states(status) if status else (outcome,)
            self.check(route["state"] in states, f"{path} is {route['state']} ({outcome})", RESULT)
            self.equal(route.get("status"), status, f"status of {path}", RESULT)
            longest_ms = self.clock.now_ms() - op.since_ms + self.clock.slack_ms + 1
            self.check(route["duration_ms"] <= longest_ms, f"{path} outlasted its check", RESULT)
            since_ms = op.since_ms - self.clock.slack_ms - 1
            self.check(route["observed_at_ms"] >= since_ms, f"{path} has an old time", RESULT)
        routed = urlsplit(self.profiles[name]["url"]).path not in ("", "/")
        wanted = ("authority-root", "unverified" if routed else "not-applicable")
        shown = result["scope"], result["route_coverage"]
        self.equal(shown, wanted, "scope and coverage", "remote-health.coverage")
        return result

    async def times_out(self, op: Op, *outcomes: int | str, name: str = PROFILE) -> None:
        """The result comes at 5 s. By default, neither route had answered."""
        await self.due(op.call.has_ended, "the result", op.since_ms, BUDGET_MS)
        await self.gives(op, *outcomes or ("timed-out", "timed-out"), name=name)

    async def answer_one(self, op: Op, probe: Exchange) -> None:
        """No barrier can follow a response, so a kit that cannot say idle gets the quiet time."""
        probe.respond(headers={"connection": "close"})
        await self.settle()
        if not self.clock.said_idle:
            await self.shortly(lambda: op.reply, QUIET_MS / 1000)


async def select_and_return(scene: ProfileScene) -> None:
    for name in ("second", PROFILE):
        await scene.client.call("select", name=name)
