"""Each event at each point where the client waits, and each past, followed by a check-up."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from wiregate.areas.remote.client.calls import LONGER_THAN_ANY_WAIT_MS, begin_wait, started
from wiregate.areas.remote.client.ops import Op, RpcCall
from wiregate.areas.remote.client.pasts import (
    CLEANUP,
    IDLE_PROBE,
    LONG_PASTS,
    PASTS,
    Past,
    check_up,
    neighbour,
)
from wiregate.areas.remote.client.scene import Connected, RemoteClientScene
from wiregate.areas.remote.client.scripted import Sent
from wiregate.areas.remote.client.watchdog import probed_twice
from wiregate.live.cases import case
from wiregate.live.holds import Disturb, Event, Hold, crossed

ONE, PROMPTLY = "remote-startup.one-generation", "remote-retry.ends-promptly"


class DisturbedScene(RemoteClientScene):
    """`spared` are the ops that no event so far has had a right to end."""

    async def setup(self) -> None:
        await super().setup()
        self.spared: list[Op] = []

    def end_connection(self, how: str) -> None:
        self.spared.clear()
        if how == "drop":
            for link in self.server.open_links:
                link.end()
        elif how == "disconnect":
            self.start(how)
        else:
            self.start_connect(
                **({} if how == "connect" else {"token_file": f"{self.token_file}2"})
            )

    async def cancel_one(self) -> None:
        if self.spared:
            await self.cancel(self.spared.pop(0))


@asynccontextmanager
async def _in_stage(
    stage: str, scene: DisturbedScene, overload: bool = False
) -> AsyncIterator[None]:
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
    calls = [await started(scene, method) for method in ("model/list",) * 2 + ("turn/start",)]
    scene.spared += calls
    for call in calls[:2]:
        await begin_wait(scene, call)
    yield


@asynccontextmanager
async def _second_probe(scene: DisturbedScene) -> AsyncIterator[None]:
    op = await scene.connect()
    scene.spared.append(await started(scene, "turn/start"))
    probe = await probed_twice(scene, op.since_ms)
    yield
    await scene.pass_time(1)
    probe.answer()


HOLDS: dict[str, Hold] = {
    **{stage: partial(_in_stage, stage) for stage in ("handshake", "initialize", "account")},
    "account-retry": partial(_in_stage, "account", overload=True),
    "retries": _two_calls,
    "second-probe": _second_probe,
}
EVENTS: dict[str, Event] = {
    **{
        how: partial(DisturbedScene.end_connection, how=how)
        for how in ("connect", "failing-connect", "disconnect", "drop")
    },
    "cancel": DisturbedScene.cancel_one,
    "call": lambda scene: scene.call("turn/start"),
    "neighbour": neighbour,
}


SHORT = ("failed-starts", "calls", "probed")  # A long past has these.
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


@crossed(
    ONE,
    PROMPTLY,
    CLEANUP,
    "remote-startup.sequence",
    holds=HOLDS,
    events=EVENTS,
    covered=COVERED,
    examples=3,
)
async def while_it_waits(scene: DisturbedScene, disturb: Disturb) -> None:
    """Every op ends, those that were spared succeed, and the status is true of the sockets."""
    await disturb()
    await scene.pass_time(LONGER_THAN_ANY_WAIT_MS)
    others = [op for op in scene.ops if not isinstance(op, RpcCall)]
    await scene.until(lambda: all(op.reply for op in others), "every connect and disconnect to end")
    scene.mark_ready()
    scene.server.on_request = Sent.answer
    for sent in (sent for sent in scene.server.sent if not sent.replies):
        sent.answer()
    await scene.until(lambda: all(op.reply for op in scene.ops), "every call to end", rule=PROMPTLY)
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


@case(
    CLEANUP,
    "remote-retry.four-sends",
    "remote-retry.matched-by-id",
    IDLE_PROBE,
    each={name: past for name, past in PASTS.items() if name not in SHORT} | LONG_PASTS,
)
async def after_a_past(scene: Connected, past: Past) -> None:
    """Retries and the watchdog then work as they do on a new client."""
    await past(scene)
    await check_up(scene)
