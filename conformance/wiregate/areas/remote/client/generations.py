"""One live generation, and what a retired one may not do."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from wiregate.areas.remote import ROLE
from wiregate.areas.remote.client.monitors import STALE
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.route_scene import RouteScene
from wiregate.areas.remote.client.scene import (
    CLEANUP,
    DOWN,
    ONE,
    PROMPTLY,
    Connected,
    RemoteClientScene,
)
from wiregate.areas.remote.client.scripted import refuse
from wiregate.areas.remote.client.stages import BUDGET_MS, STAGE_CAPS, STAGES, cleaned_up, stall_at
from wiregate.live.cases import also, case
from wiregate.live.manners import DEAF


@case(ONE)
async def connect_replaces_the_connection(scene: Connected) -> None:
    """The old socket is closed, the generation rises, and calls use the new socket."""
    old = scene.server.link
    op, initialize = await scene.connect_held("initialize")
    await scene.until(lambda: old.hung_up, "the old socket to close")
    await scene.expect_state("connecting")
    await scene.completes(op, initialize)
    await scene.round_trip()


async def _overlap(scene: RouteScene, stage: str, *steps: str) -> None:
    """These steps are taken while an attempt waits at the stage, which is then answered."""
    first, held = await stall_at(scene, stage)
    scene.hold.update([stage] if steps[1:] else [])  # Of three attempts, all wait there.
    for step in (*steps, "pause"):
        if step == "pause":
            await scene.settle()
        else:
            (scene.start_connect if step == "connect" else partial(scene.start, step))()
    if stage != "handshake" or not first.reply:  # Or else nobody wants that upgrade.
        scene.proceed(held)
    scene.let_go()
    await scene.all_end(scene.ops)
    await scene.settle()


@also("three-attempts-in-turn", given=("initialize", ["connect", "pause"]))
@also("three-attempts-at-once", given=("initialize", ["connect"]))
@case(STALE, ONE, each=STAGES)
async def connect_during_a_start_up(
    scene: RouteScene, stage: str, more: Sequence[str] = ()
) -> None:
    """However the attempts are ordered, one socket and a ready status are left."""
    await _overlap(scene, stage, *more, "connect")
    scene.check(any(op.outcome == "ok" for op in scene.ops), "no attempt succeeded")
    await scene.until(lambda: scene.open_links() == 1, "exactly one open socket", rule=ONE)
    scene.mark_ready()
    await scene.pass_time(20_000, 200)
    scene.equal((scene.state, (await scene.status())["state"]), ("ready", "ready"), "status")
    await scene.round_trip()


@case(STALE, CLEANUP, each=STAGES)
async def disconnect_during_a_start_up(scene: RouteScene, stage: str) -> None:
    """The attempt does not come back to life after the disconnect."""
    await _overlap(scene, stage, "disconnect")
    scene.equal((await scene.status())["state"], "disconnected", "state")
    await cleaned_up(scene)


@case(STALE)
async def old_socket_closes_late(scene: Connected) -> None:
    """The old socket's end and its timers change nothing for the new generation."""
    old = scene.server.link
    await scene.pass_time(20_000, 100)
    await scene.connect()
    status, published = await scene.status(), len(scene.published)
    old.end("close")
    await scene.pass_time(25_000, 500)
    scene.equal(await scene.status(), status, "status")
    scene.equal([s for s in scene.published[published:] if s != status], [], "list of new statuses")


@case("remote-startup.own-socket")
async def two_clients(scene: Connected) -> None:
    """A second client gets its own socket, and closes only that."""
    mine, other = scene.server.link, await scene.open(ROLE, "other-client", **scene.open_params())
    await other.call("connect", call="other", **scene.target())
    scene.equal(len(scene.server.open_links), 2, "number of open sockets")
    await other.call("disconnect")
    await scene.until(lambda: scene.server.open_links == [mine], "only its own socket to close")
    await scene.close(other)
    await scene.round_trip()


@case("remote-startup.server-left-alone", each={"disconnect": False, "quit": True})
async def leaving_sends_nothing(scene: Connected, quits: bool) -> None:
    """The client closes its socket, and sends nothing first, not even to end a turn."""
    await scene.started("turn/start")
    socket = scene.server.link.socket
    before = len(socket.received)
    if quits:
        await scene.close(scene.client)
        scene.client = await scene.open(ROLE)
    else:
        scene.start("disconnect")
    await scene.until(lambda: socket.closed or socket.received[before:], "the socket to close")
    scene.equal(socket.received[before:], [], "list of last messages")


@case(ONE, PROMPTLY, CLEANUP, each=("connect", "disconnect", "failure"))
async def server_answers_no_close(scene: RemoteClientScene, how: str) -> None:
    """The socket is left though its Close frame gets no answer, and calls do not wait for one."""
    scene.journal.manners |= {DEAF}
    if how == "failure":
        op, initialize = await scene.connect_held("initialize")
        initialize.fail()
    else:
        await scene.connect()
        call = await scene.started()
        op = scene.start_connect() if how == "connect" else scene.start(how)
        await scene.shortly(lambda: call.reply, 1)
        await scene.eventually(lambda: call.reply, "the call to end", 5_000, PROMPTLY)
    rule = CLEANUP if how == "failure" else None
    await scene.shortly(lambda: op.reply, 1)  # A cap must not overtake a new connection.
    await scene.eventually(lambda: op.reply, f"{op.method} to end", BUDGET_MS, rule)
    old = scene.server.links[0]
    await scene.connected(op if how == "connect" else scene.start_connect(), rule)
    call = await scene.started()
    old.socket.wire.drop()
    await scene.pass_time(20_000, 200)
    await scene.answered(call, STALE)
    scene.equal(scene.state, "ready", "state, once the old socket has ended", STALE)


@case(STALE, STAGE_CAPS, "remote-startup.budget")
async def earlier_attempt_leaves_nothing(scene: RemoteClientScene) -> None:
    """However it ended, neither its timers nor a late cancel end a next one that takes 44 s."""
    scene.clock.require(1_000_000)
    ends: dict[str, Callable[[Op, Any], object]] = {
        "handshake": lambda _op, held: refuse(held, 503),
        "initialize": lambda _op, held: held.link.end(),
        "account": lambda _op, held: held.answer(),
    }
    cancels = dict.fromkeys(ends, lambda op, _: scene.client.start("cancel", call=op.name))
    for stage, end in (*ends.items(), *cancels.items()):
        earlier, held = await scene.connect_held(stage)
        await scene.pass_time(4_000)
        end(earlier, held)
        await earlier.call
        scene.hold.update(ends)
        op = scene.start_connect()
        for each in ends:
            held = await scene.reach(each, op)
            await scene.cancel(earlier)
            await scene.pass_time(14_700)
            scene.proceed(held)
        await scene.connected(op)
        scene.equal((await scene.status()).get("account"), "signed-in", "account")


@case(ONE, PROMPTLY, CLEANUP)
async def failed_connect_leaves_no_orphan(scene: RouteScene) -> None:
    """The old generation is closed with its calls. After ill-formed input it may still be ready."""
    urls = (f"{scene.server.url()}/?a=b", "no URL")
    ill_formed = [*({"url": url} for url in urls), {"server_root": ""}, {"token_file": "token"}]
    dead = f"ws://127.0.0.1:{scene.dead_port()}"
    for changes in (*ill_formed, {"token_file": str(scene.folder / "missing")}, {"url": dead}):
        await scene.connected(scene.start_connect(), CLEANUP)
        old, call = scene.server.link, await scene.started()
        before = await scene.status()
        await scene.start_connect(**changes).call
        after = await scene.status()
        untouched = (after["state"], after["generation"]) == ("ready", before["generation"])
        if untouched and changes in ill_formed:
            await scene.round_trip()
        else:
            await old.socket.wait_closed("the old socket to close")
            await scene.ends(call, "closed", "cancelled", rule=PROMPTLY)
            await scene.expect_state(*DOWN, rule=CLEANUP)
