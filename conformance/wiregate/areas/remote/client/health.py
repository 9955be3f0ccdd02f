"""What a health check asks, and what it reports."""

from itertools import cycle

from wiregate.areas.remote.client.health_scene import (
    BUDGET,
    INDEPENDENT,
    RESULT,
    ROUTES,
    SAME_ROUTE,
    HealthScene,
)
from wiregate.areas.remote.client.route_scene import ADDRESS, DIRECT, NAME
from wiregate.areas.remote.client.stages import dawdle
from wiregate.areas.remote.monitors import NO_RAW
from wiregate.live.answers import OUTAGES, not_http
from wiregate.live.cases import also, case
from wiregate.live.exchange import Exchange
from wiregate.live.scene import blaming

PATHS = {"path": ["/team/app", "/a", "/a/", "/healthz"], "slash": ["/", ""]}
STATUSES = {"not-ready": (200, 503), "not-healthy": (500, 200), "client-errors": (401, 404)}
STATUSES |= {"busy": (429, 400), "moved": (301, 300)}
REDIRECTS = {str(status): (status, status) for status in (302, 307, 308)}
# The host, and whether it has TLS.
PLACES = {"loopback": (None, True), "name": (NAME, True), "plain": ("localhost", False)}


@case("remote-health.routes", "remote-health.parallel", SAME_ROUTE, each=("ws", "wss"))
async def both_routes_at_once(scene: HealthScene, scheme: str) -> None:
    """Both are asked on the endpoint's authority before either answers, and are healthy."""
    server = await scene.secure() if scheme == "wss" else scene.server
    await scene.change(url=server.url(scene.localhost()))
    await scene.checked()
    if {"lookup", "dial"} <= scene.hooks:
        scene.answers["localhost"] = ["::1", "127.0.0.1"]
        with blaming(SAME_ROUTE):
            await scene.checked()


@case("remote-health.coverage", "remote-health.routes", each=PATHS)
async def routing_path(scene: HealthScene, paths: list[str]) -> None:
    """The root of the saved URL is probed, and the result says whether a route is unverified."""
    await scene.apply()
    for path, status in zip(paths, cycle((200, 503))):
        scene.server = scene.serve(await scene.peer("server"))
        await scene.change(url=scene.server.url(path=path))
        await scene.checked(status, status)


@also("redirect-is-not-health", "remote-health.no-redirect", each=REDIRECTS)
@case(RESULT, NO_RAW, each=STATUSES)
async def each_route_has_its_own_state(scene: HealthScene, statuses: tuple[int, int]) -> None:
    """Only 200 is healthy, no redirect is followed, and each route reports its own status."""
    for each in (statuses, statuses[::-1]):
        await scene.checked(*each)


@case(RESULT)
async def duration_and_time(scene: HealthScene) -> None:
    """Routes that answer after 1 s and 2 s each report their own duration, and a time since."""
    for order in (1, -1):
        op, clock = scene.diagnose(), scene.clock
        for probe in (await scene.probes(op))[::order]:
            await scene.pass_time(1_000)
            await scene.answer_one(op, probe)
        result = await scene.gives(op, 200, 200)
        for name, took_ms in zip(("healthz", "readyz")[::order], (1_000, 2_000), strict=True):
            route, slack_ms = result[name], clock.slack_ms + 1
            scene.check(abs(route["duration_ms"] - took_ms) <= slack_ms, "wrong duration")
            earliest_ms, latest_ms = op.since_ms + took_ms - slack_ms, clock.now_ms() + slack_ms
            scene.check(earliest_ms <= route["observed_at_ms"] <= latest_ms, "wrong time")


@case(RESULT, INDEPENDENT)
async def no_http_answer(scene: HealthScene) -> None:
    """A route with none is unreachable, whatever it was before. Nothing else suffers from it."""
    await scene.checked()
    peer, drop = scene.server.peer, OUTAGES["drop"]
    for healthz, readyz in ((drop, None), (None, not_http), (drop, drop)):
        for path, handler in zip(ROUTES, (healthz, readyz), strict=True):
            peer.route("GET", path, handler or Exchange.respond)
        outcomes = ("unreachable" if handler else 200 for handler in (healthz, readyz))
        await scene.gives(scene.diagnose(), *outcomes)
        with blaming(INDEPENDENT):
            await (scene.round_trip() if scene.open_links() else scene.apply())
    await scene.connected(scene.start_apply(), INDEPENDENT)
    await scene.change(url=f"ws://127.0.0.1:{scene.dead_port()}/app")
    await scene.gives(scene.diagnose(), "unreachable", "unreachable")


@case(BUDGET, each={"both-stall": [None], "one-stalls": [0, 1]})
async def five_seconds_in_all(scene: HealthScene, answering: list[int | None]) -> None:
    """The check has 5 s of its own, after another. A route that had answered keeps its state."""
    await scene.apply()
    await scene.checked()
    for which in answering:
        await scene.pass_time(2_000, 1)
        op, probes = await scene.running()
        await scene.pass_time(1_000)
        for number, probe in enumerate(probes):
            if number == which:
                await scene.answer_one(op, probe)
            else:
                dawdle(probe)
        await scene.times_out(op, *(200 if number == which else "timed-out" for number in (0, 1)))
    await scene.round_trip(INDEPENDENT)


@case(BUDGET, each=("lookup", "dial", "tls", "proxy"))
async def stalled_before_the_request(scene: HealthScene, part: str) -> None:
    """Wherever it stalls, both routes are timed out at 5 s."""
    url = scene.server.url(scene.localhost())
    if part == "proxy":
        url = scene.server.url(await scene.host(NAME)).replace("ws:", "wss:")
        (await scene.behind_proxy()).mood = "stalling"
    elif part == "tls":
        url, scene.server.peer.mute = url.replace("ws:", "wss:"), True
    else:
        scene.require(part)
        scene.hold.add(part)
    await scene.save("second", url=url)
    op, stalls = scene.diagnose("second"), scene.proxies[0] if scene.proxies else scene.server
    await scene.until(lambda: scene.held.untaken or stalls.peer.connections, f"the {part} part")
    await scene.times_out(op, name="second")


@case(BUDGET)
async def lookup_counts_toward_the_budget(scene: HealthScene) -> None:
    """After a lookup of 4 s, or dials of 4 s, the probes have 1 s."""
    scene.require("lookup")
    for hook in sorted(scene.hooks & {"lookup", "dial"}):
        await scene.change(url=scene.server.url("localhost" if hook == "lookup" else None))
        scene.hold.add(hook)
        op = scene.diagnose()
        await scene.until(lambda: scene.held.untaken, f"a {hook}", rule=SAME_ROUTE)
        await scene.pass_time(4_000, 3_500)
        scene.let_go()
        if scene.clock.virtual:
            await scene.probes(op)
        await scene.times_out(op)
        scene.server.peer.unrouted.drain()


@case("remote-health.anonymous")
async def no_token_and_no_cookie(scene: HealthScene) -> None:
    """A check reads no token, even when connected, and no later request returns its cookie."""
    await scene.apply()
    reads = scene.count("token-read")
    op, probes = await scene.running()
    scene.answer(probes)
    await scene.ends(op, "ok")
    scene.token_file.unlink()
    await scene.checked()
    scene.equal(scene.count("token-read") - reads, 0, "number of token reads")
    scene.rotate_token()
    await scene.apply()


@case("remote-health.body-ignored", each={"chunked": {}, "sized": {"content-length": "1000000"}})
async def endless_body(scene: HealthScene, headers: dict[str, str]) -> None:
    """The result comes with the headers, though the body never ends."""
    for statuses in ((200, 200), (503, 302)):
        op = scene.diagnose()
        for probe, status in zip(await scene.probes(op), statuses, strict=True):
            probe.start_stream(headers, status)
            probe.write(scene.canary("a health body").encode())
        await scene.gives(op, *statuses)


@also("untrusted-certificate", given=True)
@case(SAME_ROUTE)
async def foreign_localhost(scene: HealthScene, secure: bool = False) -> None:
    """No probe goes to a localhost with a foreign answer, or past a rejected certificate."""
    if secure:
        await scene.change(url=(await scene.secure("untrusted")).url())
    else:
        await scene.prove_hooks("lookup", "dial")
        await scene.save(url=scene.server.url("localhost"))
        scene.answers["localhost"] = ["127.0.0.1", ADDRESS]
    scene.server.peer.route("*", "*", Exchange.respond)
    await scene.diagnose().call
    await scene.give_time()
    scene.equal(len(scene.server.peer.requests), 0, "number of probes")
    scene.check(secure or not scene.dialled, "it dialled an address of localhost")


@case(SAME_ROUTE, each=PLACES)
async def behind_a_proxy(scene: HealthScene, wanted: str | None, secure: bool) -> None:
    """The probes take the proxy to a remote name, and skip it to loopback or under NO_PROXY."""
    host, remote = await scene.host(wanted), wanted == NAME
    server = await scene.secure() if secure else scene.server
    for exempt in ("other.test", host) if remote else ("other.test",):
        await scene.behind_proxy("HTTPS_PROXY" if secure else "HTTP_PROXY", NO_PROXY=str(exempt))
        await scene.save(url=server.url(host))
        before = scene.ways()
        await scene.checked()
        way = "proxy" if remote and exempt != host else DIRECT
        scene.equal([*scene.ways() - before], [way], "list of ways")
