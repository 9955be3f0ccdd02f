"""When a call is sent again, and what ends it first."""

from functools import partial

from wiregate.areas.remote.client.calls import (
    FOUR_SENDS,
    LAST_ERROR,
    MATCHED,
    WAITS,
    Beside,
    begin_wait,
    distract,
    expect_no_more,
    resent,
    run_out,
)
from wiregate.areas.remote.client.ops import RpcCall
from wiregate.areas.remote.client.scene import (
    DOWN,
    LONGER_THAN_ANY_WAIT_MS,
    PROMPTLY,
    Connected,
    RemoteClientScene,
)
from wiregate.areas.remote.client.scripted import Sent
from wiregate.live.cases import also, case

ENDINGS = {
    "cancel": ("cancelled",),
    **dict.fromkeys(("close", "linger", "drop", "reset"), ("closed",)),
    **dict.fromkeys(("disconnect", "connect"), ("closed", "cancelled")),
}


async def end_early(scene: Connected, calls: list[RpcCall], how: str) -> None:
    if how == "cancel":
        for call in calls:
            await scene.cancel(call)
    elif how in ("disconnect", "connect"):
        await getattr(scene, how)()
    else:
        scene.server.link.end(how)


@case(
    WAITS,
    needs=("clock.jitter",),
    each={"shortest": [0.0] * 3, "middle": [0.5, 0.25, 0.75], "longest": [1.0] * 3},
)
async def waits_follow_the_jitter(scene: Connected, samples: list[float]) -> None:
    """With the jitter fixed, each of the three waits has its exact length."""
    await scene.clock.set_jitter(samples[0])
    call = await scene.started()
    for sample in samples:
        await scene.clock.set_jitter(sample)
        await scene.pass_time(100)  # A wait runs from the reply, not from the send.
        await resent(scene, call, sample)


@case("remote-retry.one-deadline", each={"first-send": 0, "second-send": 1, "fourth-send": 3})
async def deadline_covers_every_send(scene: Connected, retries: int) -> None:
    """The call times out at its one deadline. An older call with a later one lives on."""
    patient, timeout_ms = await scene.started(), 20_000
    call = await scene.started("thread/list" if retries else "turn/start", timeout_ms=timeout_ms)
    for _ in range(retries):
        await scene.pass_time(4_000)
        await resent(scene, call)
    await scene.pass_time(4_000, 1)
    scene.server.link.notify()  # A sign of life does not move the deadline.
    await scene.due(lambda: call.reply, "the timeout", call.since_ms, timeout_ms)
    await scene.ends(call, "timeout")
    (Sent.overload if retries else Sent.answer)(call.sends[-1])
    await expect_no_more(scene, call, retries + 1)
    scene.equal(patient.outcome, None, "outcome of the older call")
    await resent(scene, patient)
    await scene.answered(patient)
    await scene.round_trip()


@case("remote-retry.no-futile-wait", "remote-retry.one-deadline", needs=("clock.advance",))
async def wait_that_would_pass_the_deadline(scene: Connected) -> None:
    """With 150 ms left, an overload is returned at once and nothing more is sent."""
    call = await scene.started(timeout_ms=5_000)
    await scene.pass_time(4_850)
    await begin_wait(scene, call)
    at_once = call.outcome
    await scene.outwait_retries()
    scene.equal(len(call.sends), 1, "number of sends", "remote-retry.one-deadline")
    await scene.ends(call, "error", "timeout", rule="remote-retry.one-deadline")
    if "clock.jitter" in scene.context.target.ops:  # A wait that only just fits is made.
        await scene.clock.set_jitter(0)
        await resent(scene, await scene.started(timeout_ms=210), 0)
    scene.equal(at_once or call.outcome, "error", "outcome")


@case(PROMPTLY, each=tuple(ENDINGS))
async def ended_while_awaiting_a_reply(scene: Connected, how: str) -> None:
    """Calls end at once, on a first send or a second. What is left of them harms no later call."""
    calls = [await scene.started(timeout_ms=20_000) for _ in range(2)]
    await resent(scene, calls[1])
    await end_early(scene, calls, how)
    for call in calls:
        await scene.ends(call, *ENDINGS[how])
    if how not in ("cancel", "connect"):
        await scene.expect_state(*DOWN)
        await scene.connect()
    later = [await scene.started() for _ in range(3)]  # On a new connection, with the same ids.
    for call in calls:
        call.sends[-1].overload()
        await scene.cancel(call)
    await scene.pass_time(21_000, LONGER_THAN_ANY_WAIT_MS)
    scene.equal([len(call.sends) for call in calls], [1, 2], "numbers of sends")
    for call in later:
        await scene.answered(call)


@case(PROMPTLY, "remote-retry.same-generation", each=tuple(ENDINGS))
async def ended_during_a_wait(scene: Connected, how: str) -> None:
    """Each call ends without waiting for its retry, which is sent on no connection."""
    calls = [await scene.started() for _ in range(3)]
    await resent(scene, calls[0])
    await resent(scene, calls[0])
    for call in calls:
        await begin_wait(scene, call)
        await scene.settle()
    await end_early(scene, calls, how)
    for call in calls if scene.clock.virtual else ():
        await scene.ends(call, *ENDINGS[how])
    await scene.settle()
    sends = [len(call.sends) for call in calls]  # In real time, a wait may have ended first.
    if how not in ("cancel", "connect"):
        await scene.connect()
    await scene.outwait_retries()
    rule = None if how == "cancel" else "remote-retry.same-generation"
    scene.equal([len(call.sends) for call in calls], sends, "numbers of sends", rule)
    for call in calls:
        await scene.ends(call, *ENDINGS[how])


@case("remote-retry.same-generation", each={"read": "thread/list", "mutation": "turn/start"})
async def lost_call_is_not_replayed(scene: Connected, method: str) -> None:
    """Neither a call that lost its connection nor one made without any is sent on the next."""
    lost = await scene.started(method)
    await scene.lose_connection()
    meanwhile = scene.call(method)
    await scene.refused(meanwhile, "a call was accepted with no connection")
    op, handshake = await scene.connect_held("handshake")
    await scene.refused(scene.call(method), "a call was accepted during the handshake")
    await scene.completes(op, handshake)
    await expect_no_more(scene, lost, 1)
    await scene.round_trip()
    scene.equal(len(meanwhile.sends), 0, "number of sends of the call made with no connection")


async def _refused(scene: RemoteClientScene, other: RpcCall) -> None:
    other.sends[-1].fail()
    await scene.ends(other, "error", rule=MATCHED)


async def _cancelled_in_a_wait(scene: RemoteClientScene, other: RpcCall) -> None:
    await begin_wait(scene, other)
    await scene.cancel(other)


async def _chatter(scene: RemoteClientScene, other: RpcCall) -> None:
    await distract(scene, other.sends[0])
    await scene.started("turn/start")


BESIDE: dict[str, Beside] = {
    "result": partial(Connected.answered, rule=MATCHED),
    "error": _refused,
    "overload": begin_wait,
    "cancel": Connected.cancel,
    "cancel-in-a-wait": _cancelled_in_a_wait,
    "chatter": _chatter,
}


@also("fourth-overload-ends-the-call", FOUR_SENDS, LAST_ERROR, "retry.all-three-retries")
@also("a-wait-holds-up-no-other-call", WAITS, given=lambda scene, _: scene.round_trip())
@case(WAITS, FOUR_SENDS, each=BESIDE)
async def another_call_changes_nothing(scene: Connected, beside: Beside | None = None) -> None:
    """Whatever happens to others, a call has four sends, and the next starts afresh."""
    await run_out(scene, beside)
    await resent(scene, await scene.started())
