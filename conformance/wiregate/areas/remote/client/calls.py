"""Steps that the retry and watchdog cases share."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from wiregate.areas.remote.client.ops import RpcCall
from wiregate.areas.remote.client.scene import RemoteClientScene
from wiregate.areas.remote.client.scripted import OVERLOAD, PAGE, Sent
from wiregate.engine.link import JsonObject
from wiregate.live.scene import blaming
from wiregate_ref.retry import MAX_SENDS

BASE_WAITS_MS = (250, 500, 1000)
WAITS, FOUR_SENDS = "remote-retry.waits", "remote-retry.four-sends"
LAST_ERROR, MATCHED = "remote-retry.last-error", "remote-retry.matched-by-id"
Beside = Callable[[RemoteClientScene, RpcCall], Awaitable[object]]  # It gets another call.
MALFORMED: dict[str, JsonObject] = {
    "code-as-string": {"error": OVERLOAD | {"code": "-32001"}},
    "code-with-fraction": {"error": OVERLOAD | {"code": -32001.5}},
    "no-message": {"error": {"code": -32001}},
    "error-as-string": {"error": "-32001 Server overloaded; retry later."},
    "only-an-id": {},
    "result-and-error": {"result": PAGE, "error": OVERLOAD},
    "null-result-and-error": {"result": None, "error": OVERLOAD},
    "empty-result-and-error": {"result": {}, "error": OVERLOAD},
    "null-message": {"error": OVERLOAD | {"message": None}},
    "number-as-message": {"error": OVERLOAD | {"message": 7}},
    "result-and-another-error": {"result": PAGE, "error": OVERLOAD | {"code": -32603}},
    "result-and-empty-error": {"result": PAGE, "error": {}},
}


def wait_range(retry_number: int, sample: float | None = None) -> tuple[int, int]:
    """The shortest and the longest wait that pass, with 1 ms for rounding."""
    base = BASE_WAITS_MS[retry_number - 1]
    low, high = (0.0, 1.0) if sample is None else (sample, sample)
    return round(base * (0.8 + 0.4 * low)) - 1, round(base * (0.8 + 0.4 * high)) + 1


async def begin_wait(scene: RemoteClientScene, call: RpcCall, **error: Any) -> int:
    """Overload the newest send. Returns the time, once the client has acted on it."""
    since_ms, sends = scene.clock.now_ms(), len(call.sends)
    call.sends[-1].overload(**error)

    async def acted() -> object:
        waits = any(at_ms <= since_ms + 10_000 for at_ms in await scene.clock.timers())
        return waits or call.reply or len(call.sends) > sends or not scene.clock.virtual

    scene.check(await scene.settled(acted, bool), "after an overload it neither waited nor ended")
    return since_ms


async def resent(
    scene: RemoteClientScene,
    call: RpcCall,
    sample: float | None = None,
    meanwhile: Callable[[], Awaitable[object]] | None = None,
    **error: Any,
) -> Sent:
    """Overload the newest send, and return the next. `meanwhile` happens during the wait."""
    number = len(call.sends)
    gave_up = "remote-retry.overload" if number == 1 else "retry.all-three-retries"
    since_ms = await begin_wait(scene, call, **error)
    scene.check(not call.reply, f"{call.method} was not retried after send {number}", gave_up)
    if meanwhile:
        await meanwhile()
    low, high = wait_range(number, sample)
    what = f"send {number + 1}"
    await scene.due(lambda: call.sends[number:], what, since_ms, low, high - low, WAITS)
    return call.sends[number]


async def run_out(scene: RemoteClientScene, beside: Beside | None = None) -> None:
    """Four overloads end a call. `beside` happens during each wait, and before the last."""
    call = await scene.started()
    for _ in range(MAX_SENDS - 1):
        meanwhile = partial(beside, scene, await scene.started()) if beside else None
        await resent(scene, call, meanwhile=meanwhile)
    if beside:
        await beside(scene, await scene.started())
    with blaming(FOUR_SENDS):
        await begin_wait(scene, call, message="Still overloaded", data={"send": MAX_SENDS})
        await scene.pass_time(5_000, 1 if call.reply else 2_500)
        scene.equal(len(call.sends), MAX_SENDS, "number of sends")
        await scene.ends(call, "error")


async def expect_no_more(scene: RemoteClientScene, call: RpcCall, sends: int) -> None:
    await scene.outwait_retries()
    scene.equal(len(call.sends), sends, f"number of sends of {call.method}")


async def distract(scene: RemoteClientScene, sent: Sent) -> None:
    """All that a server may send but the reply to this."""
    sent.link.notify()
    sent.link.request(sent.id)
    sent.link.stray_reply()
    sent.link.socket.send({"id": 987_654_321, "error": OVERLOAD})
    await scene.settle()
