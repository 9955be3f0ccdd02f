"""Every request gets its one reply: whatever its id, its members and its fate."""

import asyncio
from itertools import product
from typing import Any

from wiregate.areas.remote.server.conversation import (
    ACCOUNT_READ,
    INITIALIZE,
    NO_SUCH_METHOD,
    READS,
)
from wiregate.areas.remote.server.rules import ACCEPTS, KEEPS, REPLIES
from wiregate.areas.remote.server.scene import AppServerScene
from wiregate.live.cases import case
from wiregate_ref.retry import classify_reply

UNKNOWN = "app-server.unknown-method"
UNKNOWN_METHODS = (
    *(NO_SUCH_METHOD, "constructor", "__proto__", "toString", "__init__", "\u00e9" * 200),
    *("Model/List", "model/list ", "model/list/all", "x/model/list", "model_list", "model"),
    *("wiregate/list", "wiregate/read", "account/wiregate", "initialize/wiregate", "$/wiregate"),
    *("", " model/list", "/model/list", "model/list/", "model.list", "Initialize", "rpc.wiregate"),
    *("thread/goal/wiregate", "account/read/wiregate", 'a"\\\n%s{0}\0', "notifications/wiregate"),
)
IDS: dict[str, Any] = {"zero": 0, "large": 2**53 - 1, "string": "call-é", "digits-in-a-string": "7"}
IDS |= {"negative": -1, "empty": "", "proto": "__proto__", "quoted": 'a"\\b', "null": "null"}
IDS |= {"long": "\U0001f600" + "x" * 300, "past-32-bits": 2**32 + 1}
IDS |= {"untidy": " Ae\u0301\n\0\u2028%41<&>%s{0} "}
# A typed client writes null for what it does not set.
PAGING: list[dict[str, Any]] = [
    cursor | limit
    for cursor in ({}, {"cursor": None})
    for limit in ({}, {"limit": None}, {"limit": 1}, {"limit": 100})
]
BAD_PARAMS: tuple[dict[str, Any], ...] = (
    {},
    {"limit": "x", "cursor": 7, "threadId": None, "refreshToken": 0, "forceReload": []},
    {"limit": -1, "threadId": 7},
    {"cursor": "\u00e9?", "threadId": "\u00e9?"},
)
# An unknown member may hold names that mean something at the top.
DECOY = {"id": "other", "method": "other", "result": {}, "error": [[[None, 1.5, "}\u00e9\n"]]]}


@case("app-server.initialize", ACCEPTS)
async def each_connection_initializes(scene: AppServerScene) -> None:
    """Ten connections are initialized at the same time, each by another client."""
    hellos: list[tuple[dict[str, Any], dict[str, Any]]] = [
        ({}, {}),
        ({"version": "1.2.0-beta.1+build.5"}, {"capabilities": {"experimentalApi": True}}),
        ({"name": "wiregate_ide.v2-x", "version": "0.0.0"}, {"futureMember": 1}),
        ({"name": "Wiregate for an IDE", "version": "17.14.0.1"}, {"capabilities": None}),
        ({"version": "dev", "title": None}, {"capabilities": {}}),
        ({"name": "wiregate" + "x" * 80, "title": "Wiregate \u00e9\U0001f600"}, {}),
        ({"version": "1.0-\u03b2 \U0001f600"}, {}),
        ({"version": 'v2 (a/b; "c") ' + "9" * 80, "title": "", "futureMember": [1]}, {}),
        ({"version": ""}, {"capabilities": {"optOutNotificationMethods": ["a"], "future": {}}}),
        ({"name": "w", "version": "0"}, {"_meta": DECOY}),
    ]
    talks = [await scene.connect() for _ in hellos]
    params = [{"clientInfo": INITIALIZE["clientInfo"] | info} | extra for info, extra in hellos]
    greetings = (talk.initialize(each) for talk, each in zip(talks, params, strict=True))
    await asyncio.gather(*map(scene.background, greetings))
    for talk in talks:
        await talk.expect_served(talk.send_reads([None] * len(READS)))


@case("app-server.reads", each={method.replace("/", "-"): method for method in READS})
async def read_method(scene: AppServerScene, method: str) -> None:
    """It is served, in the shape that clients read, however they write it."""
    talk, (params, schema) = await scene.initialized(), READS[method]
    paging = PAGING if schema == "page" else [{}]
    for more in (*paging, {"futureMember": DECOY}, {}):
        await talk.read(method, params | more)
    if method == "account/rateLimits/read":
        await talk.read(method, None)
    for name, value in (("jsonrpc", "2.0"), ("futureMember", DECOY)):
        request = talk.request(method, params)
        talk.socket.send({name: value} | dict(reversed(request.items())))
        await talk.expect_served([request])


async def _can_hold(scene: AppServerScene, request_id: int) -> bool:
    """Whether one result gives it back. RFC 8259 lets a parser round it, as JavaScript's does."""
    talk = (await scene.initialized()).stop_listening()

    def answered(wanted: object) -> bool:
        return any(isinstance(m, dict) and m.get("id") == wanted for m in talk.socket.received)

    for each in (request_id, "next"):
        talk.socket.send(talk.request(*ACCOUNT_READ, each))
    await scene.until(lambda: answered("next") or talk.socket.closed, "an answer to account/read")
    return answered(request_id)


@case(REPLIES, each=IDS | {"past-53-bits": 2**53 + 1})
async def id_comes_back_unchanged(scene: AppServerScene, request_id: Any) -> None:
    """Each kind of result and of error carries the id, with its type, and frees it again."""
    if request_id == 2**53 + 1 and not await _can_hold(scene, request_id):
        return
    await (talk := await scene.connect()).initialize(request_id=request_id)
    for method in ("thread/goal/get", "model/list", "account/rateLimits/read"):
        await talk.ask(method, READS[method][0], request_id)
    for method, params in ((NO_SUCH_METHOD, {}), ("model/list", BAD_PARAMS[1]), ACCOUNT_READ):
        await talk.ask(method, params, request_id)
    for early in (ACCOUNT_READ, ("initialize", {})):
        await (await scene.connect()).kind_of_reply(*early, request_id)
    await (await scene.initialized()).kind_of_reply("initialize", INITIALIZE, request_id)


@case(REPLIES)
async def requests_overlap(scene: AppServerScene) -> None:
    """Each of two connections sends the eight reads at once, with the same ids."""
    talks = [await scene.initialized() for _ in range(2)]
    sent = [talk.send_reads([1, "1", 2, "2", 10, "a", "A", 0]) for talk in talks]
    for talk, requests in zip(talks, sent, strict=True):
        await talk.expect_served(requests)


@case(REPLIES, KEEPS)
async def bad_params(scene: AppServerScene) -> None:
    """A read whose params are wrong is answered, and so are the requests around it."""
    talk = await scene.initialized()
    for method, params in product(READS, BAD_PARAMS):
        await talk.ask(method, params)
    for method, params in product(("account/read", "model/list"), (None, [])):
        await (odd := await scene.initialized()).kind_of_reply(method, params)
        odd.leave("close")
    calls: Any = (ACCOUNT_READ, (NO_SUCH_METHOD, {}), ("model/list", BAD_PARAMS[1]), ACCOUNT_READ)
    talk.send_at_once(requests := [talk.request(*each) for each in calls])
    for request in requests:
        await talk.response(request)
    await talk.reads_all()


@case(UNKNOWN)
async def unknown_method(scene: AppServerScene) -> None:
    """With params or none, it gets an error that no client retries, and the connection goes on."""
    talk = await scene.initialized()
    for method, params in product(UNKNOWN_METHODS, ({"limit": 1}, None)):
        scene.equal(classify_reply(await talk.ask(method, params)), "error", f"reply to {method!r}")
    scene.equal(classify_reply(await talk.ask(NO_SUCH_METHOD, [1])), "error", "reply")
    await talk.ask("initialized", {})  # With an id, it is a request like any other.
    await talk.works()


@case(KEEPS, UNKNOWN)
async def false_start(scene: AppServerScene) -> None:
    """An early request, a refused initialize or a second one leaves an open connection usable."""
    await scene.initialized()
    refusable = [{}, None, {"clientInfo": {"name": "wiregate"}}, {"clientInfo": None}]
    hellos = [("initialize", params) for params in refusable]
    for late, (method, params) in (
        *product([False], [(NO_SUCH_METHOD, {}), (NO_SUCH_METHOD, None), ACCOUNT_READ, *hellos]),
        *product([True], [("initialize", INITIALIZE), ("initialize", {})]),
    ):
        talk = await (scene.initialized() if late else scene.connect())
        kinds = [await talk.kind_of_reply(method, params) for _ in range(3)]
        if method == NO_SUCH_METHOD and kinds[0] != "closed":
            scene.equal(kinds[0], "error", "reply before initialize", UNKNOWN)
        if late or (method == "initialize" and "result" in kinds):
            talk.socket.send({"method": "initialized", "params": {}})
            await talk.socket.barrier()
            talk.must_last = not talk.socket.closed
        elif "closed" not in kinds:
            await talk.socket.barrier()  # It may hang up after its answer.
            if not talk.socket.closed:
                await talk.initialize()
    await scene.fall_silent(4)
