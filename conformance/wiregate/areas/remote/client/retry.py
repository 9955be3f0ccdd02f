"""Which calls are sent again, after which reply, and how often."""

from typing import Any

from wiregate.areas.remote.client.calls import LAST_ERROR, WAITS, begin_wait, expect_no_more, resent
from wiregate.areas.remote.client.scene import Connected
from wiregate.areas.remote.client.scripted import OVERLOAD, PAGE
from wiregate.engine.link import JsonObject
from wiregate.live.cases import also, case
from wiregate.live.values import ABSENT
from wiregate_ref.retry import ALWAYS, ONLY_IF_FALSE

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
PLAIN_CALLS = {
    "mutations": (
        *("turn/start", "turn/steer", "turn/interrupt", "thread/start", "thread/resume"),
        *("thread/archive", "thread/goal/set", "command/exec", "config/value/write"),
        *("account/login/start", "account/logout"),
    ),
    "other-reads": ("thread/read", "thread/turns/list", "thread/items/list", "config/read"),
    "unknown": (
        *("future/list", "Thread/List", "thread/list/all", "x/thread/list", "thread/list "),
        *("thread/goal/clear", "account/rateLimits", "constructor", "__proto__", "toString"),
    ),
    "flag-absent": tuple(ONLY_IF_FALSE),
}
NOT_ELIGIBLE: dict[str, dict[str, Any]] = {
    **{name: {method: {} for method in methods} for name, methods in PLAIN_CALLS.items()},
    "other-flag": {
        "account/read": {"forceReload": False, "RefreshToken": False},
        "skills/list": {"refreshToken": False, "options": {"forceReload": False}},
    },
    "opted-in": {"turn/start": {"idempotent": True, "refreshToken": False, "forceReload": False}},
    **{
        f"flag-{name}": {method: {flag: value} for method, flag in ONLY_IF_FALSE.items()}
        for name, value in {"true": True, "null": None, "zero": 0, "string": "false"}.items()
    },
    "no-params": dict.fromkeys(ONLY_IF_FALSE, ABSENT),
}
OVERLOADS: dict[str, JsonObject] = {
    "data": {"data": {"retry": False, "retryAfterMs": 5_000, "retry_after": 5, "retryAfter": 5}},
    "null-data": {"data": None},
    "text": {"message": "x"},
    "no-text": {"message": "", "futureMember": 1},
}
OTHER_CODES = {f"code{n}": n for n in (-32000, -32002, -32600, -32601, -32603, 32001, 429, 0)}
ONLY_OVERLOAD = "remote-retry.only-overload"


@case("remote-retry.overload", WAITS, each=ELIGIBLE)
async def eligible_call_is_retried(scene: Connected, method: str, params: Any) -> None:
    """An overloaded read is sent again unchanged, and the caller gets the last answer."""
    call = await scene.started(method, params=params)
    first = call.sends[0]
    if params is not ELIGIBLE["hard-params"][1]:  # A typed client may never send a null.
        scene.equal((first.method, first.params or None), (method, call.params), "first send")
    for _ in range(3 if params else 1):  # Its params, and its right to a retry, must last.
        again = await resent(scene, call)
        scene.equal(again.message | {"id": first.id}, first.message, "message, its id apart")
    again.respond({"result": PAGE})
    scene.equal((await scene.ends(call, "result"))["result"], PAGE, "result")


@case("remote-retry.overload", each=OVERLOADS)
async def only_the_code_matters(scene: Connected, error: JsonObject) -> None:
    """An overload with `data`, or with another message, is retried like the usual one."""
    await resent(scene, await scene.started(), **error)


@case("remote-retry.overload", "remote-retry.once")
async def binding_extends_the_allowlist(scene: Connected) -> None:
    """The methods in [binding.retry] are retried, and one that merely resembles them is not."""
    for method in scene.retry.extra_methods or ("thread/list",):
        await resent(scene, await scene.started(method))
        other = await scene.started(f"{method}/reset")
        await begin_wait(scene, other)
        await scene.ends(other, "error", rule="remote-retry.once")


@case("remote-retry.once", each=NOT_ELIGIBLE)
async def other_call_is_sent_once(scene: Connected, requests: dict[str, Any]) -> None:
    """Each overloaded call that is not eligible returns its error, while a read is retried."""
    twins = [(m, {flag: False}) for m, flag in ONLY_IF_FALSE.items() if m in requests]
    reads = [await scene.started(m, params=params) for m, params in twins or [("model/list", {})]]
    methods = [method for method in requests if method not in scene.retry.extra_methods]
    calls = [await scene.started(method, params=requests[method]) for method in methods]
    before = len(scene.server.sent)
    for call in calls:
        call.sends[0].overload()
    await scene.outwait_retries()
    scene.equal([sent.method for sent in scene.server.sent[before:]], [], "list of second sends")
    for call in calls:
        await scene.ends(call, "error")
    for read in reads:
        await resent(scene, read)


@also("other-error-ends-the-retries", given=(-32600, True))
@case(ONLY_OVERLOAD, LAST_ERROR, "remote-retry.error-data", each=OTHER_CODES)
async def other_error_is_not_retried(scene: Connected, code: int, retried: bool = False) -> None:
    """An error with another code goes to the caller, though its text speaks of overload."""
    call = await scene.started()
    sent = await resent(scene, call) if retried else call.sends[0]
    sent.overload(code=code, **({"message": "bad cursor"} if retried else {"data": OVERLOAD}))
    await expect_no_more(scene, call, 1 + retried)
    await scene.ends(call, "error", rule=LAST_ERROR)


@case(ONLY_OVERLOAD, "remote-retry.one-deadline")
async def silence_is_not_retried(scene: Connected) -> None:
    """A read that gets no reply is sent once, up to its deadline and beyond."""
    scene.server.on_request = lambda sent: sent.answer() if sent.is_probe else None
    call = await scene.started(timeout_ms=scene.clock.lifetime(130_000, 2_000))
    if scene.clock.virtual:
        await scene.pass_time(129_999)
        scene.equal(call.outcome, None, "outcome before the deadline", "remote-retry.one-deadline")
    await scene.pass_time(1, 2_000)
    await expect_no_more(scene, call, 1)
