"""When a call is sent again, and what ends it first."""

from collections.abc import Awaitable, Callable
from functools import partial

from wiregate.areas.remote.client.calls import (
    LONGER_THAN_ANY_WAIT_MS,
    WAITS,
    begin_wait,
    distract,
    expect_no_more,
    resent,
    started,
)
from wiregate.areas.remote.client.ops import RpcCall
from wiregate.areas.remote.client.scene import DOWN, Connected
from wiregate.live.cases import case
from wiregate_ref.retry import MAX_SENDS

ENDINGS = {
    "cancel": ("cancelled",),
    "close": ("closed",),
    "linger": ("closed",),
    "drop": ("closed",),
    "reset": ("closed",),
    "disconnect": ("closed", "cancelled"),
    "connect": ("closed", "cancelled"),
}


async def end_early(scene: Connected, call: RpcCall, how: str) -> None:
    if how == "cancel":
        await scene.cancel(call)
    elif how == "disconnect":
        await scene.disconnect()
    elif how == "connect":
        await scene.connect()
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
    call = await started(scene)
    for sample in samples:
        await scene.clock.set_jitter(sample)
        await scene.pass_time(100)  # A wait runs from the reply, not from the send.
        await resent(scene, call, sample)


@case(WAITS)
async def a_wait_holds_up_no_other_call(scene: Connected) -> None:
    """Another call is sent and answered while one waits for its retry."""
    await begin_wait(scene, await started(scene))
    await scene.round_trip()


@case("remote-retry.one-deadline", each={"first-send": 0, "second-send": 1, "fourth-send": 3})
async def deadline_covers_every_send(scene: Connected, retries: int) -> None:
    """The call times out when its one deadline is reached, and the connection lives on."""
    timeout_ms = 20_000
    call = await started(scene, timeout_ms=timeout_ms)
    for _ in range(retries):
        await scene.pass_time(4_000)
        await resent(scene, call)
    await scene.pass_time(4_000, 1)
    scene.server.link.notify()  # A sign of life does not move the deadline.
    await scene.due(lambda: call.reply, "the timeout", call.since_ms, timeout_ms)
    await scene.ends(call, "timeout")
    call.sends[-1].overload()
    await expect_no_more(scene, call, retries + 1)
    await scene.round_trip()


@case("remote-retry.no-futile-wait", "remote-retry.one-deadline", needs=("clock.advance",))
async def wait_that_would_pass_the_deadline(scene: Connected) -> None:
    """With 150 ms left, an overload is returned at once and nothing more is sent."""
    call = await started(scene, timeout_ms=5_000)
    await scene.pass_time(4_850)
    await begin_wait(scene, call)
    at_once = call.outcome
    await scene.pass_time(LONGER_THAN_ANY_WAIT_MS)
    scene.equal(len(call.sends), 1, "number of sends", "remote-retry.one-deadline")
    await scene.ends(call, "error", "timeout", rule="remote-retry.one-deadline")
    if "clock.jitter" in scene.context.target.ops:  # A wait that only just fits is made.
        await scene.clock.set_jitter(0)
        await resent(scene, await started(scene, timeout_ms=210), 0)
    scene.equal(at_once or call.outcome, "error", "outcome")


@case("remote-retry.ends-promptly", each={how: how for how in ENDINGS})
async def ended_while_awaiting_a_reply(scene: Connected, how: str) -> None:
    """Calls end at once, on a first send or a second. What is left of them harms no later call."""
    calls = [await started(scene, timeout_ms=20_000) for _ in range(2)]
    await resent(scene, calls[1])
    for call in calls if how == "cancel" else calls[:1]:
        await end_early(scene, call, how)
    for call in calls:
        await scene.ends(call, *ENDINGS[how])
    if how not in ("cancel", "connect"):
        await scene.expect_state(*DOWN)
        await scene.connect()
    later = [await started(scene) for _ in range(3)]  # On a new connection, with the same ids.
    for call in calls:
        call.sends[-1].overload()
        await scene.cancel(call)
    await scene.pass_time(21_000, LONGER_THAN_ANY_WAIT_MS)
    scene.equal([len(call.sends) for call in calls], [1, 2], "numbers of sends")
    for call in later:
        call.sends[0].answer()
        await scene.ends(call, "result")


@case(
    "remote-retry.ends-promptly",
    "remote-retry.same-generation",
    each={how: how for how in ENDINGS},
)
async def ended_during_a_wait(scene: Connected, how: str) -> None:
    """The call ends without waiting for its retry, which is sent on no connection."""
    call = await started(scene)
    await resent(scene, call)
    await resent(scene, call)
    await begin_wait(scene, call)
    await end_early(scene, call, how)
    if scene.clock.virtual:
        await scene.ends(call, *ENDINGS[how])
    await scene.settle()
    sends = len(call.sends)  # In real time, the wait may have ended first.
    if how not in ("cancel", "connect"):
        await scene.connect()
    await scene.pass_time(LONGER_THAN_ANY_WAIT_MS)
    rule = None if how == "cancel" else "remote-retry.same-generation"
    scene.equal(len(call.sends), sends, "number of sends", rule)
    await scene.ends(call, *ENDINGS[how])


@case("remote-retry.same-generation", each={"read": "thread/list", "mutation": "turn/start"})
async def lost_call_is_not_replayed(scene: Connected, method: str) -> None:
    """Neither a call that lost its connection nor one made without any is sent on the next."""
    lost = await started(scene, method)
    await scene.lose_connection()
    meanwhile = scene.call(method)
    await scene.refused(meanwhile, "a call was accepted with no connection")
    op, handshake = await scene.connect_held("handshake")
    await scene.refused(scene.call(method), "a call was accepted during the handshake")
    scene.proceed(handshake)
    await scene.connected(op)
    await expect_no_more(scene, lost, 1)
    await scene.round_trip()
    scene.equal(len(meanwhile.sends), 0, "number of sends of the call made with no connection")


@case("remote-retry.one-deadline", "remote-retry.ends-promptly")
async def each_call_has_its_own_deadline(scene: Connected) -> None:
    """A short deadline that is set after a long one ends only its own call, and on time."""
    patient, hasty = await started(scene), await started(scene, "turn/start", timeout_ms=2_000)
    await scene.due(lambda: hasty.reply, "the timeout", hasty.since_ms, 2_000)
    await scene.ends(hasty, "timeout")
    hasty.sends[0].answer()
    (await resent(scene, patient)).answer()
    await scene.ends(patient, "result")


async def _answered(scene: Connected, other: RpcCall, refuse: bool = False) -> None:
    (other.sends[-1].fail if refuse else other.sends[-1].answer)()
    await scene.ends(other, "error" if refuse else "result", rule="remote-retry.matched-by-id")


async def _cancelled_in_a_wait(scene: Connected, other: RpcCall) -> None:
    await begin_wait(scene, other)
    await scene.cancel(other)


async def _chatter(scene: Connected, other: RpcCall) -> None:
    await distract(scene, other.sends[0])
    await started(scene, "turn/start")


BESIDE: dict[str, Callable[[Connected, RpcCall], Awaitable[object]]] = {
    "result": _answered,
    "error": partial(_answered, refuse=True),
    "overload": begin_wait,
    "cancel": Connected.cancel,
    "cancel-in-a-wait": _cancelled_in_a_wait,
    "chatter": _chatter,
}


@case(WAITS, "remote-retry.four-sends", each=BESIDE)
async def another_call_changes_nothing(
    scene: Connected, happen: Callable[[Connected, RpcCall], Awaitable[object]]
) -> None:
    """This happens to another call during each wait, and before the last reply."""
    call = await started(scene)
    for _ in range(MAX_SENDS - 1):
        await resent(scene, call, meanwhile=partial(happen, scene, await started(scene)))
    await happen(scene, await started(scene))
    call.sends[-1].overload()
    await scene.pass_time(LONGER_THAN_ANY_WAIT_MS)
    scene.equal(len(call.sends), MAX_SENDS, "number of sends", "remote-retry.four-sends")
    await scene.ends(call, "error", rule="remote-retry.four-sends")
