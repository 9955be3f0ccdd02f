"""One live generation, and what a retired one may not do."""

from collections.abc import Callable
from functools import partial
from typing import Any

from wiregate.areas.remote import ROLE
from wiregate.areas.remote.client.calls import started
from wiregate.areas.remote.client.monitors import STALE
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.route_scene import RouteScene
from wiregate.areas.remote.client.scene import DOWN, Connected, RemoteClientScene
from wiregate.areas.remote.client.scripted import refuse
from wiregate.areas.remote.client.stages import (
    BUDGET_MS,
    CLEANUP,
    EACH_STAGE,
    cleaned_up,
    stall_at,
)
from wiregate.live.cases import case
from wiregate.live.manners import DEAF


@case("remote-startup.one-generation")
async def connect_replaces_the_connection(scene: Connected) -> None:
    """The old socket is closed, the generation rises, and calls use the new socket."""
    old = scene.server.link
    op, initialize = await scene.connect_held("initialize")
    await scene.until(lambda: old.hung_up, "the old socket to close")
    await scene.expect_state("connecting")
    initialize.answer()
    await scene.connected(op)
    await scene.round_trip()


async def _overlap(scene: RouteScene, stage: str, method: str) -> tuple[Op, Op]:
    first, held = await stall_at(scene, stage)
    second = scene.start_connect() if method == "connect" else scene.start(method)
    await scene.settle()
    if stage in ("lookup", "token") or not first.reply:
        scene.proceed(held)
    await scene.until(lambda: first.reply and second.reply, "both ops to end")
    await scene.settle()
    return first, second


@case(STALE, "remote-startup.one-generation", each=EACH_STAGE)
async def connect_during_a_start_up(scene: RouteScene, stage: str) -> None:
    """However the two attempts are ordered, one socket and a ready status are left."""
    first, second = await _overlap(scene, stage, "connect")
    scene.check("ok" in (first.outcome, second.outcome), "neither attempt succeeded")
    rule = "remote-startup.one-generation"
    await scene.until(lambda: scene.open_links() == 1, "exactly one open socket", rule=rule)
    scene.mark_ready()
    await scene.pass_time(20_000, 200)
    scene.equal((scene.state, (await scene.status())["state"]), ("ready", "ready"), "status")
    await scene.round_trip()


@case(STALE, CLEANUP, each=EACH_STAGE)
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
    await started(scene, "turn/start")
    socket = scene.server.link.socket
    before = len(socket.received)
    if quits:
        await scene.close(scene.client)
        scene.client = await scene.open(ROLE)
    else:
        scene.start("disconnect")
    await scene.until(lambda: socket.closed or socket.received[before:], "the socket to close")
    scene.equal(socket.received[before:], [], "list of last messages")


@case(
    *("remote-startup.one-generation", "remote-retry.ends-promptly", CLEANUP),
    each={how: how for how in ("connect", "disconnect", "failure")},
)
async def server_answers_no_close(scene: RemoteClientScene, how: str) -> None:
    """The socket is left though its Close frame gets no answer, and calls do not wait for one."""
    scene.journal.manners |= {DEAF}
    if how == "failure":
        op, initialize = await scene.connect_held("initialize")
        initialize.fail()
    else:
        await scene.connect()
        call = await started(scene)
        op = scene.start_connect() if how == "connect" else scene.start(how)
        await scene.journal.wait(lambda: call.reply, 1)
        await scene.eventually(
            lambda: call.reply, "the call to end", 5_000, "remote-retry.ends-promptly"
        )
    rule = CLEANUP if how == "failure" else None
    await scene.journal.wait(lambda: op.reply, 1)  # A cap must not overtake a new connection.
    await scene.eventually(lambda: op.reply, f"{op.method} to end", BUDGET_MS, rule)
    old = scene.server.links[0]
    await scene.connected(op if how == "connect" else scene.start_connect(), rule)
    call = await started(scene)
    old.socket.wire.drop()
    await scene.pass_time(20_000, 200)
    call.sends[0].answer()
    await scene.ends(call, "result", rule=STALE)
    scene.equal(scene.state, "ready", "state, once the old socket has ended", STALE)


@case(STALE, "remote-startup.stage-caps", "remote-startup.budget")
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
        await scene.until(partial(getattr, earlier, "reply"), "the attempt to end")
        scene.hold.update(ends)
        op = scene.start_connect()
        for each in ends:
            held = await scene.reach(each, op)
            await scene.cancel(earlier)
            await scene.pass_time(14_700)
            scene.proceed(held)
        await scene.connected(op)
        scene.equal((await scene.status()).get("account"), "signed-in", "account")


@case("remote-startup.one-generation", STALE)
async def three_attempts_overlap(scene: RemoteClientScene) -> None:
    """Two more begin while the first waits, with or without a pause. One socket is left."""
    for pause in (False, True):
        first, held = await scene.connect_held("initialize")
        scene.hold.add("initialize")
        ops = [first, scene.start_connect()]
        if pause:
            await scene.settle()
        ops.append(scene.start_connect())
        await scene.settle()
        scene.hold.clear()
        for each in (held, *scene.held.drain()):
            each.answer()
        for op in ops:
            await scene.until(partial(getattr, op, "reply"), "each attempt to end")
        await scene.until(lambda: scene.open_links() == 1, "exactly one open socket")
        await scene.expect_state("ready", rule=STALE)
        scene.mark_ready()
        await scene.round_trip()


@case("remote-startup.one-generation", "remote-retry.ends-promptly", CLEANUP)
async def failed_connect_leaves_no_orphan(scene: RouteScene) -> None:
    """The old generation is closed with its calls. After ill-formed input it may still be ready."""
    urls = (f"{scene.server.url()}/?a=b", "no URL")
    ill_formed = [*({"url": url} for url in urls), {"server_root": ""}, {"token_file": "token"}]
    for changes in (
        *ill_formed,
        {"token_file": str(scene.folder / "missing")},
        {"url": f"ws://127.0.0.1:{scene.dead_port()}"},
    ):
        await scene.connected(scene.start_connect(), CLEANUP)
        old, call = scene.server.link, await started(scene)
        before, op = await scene.status(), scene.start_connect(**changes)
        await scene.until(partial(getattr, op, "reply"), "the attempt to end")
        after = await scene.status()
        untouched = (after["state"], after["generation"]) == ("ready", before["generation"])
        if untouched and changes in ill_formed:
            await scene.round_trip()
        else:
            await old.socket.wait_closed("the old socket to close")
            await scene.ends(call, "closed", "cancelled", rule="remote-retry.ends-promptly")
            await scene.expect_state(*DOWN, rule=CLEANUP)
