"""Health checks."""

from wiregate.areas.remote import EDITOR
from wiregate.areas.remote.client.changes import EDITS, REMOVALS, Change
from wiregate.areas.remote.client.health_scene import BUDGET_MS, HealthScene, select_and_return
from wiregate.areas.remote.client.profile_scene import ProfileScene
from wiregate.areas.remote.client.route_scene import ADDRESS, DIRECT, NAME
from wiregate.areas.remote.client.scene import DOWN
from wiregate.areas.remote.client.stages import dawdle
from wiregate.areas.remote.client.watchdog import probed
from wiregate.live.cases import case
from wiregate.live.exchange import Exchange
from wiregate.live.faults import Fault


@case("remote-health.routes", "remote-health.parallel", each={"ws": False, "wss": True})
async def both_routes_at_once(scene: HealthScene, secure: bool) -> None:
    """Both are asked on the endpoint's authority before either answers, and are healthy."""
    server = await scene.secure() if secure else scene.server
    scene.answers["localhost"] = ["::1"] * ("dial" in scene.hooks) + ["127.0.0.1"]
    await scene.change(url=server.url(scene.localhost()))
    scene.expect_states(await scene.checked(), "healthy", "healthy")
    hosts = {probe.headers.get("host") for probe in scene.requests}
    scene.equal(hosts, {f"localhost:{server.peer.port}"}, "Host header")


@case(
    "remote-health.coverage",
    "remote-health.routes",
    each={"path": ("/team/app", "unverified"), "slash": ("/", "not-applicable")},
)
async def routing_path(scene: HealthScene, endpoint: tuple[str, str]) -> None:
    """The root is probed, and the result says whether that leaves a route unverified."""
    await scene.change(url=scene.server.url(path=endpoint[0]))
    result = await scene.checked()
    scene.equal(
        (result["scope"], result["route_coverage"]), ("authority-root", endpoint[1]), "scope"
    )


@case(
    "remote-health.result",
    "remote-redaction.no-raw-input",
    each={
        "not-ready": (200, 503),
        "not-healthy": (500, 200),
        "client-errors": (401, 404),
        "busy": (429, 400),
    },
)
async def each_route_has_its_own_state(scene: HealthScene, statuses: tuple[int, int]) -> None:
    """Only 200 is healthy, and each route reports its own status."""
    result = await scene.checked(*statuses)
    scene.expect_states(result, *("healthy" if s == 200 else "unhealthy" for s in statuses))
    scene.equal(
        (result["healthz"].get("status"), result["readyz"].get("status")), statuses, "status"
    )


@case("remote-health.result")
async def duration_and_time(scene: HealthScene) -> None:
    """Routes that answer after 1 s and 2 s each report their own duration, and a time since."""
    op = scene.diagnose()
    probes = await scene.probes(op)
    for probe in probes:
        await scene.pass_time(1_000)
        await scene.answer_one(op, probe)
    result, clock = await scene.ends(op, "ok"), scene.clock
    for route, took_ms in ((result["healthz"], 1_000), (result["readyz"], 2_000)):
        scene.check(abs(route["duration_ms"] - took_ms) <= clock.slack_ms + 1, "wrong duration")
        scene.check(
            op.since_ms + took_ms - clock.slack_ms - 1
            <= route["observed_at_ms"]
            <= clock.now_ms() + clock.slack_ms + 1,
            "wrong time",
        )


@case("remote-health.result")
async def no_http_answer(scene: HealthScene) -> None:
    """A server that drops each probe is unreachable, with no status."""
    scene.server.peer.route("*", "*", lambda probe: probe.fail(Fault.DROP))
    result = await scene.ends(scene.diagnose(), "ok")
    scene.expect_states(result, "unreachable", "unreachable")
    scene.equal(result["healthz"].get("status"), None, "status")


@case("remote-health.budget", each={"both-stall": False, "one-stalls": True})
async def five_seconds_in_all(scene: HealthScene, one_answers: bool) -> None:
    """The check ends at 5 s, and a route that had answered keeps its state."""
    op = scene.diagnose()
    healthz, readyz = await scene.probes(op)
    await scene.pass_time(1_000)
    dawdle(readyz)
    if one_answers:
        await scene.answer_one(op, healthz)
    await scene.due(lambda: op.reply, "the result", op.since_ms, BUDGET_MS)
    result = await scene.ends(op, "ok")
    scene.expect_states(result, "healthy" if one_answers else "timed-out", "timed-out")


@case("remote-health.budget")
async def lookup_counts_toward_the_budget(scene: HealthScene) -> None:
    """After a lookup of 4 s, the probes have 1 s."""
    await _after_a_slow(scene, "lookup")


@case("remote-health.budget")
async def dial_counts_toward_the_budget(scene: HealthScene) -> None:
    """After dials of 4 s, the probes have 1 s."""
    await _after_a_slow(scene, "dial")


async def _after_a_slow(scene: HealthScene, hook: str) -> None:
    scene.require(hook)
    await scene.change(url=scene.server.url("localhost" if hook == "lookup" else None))
    scene.hold.add(hook)
    op = scene.diagnose()
    await scene.until(lambda: scene.held.untaken, f"a {hook}", rule="remote-health.same-route")
    await scene.pass_time(4_000, 3_500)
    scene.hold.clear()
    for held in scene.held.drain():
        scene.proceed(held)
    if scene.clock.virtual:
        await scene.probes(op)
    await scene.due(lambda: op.reply, "the result", op.since_ms, BUDGET_MS)
    scene.expect_states(await scene.ends(op, "ok"), "timed-out", "timed-out")


@case("remote-health.anonymous")
async def no_token_and_no_cookie(scene: HealthScene) -> None:
    """A check reads no token, even when connected, and no later request returns its cookie."""
    await scene.apply()
    reads = scene.count("token-read")
    op = scene.diagnose()
    for probe in await scene.probes(op):
        probe.respond(headers={"set-cookie": "session=1; Path=/"})
    await scene.ends(op, "ok")
    scene.token_file.unlink()
    scene.expect_states(await scene.checked(), "healthy", "healthy")
    scene.equal(scene.count("token-read") - reads, 0, "number of token reads")
    scene.rotate_token()
    await scene.apply()


@case("remote-health.no-redirect", each={str(code): code for code in (302, 307, 308)})
async def redirect_is_not_health(scene: HealthScene, status: int) -> None:
    """A redirect to a healthy route is not followed."""
    op = scene.diagnose()
    probes = await scene.probes(op)
    scene.server.peer.route("*", "*", Exchange.respond)
    for probe in probes:
        probe.respond(status, headers={"location": "/moved"})
    result = await scene.ends(op, "ok")
    scene.equal(len(scene.server.peer.requests), 2, "number of requests")
    state = result["healthz"]["state"]
    scene.check(state in ("redirected", "unhealthy"), f"a redirect is {state}")


@case("remote-health.body-ignored", each={"chunked": {}, "sized": {"content-length": "1000000"}})
async def endless_body(scene: HealthScene, headers: dict[str, str]) -> None:
    """The result comes with the headers, though the body never ends."""
    op = scene.diagnose()
    for probe in await scene.probes(op):
        probe.start_stream(headers)
        probe.write(scene.canary("a health body").encode())
    scene.expect_states(await scene.ends(op, "ok"), "healthy", "healthy")


async def _gives_no_health(scene: HealthScene) -> None:
    scene.server.peer.route("*", "*", Exchange.respond)
    op = scene.diagnose()
    await scene.until(lambda: op.reply, "the check to end")
    scene.equal(len(scene.server.peer.requests), 0, "number of probes")


@case("remote-health.same-route")
async def foreign_localhost(scene: HealthScene) -> None:
    """If localhost has a foreign answer, no probe is sent to any of its addresses."""
    await scene.prove_hooks("lookup", "dial")
    await scene.save(url=scene.server.url("localhost"))
    scene.answers["localhost"] = ["127.0.0.1", ADDRESS]
    await _gives_no_health(scene)
    scene.equal(scene.dialled, [], "list of dials")


@case("remote-health.same-route")
async def untrusted_certificate(scene: HealthScene) -> None:
    """No probe is sent to a server whose certificate is rejected."""
    await scene.change(url=(await scene.secure("untrusted")).url())
    await _gives_no_health(scene)


@case(
    "remote-health.same-route",
    each={"loopback": (None, True), "name": (NAME, True), "plain": ("localhost", False)},
)
async def behind_a_proxy(scene: HealthScene, where: tuple[str | None, bool]) -> None:
    """The probes take the proxy to a remote name, and skip it to loopback or under NO_PROXY."""
    host, remote = await scene.host(where[0]), where[0] == NAME
    server = await scene.secure() if where[1] else scene.server
    for exempt in ("other.test", host) if remote else ("other.test",):
        await scene.behind_proxy("HTTPS_PROXY" if where[1] else "HTTP_PROXY", NO_PROXY=str(exempt))
        await scene.save(url=server.url(host))
        before = scene.ways()
        scene.expect_states(await scene.checked(), "healthy", "healthy")
        way = "proxy" if remote and exempt != host else DIRECT
        scene.equal([*scene.ways() - before], [way], "list of ways")


@case("remote-health.independent", part=EDITOR)
async def healthy_is_not_connected(scene: HealthScene) -> None:
    """A healthy profile that is not the active one shows no RPC, and nothing connects to it."""
    await scene.save("second")
    scene.equal((await scene.checked()).get("rpc"), "not-connected", "RPC state")
    await scene.apply("second")
    scene.equal((await scene.checked()).get("rpc"), "not-connected", "RPC state")
    scene.equal(scene.handshakes(), 1, "number of handshakes")
    scene.equal((await scene.status()).get("name", "second"), "second", "active profile")


@case("remote-health.independent", part=EDITOR)
async def healthy_but_refused(scene: HealthScene) -> None:
    """After a refused handshake, a healthy result does not make the RPC state ready."""
    scene.hold.add("handshake")
    op = scene.start_apply()
    (await scene.reach("handshake", op)).respond(401)
    await scene.refused(op, "it connected, though the handshake was refused")
    scene.check((await scene.checked()).get("rpc") != "ready", "RPC is shown as ready")
    scene.equal(scene.handshakes(), 1, "number of handshakes")


@case("remote-health.independent")
async def unhealthy_but_working(scene: HealthScene) -> None:
    """A failed check blocks no connect. One that stalls and fails leaves the connection alone."""
    await scene.checked(503, 503)
    await scene.apply()
    status, requests = await scene.status(), len(scene.server.sent)
    op = scene.diagnose()
    probes = await scene.probes(op)
    await scene.round_trip()
    for probe in probes:
        probe.respond(503)
    result = await scene.ends(op, "ok")
    await scene.round_trip()
    shown = result.get("rpc", "ready"), await scene.status()
    scene.equal(shown, ("ready", status), "RPC state and status")
    scene.equal(len(scene.server.sent) - requests, 2, "number of requests on the connection")


@case(
    "remote-health.needs-profile",
    each={
        "unsaved": ProfileScene.edit,
        "disabled": REMOVALS["disabled"],
        "deleted": ProfileScene.delete,
    },
    part=EDITOR,
)
async def unusable_profile(scene: HealthScene, spoil: Change) -> None:
    """The check is refused with nothing sent, and another profile can be checked."""
    await scene.save("second")
    await spoil(scene)
    op = scene.diagnose()
    await scene.until(lambda: op.reply or scene.requests, "a refusal")
    scene.check(not scene.requests and op.outcome != "ok", "it was checked")
    await scene.checked(name="second")
    scene.equal(len(scene.requests), 2, "number of probes")


@case("remote-health.one-at-a-time", part=EDITOR)
async def second_check_while_one_runs(scene: HealthScene) -> None:
    """Only one of the two gives a result, and a third, afterwards, does too."""
    first = scene.diagnose()
    probes = await scene.probes(first)
    second = scene.diagnose()
    await scene.until(lambda: second.reply or scene.requests[3:], "a refusal or new probes")
    for probe in probes + scene.server.peer.unrouted.drain():
        probe.respond()
    await scene.until(lambda: first.reply and second.reply, "both checks to end")
    scene.equal([first.outcome, second.outcome].count("ok"), 1, "number of results")
    await scene.checked()


async def _lose_the_connection(scene: ProfileScene) -> None:
    scene.server.link.end("drop")
    await scene.expect_state(*DOWN)


@case(
    "remote-health.stale-dropped",
    each={
        "selection": lambda scene: scene.client.call("select", name="second"),
        "selection-and-back": select_and_return,
        "endpoint": EDITS["url"],
        "deleted": ProfileScene.delete,
        "disabled": REMOVALS["disabled"],
        "token-path": EDITS["token-path"],
        "server-root": EDITS["server-root"],
        "renamed": REMOVALS["renamed"],
        "lost": _lose_the_connection,
        "generation": ProfileScene.apply,
        "disconnect": ProfileScene.disconnect,
    },
    part=EDITOR,
)
async def late_result(scene: HealthScene, change: Change) -> None:
    """The routes answer after the change, and the check gives no result."""
    await scene.save("second")
    await scene.apply()
    op = scene.diagnose()
    probes = await scene.probes(op)
    await change(scene)
    for probe in probes:
        probe.respond()
    await scene.refused(op, "the stale result was given")
    await scene.checked(name="second")


@case("remote-health.independent", "remote-watchdog.idle-probe")
async def health_is_no_sign_of_life(scene: HealthScene) -> None:
    """A healthy check, 20 s into a silence, does not put the watchdog's probe off."""
    since_ms = scene.clock.now_ms()
    await scene.apply()
    await scene.pass_time(20_000)
    await scene.checked()
    await probed(scene, since_ms)
