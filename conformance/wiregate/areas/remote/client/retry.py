"""Which calls are sent again, after which reply, and how often."""

from typing import Any

from wiregate.areas.remote.client.calls import (
    LONGER_THAN_ANY_WAIT_MS,
    WAITS,
    begin_wait,
    expect_no_more,
    resent,
    started,
)
from wiregate.areas.remote.client.ops import ABSENT
from wiregate.areas.remote.client.scene import Connected
from wiregate.areas.remote.client.scripted import OVERLOAD, PAGE
from wiregate.engine.link import JsonObject
from wiregate.live.cases import case
from wiregate_ref.retry import ALWAYS, MAX_SENDS, ONLY_IF_FALSE

ELIGIBLE: dict[str, tuple[str, Any]] = {
    **{method.replace("/", "-"): (method, {}) for method in ALWAYS},
    **{method.replace("/", "-"): (method, {flag: False}) for method, flag in ONLY_IF_FALSE.items()},
    "other-params": ("thread/list", {"limit": 0, "archived": False, "cwd": "", "sourceKinds": []}),
    "hard-params": (
        "thread/list",
        {"sortKey": None, "searchTerm": ' \u00e9\U0001f600"\\/\n', "limit": 2**53 - 1}
        | {"filter": {"a": None, "A": [None, {}, 0.5, -1], "id": 1, "since": "2027-01-01T00:00Z"}},
    ),
    "no-params": ("account/rateLimits/read", ABSENT),
}
NOT_ELIGIBLE: dict[str, list[tuple[str, Any]]] = {
    "mutations": [
        (method, {})
        for method in (
            *("turn/start", "turn/steer", "turn/interrupt", "thread/start", "thread/resume"),
            *("thread/archive", "thread/goal/set", "command/exec", "config/value/write"),
            *("account/login/start", "account/logout"),
        )
    ],
    "other-reads": [
        (method, {})
        for method in ("thread/read", "thread/turns/list", "thread/items/list", "config/read")
    ],
    "unknown": [
        (method, {})
        for method in (
            *("future/list", "Thread/List", "thread/list/all", "x/thread/list", "thread/list "),
            *("thread/goal/clear", "account/rateLimits", "constructor", "__proto__", "toString"),
        )
    ],
    "other-flag": [
        ("account/read", {"forceReload": False, "RefreshToken": False}),
        ("skills/list", {"refreshToken": False, "options": {"forceReload": False}}),
    ],
    "opted-in": [("turn/start", {"idempotent": True, "refreshToken": False, "forceReload": False})],
    **{
        f"flag-{name}": [(method, {flag: value}) for method, flag in ONLY_IF_FALSE.items()]
        for name, value in {"true": True, "null": None, "zero": 0, "string": "false"}.items()
    },
    "flag-absent": [(method, {}) for method in ONLY_IF_FALSE],
    "no-params": [(method, ABSENT) for method in ONLY_IF_FALSE],
}


@case("remote-retry.overload", WAITS, each=ELIGIBLE)
async def eligible_call_is_retried(scene: Connected, request: tuple[str, Any]) -> None:
    """An overloaded read is sent again unchanged, and the caller gets the last answer."""
    call = await started(scene, request[0], params=request[1])
    again = await resent(scene, call)
    # The monitor compares it with the first, since a typed client may never send a null.
    same = call.sends[0].params if request == ELIGIBLE["hard-params"] else call.params
    scene.equal((again.method, again.params or None), (call.method, same), "second send")
    for _ in range(2 if request[1] else 0):  # Its params, and its right to a retry, must last.
        again = await resent(scene, call)
    again.respond({"result": PAGE})
    scene.equal((await scene.ends(call, "result"))["result"], PAGE, "result")


@case(
    "remote-retry.overload",
    each={
        "data": {
            "data": {"retry": False, "retryAfterMs": 5_000, "retry_after": 5, "retryAfter": 5}
        },
        "null-data": {"data": None},
        "text": {"message": "x"},
        "no-text": {"message": "", "futureMember": 1},
    },
)
async def only_the_code_matters(scene: Connected, error: JsonObject) -> None:
    """An overload with `data`, or with another message, is retried like the usual one."""
    await resent(scene, await started(scene), **error)


@case("remote-retry.overload", "remote-retry.once")
async def binding_extends_the_allowlist(scene: Connected) -> None:
    """The methods in [binding.retry] are retried, and one that merely resembles them is not."""
    for method in scene.retry.extra_methods or ("thread/list",):
        await resent(scene, await started(scene, method))
        other = await started(scene, f"{method}/reset")
        await begin_wait(scene, other)
        await scene.ends(other, "error", rule="remote-retry.once")


@case("remote-retry.once", each=NOT_ELIGIBLE)
async def other_call_is_sent_once(scene: Connected, requests: list[tuple[str, Any]]) -> None:
    """Each overloaded call that is not eligible returns its error, while a read is retried."""
    twins = [(m, {flag: False}) for m, flag in ONLY_IF_FALSE.items() if m in dict(requests)]
    reads = [await started(scene, m, params=params) for m, params in twins or [("model/list", {})]]
    calls = [
        await started(scene, method, params=params)
        for method, params in requests
        if method not in scene.retry.extra_methods
    ]
    firsts = [call.sends[0] for call in calls]
    before = len(scene.server.sent)
    for first in firsts:
        first.overload()
    await scene.pass_time(LONGER_THAN_ANY_WAIT_MS)
    scene.equal([sent.method for sent in scene.server.sent[before:]], [], "list of second sends")
    for call in calls:
        await scene.ends(call, "error")
    for read in reads:
        await resent(scene, read)


@case(
    "remote-retry.only-overload",
    "remote-retry.last-error",
    "remote-retry.error-data",
    each={f"code{code}": code for code in (-32000, -32002, -32600, -32601, -32603, 32001, 429, 0)},
)
async def other_error_is_not_retried(scene: Connected, code: int) -> None:
    """An error with another code goes to the caller, though its text speaks of overload."""
    call, error = await started(scene), OVERLOAD | {"code": code, "data": {"code": -32001}}
    call.sends[0].respond({"error": error})
    await expect_no_more(scene, call, 1)
    await scene.ends(call, "error", rule="remote-retry.last-error")


@case("remote-retry.only-overload", "remote-retry.one-deadline")
async def silence_is_not_retried(scene: Connected) -> None:
    """A read that gets no reply is sent once, up to its deadline and beyond."""
    scene.server.on_request = lambda sent: sent.answer() if sent.is_probe else None
    call = await started(scene, timeout_ms=scene.clock.lifetime(130_000, 2_000))
    if scene.clock.virtual:
        await scene.pass_time(129_999)
        scene.equal(call.outcome, None, "outcome before the deadline", "remote-retry.one-deadline")
    await scene.pass_time(1, 2_000)
    await expect_no_more(scene, call, 1)


@case("remote-retry.four-sends", "remote-retry.last-error", "retry.all-three-retries")
async def fourth_overload_ends_the_call(scene: Connected) -> None:
    """After four sends the caller gets the last error, and the next call starts afresh."""
    call = await started(scene)
    for _ in range(MAX_SENDS - 1):
        await resent(scene, call)
    last = {"message": "Still overloaded", "data": {"send": 4}}
    call.sends[-1].overload(**last)
    await scene.pass_time(5_000, 2_500)
    scene.equal(len(call.sends), MAX_SENDS, "number of sends")
    returned = (await scene.ends(call, "error"))["error"]
    scene.equal(returned, OVERLOAD | last, "error", "remote-retry.last-error")
    await resent(scene, await started(scene))


@case("remote-retry.last-error", "remote-retry.only-overload")
async def other_error_ends_the_retries(scene: Connected) -> None:
    """An overload and then another error: the caller gets the second, and no third send follows."""
    call, error = await started(scene), {"code": -32600, "message": "bad cursor"}
    (await resent(scene, call)).respond({"error": error})
    await scene.pass_time(LONGER_THAN_ANY_WAIT_MS)
    scene.equal(len(call.sends), 2, "number of sends", "remote-retry.only-overload")
    await scene.ends(call, "error")
