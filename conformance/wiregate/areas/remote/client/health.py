"""Health checks."""

from wiregate.areas.remote import needs
from wiregate.areas.remote.client.changes import EDITS, REMOVALS, Change
from wiregate.areas.remote.client.health_scene import BUDGET_MS, Clinic, select_and_return
from wiregate.areas.remote.client.hooked_scene import ADDRESS, NAME
from wiregate.areas.remote.client.profile_scene import PROFILE, Desk
from wiregate.live.cases import case
from wiregate.live.exchange import Exchange
from wiregate.live.faults import Fault


@case("remote-health.routes", "remote-health.parallel", each={"ws": False, "wss": True})
async def both_routes_at_once(clinic: Clinic, secure: bool) -> None:
    """Both are asked on the endpoint's authority before either answers, and are healthy."""
    server = await clinic.secure() if secure else clinic.server
    await clinic.change(url=server.url("localhost"))
    clinic.expect_states(await clinic.checked(), "healthy", "healthy")
    hosts = {probe.headers.get("host") for probe in clinic.requests}
    clinic.equal(hosts, {f"localhost:{server.peer.port}"}, "Host header")


@case(
    "remote-health.coverage",
    "remote-health.routes",
    each={"path": ("/team/app", "unverified"), "slash": ("/", "not-applicable")},
)
async def routing_path(clinic: Clinic, endpoint: tuple[str, str]) -> None:
    """The root is probed, and the result says whether that leaves a route unverified."""
    await clinic.change(url=clinic.server.url(path=endpoint[0]))
    result = await clinic.checked()
    clinic.equal(
        (result["scope"], result["route_coverage"]), ("authority-root", endpoint[1]), "scope"
    )


@case(
    "remote-health.result",
    "remote-redaction.no-raw-input",
    each={"not-ready": (200, 503), "not-healthy": (500, 200), "client-errors": (401, 404)},
)
async def each_route_has_its_own_state(clinic: Clinic, statuses: tuple[int, int]) -> None:
    """Only 200 is healthy, and each route reports its own status."""
    result = await clinic.checked(*statuses)
    clinic.expect_states(result, *("healthy" if s == 200 else "unhealthy" for s in statuses))
    clinic.equal(
        (result["healthz"].get("status"), result["readyz"].get("status")), statuses, "status"
    )


@case("remote-health.result")
async def duration_and_time(clinic: Clinic) -> None:
    """Routes that answer after 1 s report that duration, and the time of their answer."""
    op = clinic.diagnose()
    probes = await clinic.probes(op)
    await clinic.pass_time(1_000)
    for probe in probes:
        probe.respond()
    result, clock = await clinic.ends(op, "ok"), clinic.clock
    for route in (result["healthz"], result["readyz"]):
        clinic.check(abs(route["duration_ms"] - 1_000) <= clock.slack_ms + 1, "wrong duration")
        clinic.check(
            abs(route["observed_at_ms"] - clock.now_ms()) <= clock.slack_ms + 1, "wrong time"
        )


@case("remote-health.result")
async def no_http_answer(clinic: Clinic) -> None:
    """A server that drops each probe is unreachable, with no status."""
    clinic.server.peer.route("*", "*", lambda probe: probe.fail(Fault.DROP))
    result = await clinic.ends(clinic.diagnose(), "ok")
    clinic.expect_states(result, "unreachable", "unreachable")
    clinic.equal(result["healthz"].get("status"), None, "status")


@case("remote-health.budget", each={"both-stall": False, "one-stalls": True})
async def five_seconds_in_all(clinic: Clinic, one_answers: bool) -> None:
    """The check ends at 5 s, and a route that had answered keeps its state."""
    op = clinic.diagnose()
    healthz, _ = await clinic.probes(op)
    if one_answers:
        await clinic.pass_time(1_000)
        healthz.respond(headers={"connection": "close"})
        await clinic.settle()
    await clinic.due(lambda: op.reply, "the result", op.since_ms, BUDGET_MS)
    result = await clinic.ends(op, "ok")
    clinic.expect_states(result, "healthy" if one_answers else "timed-out", "timed-out")


@case("remote-health.budget")
async def lookup_counts_toward_the_budget(clinic: Clinic) -> None:
    """After a lookup of 4 s, the probes have 1 s."""
    await clinic.change(url=clinic.server.url("localhost"))
    clinic.hold.add("lookup")
    op = clinic.diagnose()
    await clinic.expect(lambda: clinic.held.untaken, "a lookup", "remote-health.same-route")
    await clinic.pass_time(4_000, 3_500)
    clinic.hold.clear()
    for lookup in clinic.held.drain():
        clinic.proceed(lookup)
    if clinic.clock.virtual:
        await clinic.probes(op)
    await clinic.due(lambda: op.reply, "the result", op.since_ms, BUDGET_MS)
    clinic.expect_states(await clinic.ends(op, "ok"), "timed-out", "timed-out")


@case("remote-health.anonymous")
async def no_token_and_no_cookie(clinic: Clinic) -> None:
    """A check reads no token, even when connected, and a second one returns no cookie."""
    await clinic.apply()
    reads = clinic.count("token-read")
    op = clinic.diagnose()
    for probe in await clinic.probes(op):
        probe.respond(headers={"set-cookie": "session=1; Path=/"})
    await clinic.ends(op, "ok")
    clinic.token_file.unlink()
    clinic.expect_states(await clinic.checked(), "healthy", "healthy")
    clinic.equal(clinic.count("token-read") - reads, 0, "number of token reads")


@case("remote-health.no-redirect", each={"302": 302, "307": 307})
async def redirect_is_not_health(clinic: Clinic, status: int) -> None:
    """A redirect to a healthy route is not followed."""
    op = clinic.diagnose()
    probes = await clinic.probes(op)
    clinic.server.peer.route("*", "*", Exchange.respond)
    for probe in probes:
        probe.respond(status, headers={"location": "/moved"})
    result = await clinic.ends(op, "ok")
    clinic.equal(len(clinic.server.peer.requests), 2, "number of requests")
    state = result["healthz"]["state"]
    clinic.check(state in ("redirected", "unhealthy"), f"a redirect is {state}")


@case("remote-health.body-ignored", each={"chunked": {}, "sized": {"content-length": "1000000"}})
async def endless_body(clinic: Clinic, headers: dict[str, str]) -> None:
    """The result comes with the headers, though the body never ends."""
    op = clinic.diagnose()
    for probe in await clinic.probes(op):
        probe.start_stream(headers)
        probe.write(clinic.canary("a health body").encode())
    clinic.expect_states(await clinic.ends(op, "ok"), "healthy", "healthy")


async def _gives_no_health(clinic: Clinic) -> None:
    clinic.server.peer.route("*", "*", Exchange.respond)
    op = clinic.diagnose()
    await clinic.expect(lambda: op.reply, "the check to end")
    clinic.equal(len(clinic.server.peer.requests), 0, "number of probes")


@case("remote-health.same-route")
async def foreign_localhost(clinic: Clinic) -> None:
    """If localhost has a foreign answer, no probe is sent to any of its addresses."""
    await clinic.prove_hooks()
    await clinic.save(url=clinic.server.url("localhost"))
    clinic.answers["localhost"] = ["127.0.0.1", ADDRESS]
    await _gives_no_health(clinic)
    clinic.equal(clinic.dials_off_loopback(), 0, "number of foreign dials")


@case("remote-health.same-route")
async def untrusted_certificate(clinic: Clinic) -> None:
    """No probe is sent to a server whose certificate is rejected."""
    await clinic.change(url=(await clinic.secure("untrusted")).url())
    await _gives_no_health(clinic)


@case("remote-health.same-route", needs=needs("setenv"), each={"loopback": None, "name": NAME})
async def behind_a_proxy(clinic: Clinic, host: str | None) -> None:
    """The probes take the proxy to a remote name, and skip it to loopback."""
    await clinic.prove_hooks()
    proxy, server = await clinic.proxy(), await clinic.secure()
    await clinic.start_with({"HTTPS_PROXY": proxy.url()})
    await clinic.save(url=server.url(host))
    clinic.expect_states(await clinic.checked(), "healthy", "healthy")
    tunnels = len(server.peer.connections) if host else 0
    clinic.equal(len(proxy.targets), tunnels, "number of tunnels")


@case("remote-health.independent")
async def healthy_is_not_connected(clinic: Clinic) -> None:
    """A healthy profile that is not the active one shows no RPC, and nothing connects to it."""
    await clinic.save("second")
    clinic.equal((await clinic.checked())["rpc"], "not-connected", "RPC state")
    await clinic.apply("second")
    clinic.equal((await clinic.checked())["rpc"], "not-connected", "RPC state")
    clinic.equal(clinic.handshakes(), 1, "number of handshakes")
    clinic.equal((await clinic.status()).get("name"), "second", "active profile")


@case("remote-health.independent")
async def healthy_but_refused(clinic: Clinic) -> None:
    """After a refused handshake, a healthy result does not make the RPC state ready."""
    clinic.hold.add("handshake")
    op = clinic.start("apply", name=PROFILE)
    (await clinic.reach("handshake", op)).respond(401)
    await clinic.refused(op, "it connected, though the handshake was refused")
    clinic.check((await clinic.checked())["rpc"] != "ready", "RPC is shown as ready")
    clinic.equal(clinic.handshakes(), 1, "number of handshakes")


@case("remote-health.independent")
async def unhealthy_but_working(clinic: Clinic) -> None:
    """A failed check blocks no connect. One that stalls and fails leaves the connection alone."""
    await clinic.checked(503, 503)
    await clinic.apply()
    status, requests = await clinic.status(), len(clinic.server.sent)
    op = clinic.diagnose()
    probes = await clinic.probes(op)
    await clinic.round_trip()
    for probe in probes:
        probe.respond(503)
    result = await clinic.ends(op, "ok")
    await clinic.round_trip()
    clinic.equal((result["rpc"], await clinic.status()), ("ready", status), "RPC state and status")
    clinic.equal(len(clinic.server.sent) - requests, 2, "number of requests on the connection")


@case(
    "remote-health.needs-profile",
    each={"unsaved": Desk.edit, "disabled": REMOVALS["disabled"], "deleted": Desk.delete},
)
async def unusable_profile(clinic: Clinic, spoil: Change) -> None:
    """The check is refused with nothing sent, and another profile can be checked."""
    await clinic.save("second")
    await spoil(clinic)
    op = clinic.diagnose()
    await clinic.expect(lambda: op.reply or clinic.requests, "a refusal")
    clinic.check(not clinic.requests and op.outcome != "ok", "it was checked")
    await clinic.checked(name="second")
    clinic.equal(len(clinic.requests), 2, "number of probes")


@case("remote-health.one-at-a-time")
async def second_check_while_one_runs(clinic: Clinic) -> None:
    """Only one of the two gives a result, and a third, afterwards, does too."""
    first = clinic.diagnose()
    probes = await clinic.probes(first)
    second = clinic.diagnose()
    await clinic.expect(lambda: second.reply or clinic.requests[3:], "a refusal or new probes")
    for probe in probes + clinic.server.peer.unrouted.drain():
        probe.respond()
    await clinic.expect(lambda: first.reply and second.reply, "both checks to end")
    clinic.equal([first.outcome, second.outcome].count("ok"), 1, "number of results")
    await clinic.checked()


@case(
    "remote-health.stale-dropped",
    each={
        "selection": lambda clinic: clinic.client.call("select", name="second"),
        "selection-and-back": select_and_return,
        "endpoint": EDITS["url"],
        "deleted": Desk.delete,
        "generation": Desk.apply,
        "disconnect": Desk.disconnect,
    },
)
async def late_result(clinic: Clinic, change: Change) -> None:
    """The routes answer after the change, and the check gives no result."""
    await clinic.save("second")
    await clinic.apply()
    op = clinic.diagnose()
    probes = await clinic.probes(op)
    await change(clinic)
    for probe in probes:
        probe.respond()
    await clinic.refused(op, "the stale result was given")
    await clinic.checked(name="second")
