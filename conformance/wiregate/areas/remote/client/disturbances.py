"""Each event at each point where the client waits, and each past, followed by a check-up."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from wiregate.areas.remote.client.calls import FOUR_SENDS, MATCHED, begin_wait
from wiregate.areas.remote.client.ops import Op, RpcCall
from wiregate.areas.remote.client.pasts import LONG_PASTS, PASTS, Past, check_up, neighbour
from wiregate.areas.remote.client.scene import CLEANUP, ONE, PROMPTLY, Connected, RemoteClientScene
from wiregate.areas.remote.client.scripted import Sent
from wiregate.areas.remote.client.silence import IDLE_PROBE, probes_come
from wiregate.live.cases import case
from wiregate.live.holds import Disturb, Event, Hold, crossed

SEQUENCE = "remote-startup.sequence"


class DisturbedScene(RemoteClientScene):
    """`spared` are the ops that no event so far has had a right to end."""

    async def setup(self) -> None:
        await super().setup()
        self.spared: list[Op] = []

    def ending(self, end: Callable[..., object], **changes: str) -> None:
        self.spared.clear()
        end(**changes)

    async def cancel_one(self) -> None:
        if self.spared:
            await self.cancel(self.spared.pop(0))


@asynccontextmanager
async def _held(stage: str, scene: DisturbedScene, overload: bool = False) -> AsyncIterator[None]:
    op, held = await scene.connect_held(stage)
    scene.spared.append(op)
    if overload:
        held.overload()
        await scene.settle()
    yield
    if not overload:
        scene.proceed(held)


@asynccontextmanager
async def _two_calls(scene: DisturbedScene) -> AsyncIterator[None]:
    """Two reads wait for their retries, and a mutation for its reply."""
    await scene.connect()
    calls = [await scene.started(method) for method in ("model/list",) * 2 + ("turn/start",)]
    scene.spared += calls
    for call in calls[:2]:
        await begin_wait(scene, call)
    yield


@asynccontextmanager
async def _second_probe(scene: DisturbedScene) -> AsyncIterator[None]:
    await scene.connect()
    scene.spared.append(await scene.started("turn/start"))
    _, probe = await probes_come(scene)
    yield
    await scene.pass_time(1)
    probe.answer()


HOLDS: dict[str, Hold] = {
    **{stage: partial(_held, stage) for stage in ("handshake", "initialize", "account")},
    "account-retry": partial(_held, "account", overload=True),
    "retries": _two_calls,
    "second-probe": _second_probe,
}
EVENTS: dict[str, Event] = {
    "connect": lambda scene: scene.ending(scene.start_connect),
    "failing-connect": lambda s: s.ending(s.start_connect, token_file=f"{s.token_file}2"),
    "disconnect": lambda scene: scene.ending(partial(scene.start, "disconnect")),
    "drop": lambda scene: scene.ending(lambda: [link.end() for link in scene.server.open_links]),
    "cancel": DisturbedScene.cancel_one,
    "call": lambda scene: scene.call("turn/start"),
    "neighbour": neighbour,
}
SHORT = ("failed-starts", "calls", "probed")  # A long past has these.
LONGEST = {name: past for name, past in PASTS.items() if name not in SHORT} | LONG_PASTS
ENDINGS = ("connect", "disconnect", "drop", "cancel")
# Written cases have these, or they differ from another pair in nothing that a client can tell.
COVERED = {
    "handshake": ENDINGS,
    "initialize": (*ENDINGS, "neighbour"),
    "account": (*ENDINGS, "neighbour", "failing-connect"),
    "account-retry": ("neighbour", "call"),
    "retries": ("call",),
    "second-probe": ("call", "cancel"),
}


@crossed(ONE, PROMPTLY, CLEANUP, SEQUENCE, holds=HOLDS, events=EVENTS, covered=COVERED, examples=3)
async def while_it_waits(scene: DisturbedScene, disturb: Disturb) -> None:
    """Every op ends, those that were spared succeed, and the status is true of the sockets."""
    await disturb()
    await scene.outwait_retries()
    others = [op for op in scene.ops if not isinstance(op, RpcCall)]
    await scene.all_end(others)
    scene.mark_ready()
    scene.server.on_request = Sent.answer
    for sent in (sent for sent in scene.server.sent if not sent.replies):
        sent.answer()
    await scene.all_end(scene.ops, rule=PROMPTLY)
    for op in scene.spared:
        beside = "remote-startup.own-socket" if scene.neighbour else PROMPTLY
        await scene.ends(op, "ok", "result", rule=beside)
    await scene.settle()
    await scene.until(
        lambda: scene.open_links() == (scene.state == "ready") and scene.state != "connecting",
        "one open socket if it is ready, and none if it is down",
    )
    if scene.state != "ready":
        await scene.connected(scene.start_connect(), CLEANUP)
    scene.server.on_request = lambda _sent: None
    await check_up(scene)


@case(CLEANUP, FOUR_SENDS, MATCHED, IDLE_PROBE, each=LONGEST)
async def after_a_past(scene: Connected, past: Past) -> None:
    """Retries and the watchdog then work as they do on a new client."""
    await past(scene)
    await check_up(scene)
