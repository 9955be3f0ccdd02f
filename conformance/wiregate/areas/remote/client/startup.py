"""Start-up: its stages, their caps and its budget."""

from wiregate.areas.remote.client.calls import FOUR_SENDS, distract
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.route_scene import RouteScene
from wiregate.areas.remote.client.scene import ACCOUNT, CLEANUP, RemoteClientScene
from wiregate.areas.remote.client.scripted import SIGNED_OUT
from wiregate.areas.remote.client.stages import (
    BUDGET_MS,
    CAPS_MS,
    STAGE_CAPS,
    STAGES,
    cleaned_up,
    ends_at_cap,
    stall_at,
)
from wiregate.engine.errors import Violation
from wiregate.engine.link import JsonObject
from wiregate.live.cases import also, case
from wiregate.live.scene import blaming
from wiregate_ref.retry import MAX_SENDS

# The last stage, and how long earlier ones take, so that the 45 s end before its own cap does.
OVER_BUDGET = {
    "lookup": ("lookup", {}),
    "token": ("token", {"lookup": 41_000}),
    "handshake": ("handshake", {"lookup": 35_000}),
    "initialize": ("initialize", {"lookup": 25_000, "handshake": 10_000}),
    "account": ("account", {"lookup": 12_000, "handshake": 11_000, "initialize": 11_000}),
}
SIGNED_IN = ({"result": {"account": {"type": "apiKey"}, "requiresOpenaiAuth": True}}, "signed-in")
NO_ACCOUNT = {
    "signed-out": ({"result": SIGNED_OUT}, "signed-out"),
    "needs-no-account": ({"result": SIGNED_OUT | {"requiresOpenaiAuth": False}}, "signed-out"),
    "error": ({"error": {"code": -32603, "message": "Internal error"}}, "unavailable"),
    "no-such-method": ({"error": {"code": -32601, "message": "401 Unauthorized"}}, "unavailable"),
}


@case("remote-startup.sequence")
async def initialize_then_account_then_ready(scene: RemoteClientScene) -> None:
    """Each step waits for the answer to the one before."""
    scene.hold.add("account")
    op, initialize = await scene.connect_held("initialize")
    early = scene.call("model/list")
    await distract(scene, initialize)
    await scene.give_time()
    await scene.cancel(early)
    methods = [call.method for call in initialize.link.rpc.calls]
    scene.equal(methods, ["initialize"], "list of messages")
    initialize.reply({})
    account = await scene.reach("account", op)
    await distract(scene, account)
    await scene.give_time()
    scene.equal((op.outcome, scene.state), (None, "connecting"), "outcome and state so far")
    await scene.completes(op, account)


@also("budget-runs-out", "remote-startup.budget", CLEANUP, each=OVER_BUDGET)
@case(STAGE_CAPS, CLEANUP, each=("token", "dial", "handshake", "initialize"))
async def stalled_stage_times_out(
    scene: RouteScene, stage: str, spent_ms: dict[str, int] | None = None
) -> None:
    """The attempt fails at the stage's cap, or at 45 s after slow earlier stages, and no sooner."""
    op, held = await stall_at(scene, stage, **spent_ms or {})
    if spent_ms is None:
        await ends_at_cap(scene, op, stage, held)
    else:
        await scene.due(lambda: op.reply, "the timeout", op.since_ms, BUDGET_MS)
    await scene.ends(op, "timeout")
    await cleaned_up(scene, held)


@case(STAGE_CAPS, each=tuple(CAPS_MS))
async def slow_stage_succeeds(scene: RouteScene, stage: str) -> None:
    """A stage that starts after 4 s, and takes nearly its whole cap, is in time."""
    earlier = {"initialize": "handshake", "account": "initialize"}.get(stage, "lookup")
    slow = {} if earlier == "lookup" and earlier not in scene.hooks else {earlier: 4_000}
    op, held = await stall_at(scene, stage, **slow)
    await scene.pass_time(CAPS_MS[stage] - 1 - scene.clock.slack_ms)
    scene.proceed(held)
    await _ready_with(scene, op, "signed-in")


async def _ready_with(scene: RemoteClientScene, op: Op, account: str) -> None:
    await scene.connected(op)
    scene.equal((await scene.status()).get("account"), account, "account")
    await scene.round_trip()


@case(ACCOUNT, each=NO_ACCOUNT)
async def account_does_not_matter(scene: RemoteClientScene, answer: tuple[JsonObject, str]) -> None:
    """The client is ready, and says what it knows of the account, whatever it knew before."""
    for members, shown in (answer, SIGNED_IN, answer):
        op, account = await scene.connect_held("account")
        account.respond(members)
        await _ready_with(scene, op, shown)


@case(ACCOUNT, STAGE_CAPS)
async def silent_account_read(scene: RemoteClientScene) -> None:
    """After 15 s, with budget left, the client is ready and the account unavailable."""
    await scene.connect()
    op, account = await scene.connect_held("account")
    await ends_at_cap(scene, op, "account", account)
    await _ready_with(scene, op, "unavailable")


@case(ACCOUNT, FOUR_SENDS)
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
    raise Violation("the account read was sent a fifth time", FOUR_SENDS)


@case(STAGE_CAPS, ACCOUNT)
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
    with blaming(ACCOUNT):
        await _ready_with(scene, op, "unavailable")


@case("remote-startup.cancel", CLEANUP, each=(*STAGES, "dial"))
async def cancelled_attempt(scene: RouteScene, stage: str) -> None:
    """It ends as cancelled with no time passing, and does not go on when its stage is answered."""
    op, held = await stall_at(scene, stage)
    await scene.cancel(op)
    await scene.ends(op, "cancelled")
    await cleaned_up(scene, held)
