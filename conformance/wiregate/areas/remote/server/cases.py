"""What an app server owes its clients."""

import uuid
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import httpx
from wsproto import events

from wiregate.areas.remote.server.scene import (
    ACCOUNT_READ,
    INITIALIZE,
    AppServerScene,
    Conversation,
)
from wiregate.engine.errors import Violation
from wiregate.engine.schemas import schema_problem
from wiregate.live.cases import case
from wiregate.live.credentials import PLACES, Credential, Place, expect_shut
from wiregate_ref.remote.sessions import HEALTH_ROUTES
from wiregate_ref.retry import classify_reply
from wiregate_ref.wire.rpc import METHOD_NOT_FOUND

BEARER, AUTH_STATUS = "app-server.bearer", "app-server.auth-status"
UPGRADE = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
UPGRADE["sec-websocket-key"] = "dGhlIHNhbXBsZSBub25jZQ=="
BURST = 600  # The Codex server has 128 slots.


def _changed_at(token: str, index: int) -> str:
    characters = list(token)
    characters[index] = "1" if characters[index] == "0" else "0"
    return "".join(characters)


# From the right token to the Authorization header that must not be enough.
WRONG: dict[str, Callable[[str], str | None]] = {
    "no-header": lambda _: None,
    "empty": lambda _: "Bearer",
    "another": lambda token: f"Bearer {uuid.uuid4().hex}",
    "prefix": lambda token: f"Bearer {token[:-1]}".strip(),
    "suffix": lambda token: f"Bearer {token[1:]}".strip(),
    "extended": lambda token: f"Bearer {token}0",
    "first-changed": lambda token: f"Bearer {_changed_at(token, 0)}",
    "middle-changed": lambda token: f"Bearer {_changed_at(token, len(token) // 2)}",
    "last-changed": lambda token: f"Bearer {_changed_at(token, -1)}",
    # A token with no letters has no other case.
    "other-case": lambda t: f"Bearer {t.swapcase() if t.swapcase() != t else _changed_at(t, 0)}",
    "other-scheme": lambda _: "Basic dXNlcjpwYXNzd29yZA==",
}
READS: dict[str, tuple[dict[str, Any], str | None]] = {
    "account/read": ({"refreshToken": False}, "account-result"),
    "thread/list": ({}, "page"),
    "model/list": ({}, "page"),
    "permissionProfile/list": ({}, "page"),
    "mcpServerStatus/list": ({}, "page"),
    "skills/list": ({"forceReload": False}, "page"),
    "account/rateLimits/read": ({}, None),
    "thread/goal/get": ({"threadId": "00000000-0000-4000-8000-000000000000"}, None),
}
# A typed client writes null for what it does not set.
PAGING = [
    cursor | limit
    for cursor in ({}, {"cursor": None})
    for limit in ({}, {"limit": None}, {"limit": 1}, {"limit": 100})
]
PAYLOADS = (b"", b"\xff\x00\xc3", b"x" * 125)


def _controls(kind: type[events.Ping | events.Pong], talk: Conversation) -> None:
    for payload in PAYLOADS:
        talk.socket.send_frame(kind(payload))


KEEP_ALIVE: dict[str, Callable[[Conversation], object]] = {
    "ping": partial(_controls, events.Ping),
    "pong": partial(_controls, events.Pong),
    "notification": lambda talk: talk.socket.send({"method": "wiregate/noSuchEvent"}),
}


async def refused(scene: AppServerScene, authorization: str | None, url: str | None = None) -> int:
    """Returns the status."""
    headers = {} if authorization is None else {"authorization": authorization}
    upgrade = await scene.dial.websocket(url or scene.url, httpx.Headers(headers, "utf-8"))
    if await scene.serves(upgrade):
        cause = "It checks no token, or not all of it. Codex needs --ws-auth capability-token."
        raise Violation("it served a caller without the right token", BEARER, cause=cause)
    return upgrade.status


async def read(talk: Conversation, method: str, **more: Any) -> None:
    params, schema = READS[method]
    if schema:
        await talk.result(method, params | more, schema)
    elif (await talk.ask(method, params | more)).get("error", {}).get("code") == METHOD_NOT_FOUND:
        raise Violation(f"{method} is not served")


async def burst(talk: Conversation, size: int) -> None:
    replies = await talk.at_once(
        [talk.request(*ACCOUNT_READ, f"b{n}" if n % 2 else None) for n in range(size)]
    )
    kinds = Counter(map(classify_reply, replies))
    talk.socket.wire.journal.note(f"{kinds['result']} served, {kinds['overloaded']} overloaded")
    if other := next((reply for reply in replies if classify_reply(reply) == "error"), None):
        message = "a request was refused with another code than -32001, which no client retries"
        raise Violation(message, "app-server.overload", actual=str(other.get("error")))


@case(BEARER, AUTH_STATUS, "app-server.accepts-token", each=WRONG)
async def wrong_token(scene: AppServerScene, spoil: Callable[[str], str | None]) -> None:
    """It is refused before and after a caller with the right token, who is served."""
    header = spoil(scene.token)
    statuses = [await refused(scene, header)]
    talk = await scene.initialized()
    statuses.append(await refused(scene, header))
    await talk.works()
    for status in statuses:
        scene.check(status in (401, 403), f"the status is {status}", AUTH_STATUS)


@case(BEARER, "app-server.accepts-token", each=PLACES)
async def wrong_credential(scene: AppServerScene, place: Place) -> None:
    """In none of this place's forms does a wrong token get service, on any path."""

    async def admits(credential: Credential) -> str | None:
        for url in (scene.url, scene.http_url("/a/b")):
            upgrade = await scene.dial.websocket(credential.onto(url), credential.headers)
            if await scene.serves(upgrade):
                return "the upgrade"
        return None

    await scene.initialized()
    await expect_shut(place, admits, scene.token, BEARER)
    await scene.initialized()


@case(
    BEARER,
    each={
        "below": "/a/b",
        "healthz": "/healthz",
        "below-healthz": "/healthz/a",
        "ends-in-readyz": "/a/readyz",
        "query": "/?next=/healthz",
        "readyz": "/readyz?a=b",
        "starts-like-healthz": "/healthzz",
        "two-slashes": "//",
    },
)
async def other_path_without_a_token(scene: AppServerScene, path: str) -> None:
    """No path is a way around the token, not even one that looks like a health route."""
    await refused(scene, None, scene.http_url(path))
    await scene.initialized()


async def expect_no_echo(scene: AppServerScene) -> None:
    wrong = UPGRADE | {"authorization": f"Bearer {uuid.uuid4().hex}"}
    for path, headers in (
        (scene.path, UPGRADE),
        (scene.path, wrong),
        (scene.path, {}),
        ("/a/b", {}),
        ("/healthz", {}),
        ("/readyz", {}),
    ):
        response = await scene.dial.stream("GET", scene.http_url(path), headers=headers)
        text = str(response.headers.multi_items())
        if response.status_code != 101:
            text += (await scene.dial.request("GET", scene.http_url(path), headers=headers)).text
        scene.absent(scene.token, text, f"the answer to GET {path}", "app-server.no-echo")
        await response.aclose()


async def expect_health(scene: AppServerScene, *paths: str) -> None:
    for path in paths or HEALTH_ROUTES:
        status = (await scene.dial.stream("GET", scene.http_url(path))).status_code
        scene.equal(status, 200, f"status of {path}", "app-server.health")


@case("app-server.health", each={"healthz": "/healthz", "readyz": "/readyz"})
async def health_route(scene: AppServerScene, path: str) -> None:
    """It answers 200 to a caller with no token."""
    await expect_health(scene, path)


@case("app-server.initialize", "app-server.accepts-token")
async def each_connection_initializes(scene: AppServerScene) -> None:
    """Eight connections are open at once, and each is initialized on its own, by another client."""
    hellos: list[tuple[dict[str, Any], dict[str, Any]]] = [
        ({}, {}),
        ({"version": "1.2.0-beta.1+build.5"}, {"capabilities": {"experimentalApi": True}}),
        ({"name": "wiregate_ide.v2-x", "version": "0.0.0"}, {"futureMember": 1}),
        ({"name": "Wiregate for an IDE", "version": "17.14.0.1"}, {"capabilities": None}),
        ({"version": "dev", "title": None}, {"capabilities": {}}),
        ({"name": "wiregate" + "x" * 80, "title": "Wiregate \u00e9\U0001f600"}, {}),
        ({"version": "1.0-\u03b2 \U0001f600"}, {}),
        ({"version": 'v2 (a/b; "c") ' + "9" * 80, "title": "", "futureMember": [1]}, {}),
    ]
    talks = [await scene.connect() for _ in hellos]
    for talk, (info, extra) in zip(talks, hellos, strict=True):
        await talk.result("initialize", {"clientInfo": INITIALIZE["clientInfo"] | info} | extra)


@case("app-server.reads", each={method.replace("/", "-"): method for method in READS})
async def read_method(scene: AppServerScene, method: str) -> None:
    """It is served, in the shape that clients read, however they write its params."""
    await read(talk := await scene.initialized(), method)
    await read(talk, method, futureMember={"a": [None, 1.5, "\u00e9"]})
    for more in PAGING[1:] if READS[method][1] == "page" else ():
        await read(talk, method, **more)
    if method == "account/rateLimits/read":
        await talk.ask(method, None)


async def _can_hold(scene: AppServerScene, request_id: int) -> bool:
    """Whether one result gives it back. RFC 8259 lets a parser round it, as JavaScript's does."""
    (talk := await scene.initialized()).stop_listening()

    def answered(wanted: object) -> bool:
        return any(isinstance(m, dict) and m.get("id") == wanted for m in talk.socket.received)

    for each in (request_id, "next"):
        talk.socket.send(talk.request(*ACCOUNT_READ, each))
    await scene.until(lambda: answered("next") or talk.socket.closed, "an answer to account/read")
    return answered(request_id)


@case(
    "app-server.replies",
    each={"zero": 0, "large": 2**53 - 1, "string": "call-é", "digits-in-a-string": "7"}
    | {"negative": -1, "empty": "", "proto": "__proto__", "quoted": 'a"\\b'}
    | {"long": "\U0001f600" + "x" * 300, "past-32-bits": 2**32 + 1, "past-53-bits": 2**53 + 1},
)
async def id_comes_back_unchanged(scene: AppServerScene, request_id: Any) -> None:
    """Each kind of result and of error carries the id, with its type."""
    if (
        isinstance(request_id, int)
        and request_id > 2**53
        and not await _can_hold(scene, request_id)
    ):
        return
    await (await scene.connect()).ask("initialize", INITIALIZE, request_id)
    await (await scene.initialized()).ask(
        "thread/goal/get", READS["thread/goal/get"][0], request_id
    )
    talk = await scene.initialized()
    await talk.ask(*ACCOUNT_READ, request_id)
    await (await scene.initialized()).ask("wiregate/noSuchMethod", {}, request_id)
    await talk.works()


@case("app-server.replies")
async def requests_overlap(scene: AppServerScene) -> None:
    """Each of two connections sends the eight reads at once, with the same ids."""
    talks = [await scene.initialized() for _ in range(2)]
    for talk in talks:
        ids = zip(READS, (1, "1", 2, "2", 10, "a", "A", 0), strict=True)
        talk.send_at_once(requests := [talk.request(m, READS[m][0], n) for m, n in ids])
    for talk in talks:
        for request in requests:
            reply, schema = await talk.response(request), READS[request["method"]][1]
            if schema and "result" in reply and schema_problem(f"remote/{schema}", reply["result"]):
                raise Violation(f"the reply with the id of {request['method']} is another's")
        await talk.works()


@case("app-server.keeps-connection", each=KEEP_ALIVE)
async def keep_alive_frame(scene: AppServerScene, send: Callable[[Conversation], object]) -> None:
    """After the `initialized` notification and these frames, it is served, now and later."""
    talk = await scene.initialized()
    send(talk)
    await talk.works()
    await scene.fall_silent(talk)


@case("app-server.keeps-connection", each={"close": "close", "reset": "reset"})
async def another_client_leaves(scene: AppServerScene, how: str) -> None:
    """It leaves with requests unanswered. An older connection and a new one are served."""
    staying, leaving = await scene.initialized(), await scene.initialized()
    for _ in range(5):
        leaving.socket.send(leaving.request(*ACCOUNT_READ))
    leaving.leave(how)
    await staying.works()
    await (await scene.initialized()).works()


@case("app-server.overload")
async def burst_of_reads(scene: AppServerScene) -> None:
    """Each of 600 reads in one write is served or refused with -32001, and then a read works."""
    scene.require_loopback("overload is provoked")
    talk = await scene.initialized()
    await burst(talk, BURST)
    await talk.works()
