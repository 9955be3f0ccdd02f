"""A health check beside the connection, the profiles and other checks."""

from wiregate.areas.remote import EDITOR
from wiregate.areas.remote.client.changes import EDITS, REMOVALS, STALING, Change
from wiregate.areas.remote.client.health_scene import (
    BUDGET_MS,
    INDEPENDENT,
    HealthScene,
    select_and_return,
)
from wiregate.areas.remote.client.profile_scene import PROFILE, ProfileScene
from wiregate.areas.remote.client.silence import IDLE_PROBE, probed
from wiregate.live.cases import case
from wiregate.live.exchange import Exchange

CHANGES: dict[str, Change] = {
    **{name.replace("url", "endpoint"): change for name, change in (EDITS | REMOVALS).items()},
    "selection": lambda scene: scene.client.call("select", name="second"),
    "selection-and-back": select_and_return,
    "lost": ProfileScene.lose_connection,
    "refused": ProfileScene.turned_away,
    "generation": ProfileScene.apply,
    "disconnect": ProfileScene.disconnect,
}


@case(INDEPENDENT, part=EDITOR)
async def healthy_is_not_connected(scene: HealthScene) -> None:
    """A healthy profile that is not the active one shows no RPC, and nothing connects to it."""
    await scene.save("second")
    scene.equal((await scene.checked()).get("rpc"), "not-connected", "RPC state")
    await scene.apply("second")
    scene.equal((await scene.checked()).get("rpc"), "not-connected", "RPC state")
    scene.equal(scene.handshakes(), 1, "number of handshakes")
    scene.equal((await scene.status()).get("name", "second"), "second", "active profile")


@case(INDEPENDENT, part=EDITOR)
async def healthy_but_refused(scene: HealthScene) -> None:
    """Refused, starting or lost, the connection is not shown as ready for a healthy result."""
    await scene.turned_away(scene.start_apply)
    scene.check((await scene.checked()).get("rpc") != "ready", "RPC is shown as ready")
    scene.equal(scene.handshakes(), 1, "number of handshakes")
    op, held = await scene.held_at("initialize", scene.start_apply)
    scene.check((await scene.checked()).get("rpc") != "ready", "RPC is shown as ready")
    await scene.completes(op, held)
    await scene.lose_connection()
    scene.check((await scene.checked()).get("rpc") != "ready", "RPC is shown as ready")


@case(INDEPENDENT)
async def unhealthy_but_working(scene: HealthScene) -> None:
    """A failed check blocks no connect. One that stalls and fails leaves the connection alone."""
    await scene.checked(503, 503)
    await scene.apply()
    status, requests = await scene.status(), len(scene.server.sent)
    op, probes = await scene.running()
    await scene.round_trip()
    scene.answer(probes, 503)
    result = await scene.ends(op, "ok")
    await scene.round_trip()
    shown = result.get("rpc", "ready"), await scene.status()
    scene.equal(shown, ("ready", status), "RPC state and status")
    scene.equal(len(scene.server.sent) - requests, 2, "number of requests on the connection")


@case("remote-health.needs-profile", each=("unsaved", "disabled", "deleted"), part=EDITOR)
async def unusable_profile(scene: HealthScene, how: str) -> None:
    """The check is refused with nothing sent, and another profile can be checked."""
    await scene.save("second")
    await scene.apply()
    await scene.checked()
    await STALING[how][0](scene)
    await scene.bustle()
    op = scene.diagnose()
    await scene.until(lambda: op.reply or scene.requests[2:], "a refusal")
    await scene.give_time()
    scene.check(not scene.requests[2:] and op.outcome != "ok", "it was checked")
    await scene.checked(name="second")
    scene.equal(len(scene.requests), 4, "number of probes")


@case("remote-health.one-at-a-time", part=EDITOR)
async def second_check_while_one_runs(scene: HealthScene) -> None:
    """Of checks that overlap, of one profile or of two, only one gives a result."""
    await scene.save("second")
    waiting = scene.server.peer.unrouted
    for names in ([PROFILE] * 3, [PROFILE, "second"]):
        checks = [scene.diagnose(names[0])]
        probes = await scene.probes(checks[0])
        for name in names[1:]:
            checks.append(scene.diagnose(name))
            await scene.until(lambda: scene.ops[-1].reply or waiting.untaken[1:], "new probes")
            probes += waiting.drain()
        scene.answer(probes)
        await scene.all_end(scene.ops)
        results = [op.outcome for op in checks].count("ok")
        # To select another profile may drop the first result, though its own check is refused.
        scene.check(results == 1 or results < len({*names}) - 1, f"{results} gave a result")
    await scene.checked()


@case("remote-health.stale-dropped", each=CHANGES, part=EDITOR)
async def late_result(scene: HealthScene, change: Change) -> None:
    """The routes answer after the change, and the check gives no result."""
    await scene.save("second")
    await scene.apply()
    op, probes = await scene.running()
    await change(scene)
    scene.answer(probes)
    await scene.refused(op, "the stale result was given")
    await scene.checked(name="second")


@case("remote-health.stale-dropped", part=EDITOR)
async def change_at_any_moment(scene: HealthScene) -> None:
    """There is no result after a change during the lookup or between the answers, or at 5 s."""
    await scene.change(url=(url := scene.server.url(scene.localhost())))
    op, probes = await scene.running()
    await scene.answer_one(op, probes[0])
    apply, account = await scene.held_at("account", scene.start_apply)
    await scene.pass_time(BUDGET_MS)
    await scene.refused(op, "the stale result was given, once its time was up")
    op, probes = await scene.running()
    await scene.completes(apply, account)
    scene.answer(probes)
    await scene.refused(op, "the result was given, though the connection became ready")
    if "lookup" in scene.hooks:
        scene.server.peer.route("GET", "/*z", Exchange.respond)
        op, lookup = await scene.held_at("lookup", scene.diagnose)
        await scene.change(url=f"{url}/other")
        scene.proceed(lookup)
        scene.let_go()
        await scene.refused(op, "the stale result was given, after a change during the lookup")


@case(INDEPENDENT, IDLE_PROBE)
async def health_is_no_sign_of_life(scene: HealthScene) -> None:
    """A healthy check, 20 s into a silence, does not put the watchdog's probe off."""
    await scene.apply()
    await scene.pass_time(20_000)
    await scene.checked()
    await probed(scene)
