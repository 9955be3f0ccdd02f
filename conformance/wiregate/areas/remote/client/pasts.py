"""What a ready client may have been through, and the checks that nothing of it has stuck."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from wiregate.areas.remote import ROLE
from wiregate.areas.remote.client.calls import FOUR_SENDS, MATCHED, begin_wait, run_out
from wiregate.areas.remote.client.monitors import NO_RECONNECT
from wiregate.areas.remote.client.scene import ACCOUNT, CLEANUP, Connected, RemoteClientScene
from wiregate.areas.remote.client.scripted import ScriptedServer, Sent
from wiregate.areas.remote.client.silence import (
    ANSWERS,
    IDLE_PROBE,
    IS_ACTIVITY,
    given_up,
    probes_come,
)
from wiregate.live.cases import LiveCase
from wiregate.live.manners import FRAGMENTS, SPRAWLS, TRICKLES
from wiregate.live.scene import blaming
from wiregate.live.variations import Varied

Past = Callable[[RemoteClientScene], Awaitable[object]]


async def _falls_silent(scene: RemoteClientScene) -> None:
    scene.server.link.notify()
    with blaming(IDLE_PROBE):
        await scene.pass_time(20_000)
        for link in scene.neighbour.open_links if scene.neighbour else ():
            link.notify()
        await probes_come(scene)
    with blaming("remote-watchdog.close"):
        await given_up(scene)
        await scene.eventually(lambda: scene.state == "degraded", "the status degraded", 1_000)


async def check_up(scene: RemoteClientScene) -> None:
    """Retries and the watchdog work as on a new client. In real time, the watchdog is left out."""
    with blaming(FOUR_SENDS):
        await run_out(scene)
    if scene.clock.virtual:
        await _falls_silent(scene)


async def _given_up(scene: RemoteClientScene) -> None:
    await _falls_silent(scene)
    await scene.connected(scene.start_connect(), CLEANUP)


async def _dropped(scene: RemoteClientScene) -> None:
    await begin_wait(scene, await scene.started())
    with blaming(NO_RECONNECT):
        await scene.lose_connection("reset")
    await scene.connected(scene.start_connect(), CLEANUP)


async def _failed_starts(times: int, scene: RemoteClientScene) -> None:
    for stage, spoil in times * (
        ("handshake", lambda handshake: handshake.respond(401)),
        ("initialize", Sent.fail),
        ("initialize", lambda initialize: initialize.link.end()),
    ):
        op, held = await scene.held_at(stage, scene.start_connect)
        spoil(held)
        await scene.refused(op, "it connected, though its start-up was made to fail", CLEANUP)
    await scene.connected(scene.start_connect(), CLEANUP)


async def _calls(times: int, scene: RemoteClientScene) -> None:
    """In turn they are cancelled, refused, answered and left to time out."""
    for _ in range(times):
        with blaming(MATCHED):
            calls = [await scene.started(timeout_ms=ms) for ms in (*[60_000] * 3, 1_000)]
        await scene.cancel(calls[0])
        calls[1].sends[0].fail()
        calls[2].sends[0].answer()
        await scene.pass_time(1_000)
        for call, outcome in zip(calls, ("cancelled", "error", "result", "timeout"), strict=True):
            await scene.ends(call, outcome, rule=MATCHED)
    for ended in (scene.ops[0], calls[2]):  # Its connect, too. To cancel them now does nothing.
        await scene.cancel(ended)


async def _idle(times: int, scene: RemoteClientScene) -> None:
    """In turn, the second probe and the first are answered."""
    scene.clock.require(times * 40_000)
    scene.server.link.notify()
    with blaming(IS_ACTIVITY):
        for number in range(times):
            probes = await probes_come(scene, 2 - number % 2)
            await scene.pass_time(1)
            probes[-1].answer()


async def neighbour(scene: RemoteClientScene) -> None:
    """A second client in the adapter connects twice, with the same token and the same call ids."""
    server = scene.neighbour or ScriptedServer(await scene.peer("other-server"), set(), scene.held)
    scene.neighbour, other = server, await scene.open(ROLE, f"client-{len(server.links) + 2}")
    with blaming("remote-startup.own-socket"):
        for name in ("c1", "c2"):
            await other.call("connect", call=name, **scene.target(server.url()))
        await other.call("request", call="r3", method="model/list", params={}, timeout_ms=60_000)


PASTS: dict[str, Past] = {
    "retries-ran-out": run_out,
    "given-up": _given_up,
    "dropped": _dropped,
    "failed-starts": partial(_failed_starts, 1),
    "signed-out": lambda scene: scene.connect_with(ANSWERS["signed-out"], ACCOUNT),
    "account-error": lambda scene: scene.connect_with(Sent.fail, ACCOUNT),
    "calls": partial(_calls, 2),
    "probed": partial(_idle, 1),
    "neighbour": neighbour,
}
LONG_PASTS: dict[str, Past] = {
    "27-failed-starts": partial(_failed_starts, 9),
    "140-calls": partial(_calls, 35),
    "12-silences": partial(_idle, 12),
}


async def _live_through(past: Past, scene: RemoteClientScene) -> None:
    """Leaves the scene as a written case expects to find it."""
    scene.clock.require_virtual()
    if not isinstance(scene, Connected):
        await scene.connect()
    await past(scene)
    if isinstance(scene, Connected):
        scene.server.link.notify()
    else:
        await scene.disconnect()
    await scene.forget()


def varied(*modules: Any, examples: int, pasts: Mapping[str, Any] = PASTS, but: str = "") -> Varied:
    """The written cases of these modules again, `but` for those of that rule."""
    found = [each for module in modules for each in vars(module).values()]
    return Varied(
        "used-and-rude",
        "Written cases again, on a used client, against a server that trickles or fragments.",
        [each for each in found if isinstance(each, LiveCase) and but not in each.rules],
        {name: partial(_live_through, past) for name, past in pasts.items()},
        (TRICKLES, FRAGMENTS, SPRAWLS),
        examples,
    )
