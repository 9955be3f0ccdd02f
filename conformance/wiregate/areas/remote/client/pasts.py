"""What a ready client may have been through, and a check that nothing of it has stuck."""

from collections.abc import Awaitable, Callable
from functools import partial

from wiregate.areas.remote import ROLE
from wiregate.areas.remote.client.calls import begin_wait, resent, started
from wiregate.areas.remote.client.scene import Connected, RemoteClientScene
from wiregate.areas.remote.client.scripted import SIGNED_OUT, ScriptedServer, Sent
from wiregate.areas.remote.client.watchdog import given_up, probed, probed_twice
from wiregate.engine.errors import NotCovered
from wiregate.live.scene import blaming
from wiregate_ref.retry import MAX_SENDS

Past = Callable[[RemoteClientScene], Awaitable[object]]
CLEANUP, IDLE_PROBE = "remote-startup.cleanup", "remote-watchdog.idle-probe"


def _stir(scene: RemoteClientScene) -> int:
    scene.since_ms = scene.clock.now_ms()
    scene.server.link.notify()
    return scene.since_ms


async def _retries_run_out(scene: RemoteClientScene) -> None:
    with blaming("remote-retry.four-sends"):
        call = await started(scene)
        for _ in range(MAX_SENDS - 1):
            await resent(scene, call)
        await begin_wait(scene, call)
        await scene.pass_time(1 if call.reply else 3_000)
        await scene.ends(call, "error")


async def _falls_silent(scene: RemoteClientScene) -> None:
    since_ms = _stir(scene)
    with blaming(IDLE_PROBE):
        await scene.pass_time(20_000)
        for link in scene.neighbour.open_links if scene.neighbour else ():
            link.notify()
        await probed_twice(scene, since_ms)
    with blaming("remote-watchdog.close"):
        await given_up(scene, since_ms)
        await scene.eventually(lambda: scene.state == "degraded", "the status degraded", 1_000)


async def _given_up(scene: RemoteClientScene) -> None:
    await _falls_silent(scene)
    await scene.connected(scene.start_connect(), CLEANUP)


async def check_up(scene: RemoteClientScene) -> None:
    """Retries and the watchdog work as on a new client. In real time, the watchdog is left out."""
    await _retries_run_out(scene)
    if scene.clock.virtual:
        await _falls_silent(scene)


async def _dropped(scene: RemoteClientScene) -> None:
    await begin_wait(scene, await started(scene))
    with blaming("remote-watchdog.no-reconnect"):
        await scene.lose_connection("reset")
    await scene.connected(scene.start_connect(), CLEANUP)


async def _failed_start(times: int, scene: RemoteClientScene) -> None:
    for number in range(times):
        scene.hold.add(stage := "initialize" if number % 3 else "handshake")
        held = await scene.reach(stage, op := scene.start_connect())
        if number % 3 == 0:
            held.respond(401)
        else:
            (held.fail if number % 3 == 1 else held.link.end)()
        await scene.refused(op, "it connected, though its start-up was made to fail", CLEANUP)
    await scene.connected(scene.start_connect(), CLEANUP)


async def _account(answer: Callable[[Sent], None], scene: RemoteClientScene) -> None:
    op, account = await scene.connect_held("account")
    answer(account)
    await scene.connected(op, "remote-startup.account")


async def _calls(times: int, scene: RemoteClientScene) -> None:
    """In turn they are cancelled, refused, answered and left to time out."""
    for _ in range(times):
        with blaming("remote-retry.matched-by-id"):
            calls = [await started(scene, timeout_ms=ms) for ms in (*[60_000] * 3, 1_000)]
        await scene.cancel(calls[0])
        calls[1].sends[0].fail()
        calls[2].sends[0].answer()
        await scene.pass_time(1_000)
        for call, outcome in zip(calls, ("cancelled", "error", "result", "timeout"), strict=True):
            await scene.ends(call, outcome, rule="remote-retry.matched-by-id")
    for ended in (scene.ops[0], calls[2]):  # Its connect, too. To cancel them now does nothing.
        await scene.cancel(ended)


async def _idle(times: int, scene: RemoteClientScene) -> None:
    """In turn, the second probe and the first are answered."""
    scene.clock.require(times * 40_000)
    since_ms = _stir(scene)
    with blaming("remote-watchdog.activity"):
        for number in range(times):
            probe = await (probed if number % 2 else probed_twice)(scene, since_ms)
            await scene.pass_time(1)
            since_ms = scene.clock.now_ms()
            probe.answer()


async def neighbour(scene: RemoteClientScene) -> None:
    """A second client in the adapter connects twice, with the same token and the same call ids."""
    server = scene.neighbour or ScriptedServer(await scene.peer("other-server"), set(), scene.held)
    scene.neighbour, other = server, await scene.open(ROLE, f"client-{len(server.links) + 2}")
    with blaming("remote-startup.own-socket"):
        for name in ("c1", "c2"):
            await other.call("connect", call=name, **scene.target(server.url()))
        await other.call("request", call="r3", method="model/list", params={}, timeout_ms=60_000)


PASTS: dict[str, Past] = {
    "retries-ran-out": _retries_run_out,
    "given-up": _given_up,
    "dropped": _dropped,
    "failed-starts": partial(_failed_start, 3),
    "signed-out": partial(_account, lambda account: account.reply(SIGNED_OUT)),
    "account-error": partial(_account, Sent.fail),
    "calls": partial(_calls, 2),
    "probed": partial(_idle, 1),
    "neighbour": neighbour,
}
LONG_PASTS: dict[str, Past] = {
    "27-failed-starts": partial(_failed_start, 27),
    "140-calls": partial(_calls, 35),
    "12-silences": partial(_idle, 12),
}


async def live_through(past: Past, scene: RemoteClientScene) -> None:
    """Leaves the scene as a written case expects to find it."""
    if not scene.clock.virtual:
        raise NotCovered("it takes too long without a virtual clock (clock.advance)")
    if not isinstance(scene, Connected):
        await scene.connect()
    await past(scene)
    if isinstance(scene, Connected):
        _stir(scene)
    else:
        await scene.disconnect()
    await scene.forget()
