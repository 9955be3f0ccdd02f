"""Start-up: its stages, its budget and how it fails."""

from typing import Any

from wiregate.areas.remote.client.calls import MALFORMED, distract
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.route_scene import RouteScene
from wiregate.areas.remote.client.scene import DOWN, RemoteClientScene
from wiregate.areas.remote.client.scripted import OVERLOAD, SIGNED_OUT, refuse
from wiregate.areas.remote.client.stages import (
    BUDGET_MS,
    CAPS_MS,
    CLEANUP,
    EACH_STAGE,
    STAGES,
    cleaned_up,
    dawdle,
    ends_at_cap,
    stall_at,
)
from wiregate.engine.errors import Violation
from wiregate.engine.link import JsonObject
from wiregate.live.cases import case
from wiregate.live.faults import Fault
from wiregate.live.scene import blaming
from wiregate_ref.retry import MAX_SENDS

SIGNED_IN = ({"result": {"account": {"type": "apiKey"}, "requiresOpenaiAuth": True}}, "signed-in")


@case("remote-startup.sequence")
async def initialize_then_account_then_ready(scene: RemoteClientScene) -> None:
    """Each step waits for the answer to the one before."""
    scene.hold.add("account")
    op, initialize = await scene.connect_held("initialize")
    await distract(scene, initialize)
    methods = [call.method for call in initialize.link.rpc.calls]
    scene.equal(methods, ["initialize"], "list of messages")
    initialize.reply({})
    account = await scene.reach("account", op)
    await distract(scene, account)
    scene.equal((op.outcome, scene.state), (None, "connecting"), "outcome and state so far")
    account.answer()
    await scene.connected(op)


@case(
    "remote-startup.stage-caps", CLEANUP, each={stage: stage for stage in (*STAGES[1:-1], "dial")}
)
async def stalled_stage_times_out(scene: RouteScene, stage: str) -> None:
    """The attempt fails when the stage reaches its cap, and no sooner."""
    op, held = await stall_at(scene, stage)
    await ends_at_cap(scene, op, stage, held)
    await scene.ends(op, "timeout")
    await cleaned_up(scene, held)


@case("remote-startup.stage-caps", each={stage: stage for stage in CAPS_MS})
async def slow_stage_succeeds(scene: RouteScene, stage: str) -> None:
    """A stage that starts after 4 s, and takes nearly its whole cap, is in time."""
    earlier = {"initialize": "handshake", "account": "initialize"}.get(stage, "lookup")
    slow = {} if earlier == "lookup" and earlier not in scene.hooks else {earlier: 4_000}
    op, held = await _spend(scene, slow, stage)
    await scene.pass_time(CAPS_MS[stage] - 1 - scene.clock.slack_ms)
    scene.proceed(held)
    await scene.connected(op)
    scene.equal((await scene.status()).get("account"), "signed-in", "account")


async def _spend(scene: RouteScene, spent_ms: dict[str, int], last: str) -> tuple[Op, Any]:
    """Spend these times in these stages, and stall at the last."""
    scene.require_stages(*spent_ms, last)
    scene.hold.update(spent_ms, [last])
    op = scene.start_connect(scene.server.url("localhost" if "lookup" in scene.hooks else None))
    for stage, time_ms in spent_ms.items():
        held = await scene.reach(stage, op)
        await scene.pass_time(time_ms)
        scene.proceed(held)
    return op, await scene.reach(last, op)


@case(
    "remote-startup.budget",
    CLEANUP,
    each={
        "lookup": ({}, "lookup"),
        "token": ({"lookup": 41_000}, "token"),
        "handshake": ({"lookup": 35_000}, "handshake"),
        "initialize": ({"lookup": 25_000, "handshake": 10_000}, "initialize"),
        "account": ({"lookup": 12_000, "handshake": 11_000, "initialize": 11_000}, "account"),
    },
)
async def budget_runs_out(scene: RouteScene, plan: tuple[dict[str, int], str]) -> None:
    """Earlier stages are slow, so the 45 s end before this stage's own cap does."""
    op, held = await _spend(scene, *plan)
    await scene.due(lambda: op.reply, "the timeout", op.since_ms, BUDGET_MS)
    await scene.ends(op, "timeout")
    await cleaned_up(scene, held)


async def _ready_with(scene: RemoteClientScene, op: Op, account: str) -> None:
    await scene.connected(op)
    scene.equal((await scene.status()).get("account"), account, "account")
    await scene.round_trip()


@case(
    "remote-startup.account",
    each={
        "signed-out": ({"result": SIGNED_OUT}, "signed-out"),
        "needs-no-account": (
            {"result": {"account": None, "requiresOpenaiAuth": False}},
            "signed-out",
        ),
        "error": ({"error": {"code": -32603, "message": "Internal error"}}, "unavailable"),
        "no-such-method": (
            {"error": {"code": -32601, "message": "401 Unauthorized"}},
            "unavailable",
        ),
    },
)
async def account_does_not_matter(scene: RemoteClientScene, answer: tuple[JsonObject, str]) -> None:
    """The client is ready, and says what it knows of the account, whatever it knew before."""
    for members, shown in (answer, SIGNED_IN, answer):
        op, account = await scene.connect_held("account")
        account.respond(members)
        await _ready_with(scene, op, shown)


@case("remote-startup.account", "remote-startup.stage-caps")
async def silent_account_read(scene: RemoteClientScene) -> None:
    """After 15 s, with budget left, the client is ready and the account unavailable."""
    await scene.connect()
    op, account = await scene.connect_held("account")
    await ends_at_cap(scene, op, "account", account)
    await _ready_with(scene, op, "unavailable")


@case("remote-startup.account", "remote-retry.four-sends")
async def account_stays_overloaded(scene: RemoteClientScene) -> None:
    """However often it is sent, the client is then ready and the account unavailable."""
    op, account = await scene.connect_held("account")
    scene.hold.add("account")
    for _ in range(MAX_SENDS):
        account.overload()
        await scene.eventually(lambda: op.reply or scene.held.untaken, "a send or the end", 2_000)
        if op.reply:
            return await _ready_with(scene, op, "unavailable")
        account = scene.held.untaken.pop()
    raise Violation("the account read was sent a fifth time", "remote-retry.four-sends")


@case("remote-startup.stage-caps", "remote-startup.account")
async def account_retry_keeps_the_cap(scene: RemoteClientScene) -> None:
    """The read is overloaded after 5 s, and a second send gets no answer. The 15 s cover both."""
    op, account = await scene.connect_held("account")
    began_by_ms = scene.clock.now_ms() - op.since_ms
    await scene.pass_time(5_000)
    scene.hold.add("account")
    account.overload()
    await scene.pass_time(2_000)
    if not op.reply:  # It need not retry.
        what = "the end of the account stage"
        await scene.due(lambda: op.reply, what, op.since_ms, CAPS_MS["account"], began_by_ms)
    with blaming("remote-startup.account"):
        await _ready_with(scene, op, "unavailable")


@case(
    "remote-startup.category",
    CLEANUP,
    each={
        **{str(status): (status, ("auth",)) for status in (401, 403)},
        **{str(n): (n, ("upgrade", "network")) for n in (200, 404, 429, 503)},
        **{str(fault): (fault, ("network",)) for fault in (Fault.DROP, Fault.RESET)},
    },
)
async def handshake_fails(
    scene: RemoteClientScene, fault: tuple[int | Fault, tuple[str, ...]]
) -> None:
    """The category tells a rejected token from any other failure, and nothing is retried."""
    answer, categories = fault
    op, handshake = await scene.connect_held("handshake")
    if isinstance(answer, Fault):
        # An HTTP library may repeat a request that got no byte in answer.
        scene.server.peer.route("GET", "*", lambda again: again.fail(answer))
        handshake.fail(answer)
        await scene.ends(op, *categories)
        return
    refuse(handshake, answer)
    await scene.ends(op, *categories)
    await cleaned_up(scene)


@case("remote-startup.category", CLEANUP)
async def nothing_listens(scene: RouteScene) -> None:
    """A refused TCP connection is a network failure, and nothing is tried again by itself."""
    await scene.fails_unsent(scene.start_connect(f"ws://127.0.0.1:{scene.dead_port()}"), "network")
    dials = scene.count("dial")
    await scene.pass_time(60_000, 1)
    scene.equal(scene.count("dial"), dials, "number of dials", CLEANUP)


@case("remote-startup.category", CLEANUP)
async def each_cause_has_its_category(scene: RouteScene) -> None:
    """Rarer causes, one after another, so that none may be told as the one before."""
    for status in (400, 403, 402, 407, 408, 401, 426, 500, 504):
        wanted = ("auth",) if status in (401, 403) else ("upgrade", "network")
        await scene.ends(await scene.turned_away(status=status), *wanted)
    op, handshake = await scene.connect_held("handshake")
    handshake.start_stream({"www-authenticate": "Basic", "retry-after": "1"}, 401)
    handshake.write(b"certificate timeout " * 500)
    handshake.end()
    await scene.ends(op, "auth")
    op, handshake = await scene.connect_held("handshake")
    dawdle(handshake)
    handshake.wire.drop()
    await scene.ends(op, "network", "upgrade")
    for stage, category in (("initialize", "initialize"), ("account", "account-read")):
        for how, code in (("close", 1000), ("linger", 1008), ("reset", 0)):
            op, held = await scene.connect_held(stage)
            held.link.end(how, "401 Unauthorized", code)
            await scene.ends(op, category, "closed")
    hangs_up = await scene.peer("other-server")
    hangs_up.mute, op = True, scene.start_connect(f"wss://127.0.0.1:{hangs_up.port}")
    await scene.until(lambda: hangs_up.connections or op.reply, "a connection")
    await scene.settle()
    await hangs_up.close()  # TLS fails, and no certificate is to blame.
    await scene.ends(op, "network")
    op, initialize = await scene.connect_held("initialize")
    initialize.respond(MALFORMED["result-and-another-error"])
    await scene.eventually(lambda: op.reply, "the attempt to end", CAPS_MS["initialize"] + 1_000)
    scene.check(op.outcome != "ok", "a malformed reply initialized it", "remote-retry.malformed")


@case(
    "remote-startup.category",
    CLEANUP,
    each={"error": {"code": -32600, "message": "Invalid request"}, "overload": OVERLOAD},
)
async def initialize_fails(scene: RemoteClientScene, error: JsonObject) -> None:
    """Any error for initialize, which is not a read, ends the attempt as `initialize`."""
    op, initialize = await scene.connect_held("initialize")
    initialize.respond({"error": error})
    await scene.ends(op, "initialize")
    await cleaned_up(scene)


@case(
    "remote-startup.category",
    each={"initialize": ("initialize", "initialize"), "account": ("account", "account-read")},
)
async def closed_during_start_up(scene: RemoteClientScene, where: tuple[str, str]) -> None:
    """The attempt fails at once, and not in the other stage's category."""
    op, held = await scene.connect_held(where[0])
    held.link.end("drop")
    await scene.ends(op, where[1], "closed")
    await cleaned_up(scene)
    op, held = await scene.connect_held(where[0])
    held.answer()
    held.link.end("close")  # With the answer, so that it falls between two steps.
    await scene.until(lambda: op.reply, "the attempt to end")
    await scene.expect_state(*DOWN, rule=CLEANUP)


@case("remote-startup.cancel", CLEANUP, each=EACH_STAGE | {"dial": "dial"})
async def cancelled_attempt(scene: RouteScene, stage: str) -> None:
    """It ends as cancelled with no time passing, and does not go on when its stage is answered."""
    op, held = await stall_at(scene, stage)
    await scene.cancel(op)
    await scene.ends(op, "cancelled")
    await cleaned_up(scene, held)
