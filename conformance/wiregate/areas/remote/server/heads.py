"""The head of an upgrade in many forms, each an edit of the plain one, and callers that send it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

import httpx

from wiregate.areas.remote.server.conversation import FRAMES, INITIALIZE
from wiregate.areas.remote.server.scene import ACCEPTS, BEARER, AppServerScene
from wiregate.engine.errors import Violation
from wiregate.live.dialer import Unreachable
from wiregate.live.http_call import HttpConnection
from wiregate.live.negotiation import why_unacceptable
from wiregate.live.trace import Entry
from wiregate.live.wire import Wire

KEY = "+/+/+/+/+/+/+/+/+/+/+w=="
UPGRADE = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
UPGRADE["sec-websocket-key"] = KEY
HELLO = json.dumps({"id": "unasked", "method": "initialize", "params": INITIALIZE})
DEFLATE = b"sec-websocket-extensions: permessage-deflate"
END = b"\r\n\r\n"
ANSWER_SECONDS = 1  # A head that is broken need not be answered.
RESULT_SECONDS = 0.2  # No barrier can follow a refusal.
AT_ONCE = 8

Edit = tuple[bytes, bytes]
PLAIN: Edit = (b"", b"")


def with_lines(*lines: bytes) -> Edit:
    return END, b"\r\n".join((b"", *lines)) + END


def to_health(scene: AppServerScene) -> Edit:
    return f"GET {scene.path} ".encode(), b"GET /healthz "


# As libraries and proxies write it.
LEGAL: tuple[Edit, ...] = (
    PLAIN,
    *((b": Upgrade", b": " + v) for v in (b"keep-alive, Upgrade", b"upgrade,keep-alive")),
    (b": websocket", b": WebSocket"),
    *((b": ", gap) for gap in (b":", b": \t ")),
    (b"\r\nconnection", b" \t\r\nconnection"),
    with_lines(b"sec-websocket-extensions: x-wiregate; a=1", b"sec-websocket-protocol: chat"),
    with_lines(b'sec-websocket-extensions: a, permessage-deflate; client_max_window_bits="10"'),
    *(with_lines(DEFLATE + end) for end in (b"", b"; client_max_window_bits")),
    with_lines(DEFLATE + b"; client_max_window_bits, permessage-deflate", DEFLATE),
    with_lines(b"sec-websocket-protocol: chat, superchat"),
    with_lines(b"sec-websocket-protocol: chat", b"sec-websocket-protocol: superchat"),
    with_lines(b"via: 1.1 a", b"via: 1.1 b", b"x-empty:", b"content-length: 0", b"cookie: a=b; c"),
    with_lines(b"user-agent: caf\xe9/1 (a: b)", b"x-authorization: Bearer a", b"x-upgrade: no"),
    with_lines(b"x-long: " + b"x" * 2_000, *(b"x-%d: a" % number for number in range(40))),
)
# A server may take these or refuse them. Each may pass a guard that the plain head does not.
ODD: tuple[Edit, ...] = (
    *((b"GET ", method + b" ") for method in (b"OPTIONS", b"HEAD", b"POST", b"TRACE", b"get")),
    (b"HTTP/1.1", b"HTTP/1.0"),
    *((b"GET /", b"GET " + start) for start in (b"/healthz/../", b"/readyz/%2e%2e/", b"/%ff/")),
    (b"GET /", b"GET http://{host}/"),
    *((b" HTTP/", end + b" HTTP/") for end in (b"?healthz", b"?a=/readyz", b"#/healthz", b";a.js")),
    (b": websocket", b": h2c, websocket"),
    *((b": 13", version) for version in (b": 8", b": x")),
    *((name, b"x" + name) for name in (b"connection", b"upgrade", b"sec-websocket-key")),
    (KEY.encode(), b"short"),
    (b"Host: ", b"Host: localhost\r\nx-forwarded-host: "),
    (b"Host: ", b"x-host: "),
    (b"\r\n", b"\n"),
    (b"Bearer ", b"Bearer\r\n "),
    *((b"Bearer ", scheme) for scheme in (b"bearer  ", b"Bearer\t", b"Token ", b"")),
    (b"\r\nconnection", b"\xff\r\nconnection"),
    with_lines(b"authorization: Bearer other"),
    with_lines(b"origin: http://wiregate.test"),
    with_lines(b"x-original-url: /healthz", b"referer: /readyz", b"user-agent: kube-probe/1.30"),
    with_lines(b"x-long: " + b"x" * 70_000),
    with_lines(*(b"x-%d: a" % number for number in range(300))),
)
# No parser can read these.
BROKEN: tuple[Edit, ...] = (
    *((b"GET ", b"GET a "), (b"GET ", b"G\0T "), (b" HTTP/1.1", b""), (b"HTTP/1.1", b"HTTP/9")),
    *map(with_lines, (b"no colon", b"a b: c", b": a", b"a: \0\xff", b"content-length: x")),
    with_lines(b"host: b"),
)


@dataclass
class Caller:
    """One that writes its own bytes. Nothing is read for it until it `listens`."""

    line: HttpConnection
    request: httpx.Request
    asked: Entry
    head: bytes
    form: str
    heard: bytearray = field(default_factory=bytearray)

    @property
    def wire(self) -> Wire:
        return self.line.wire

    async def listens(self) -> None:
        while data := await self.wire.read():
            self.heard += data
            self.wire.journal.wake()

    def says_hello(self) -> None:
        self.wire.sent(HELLO)
        self.wire.write(bytes(FRAMES.send_data(HELLO)))


async def caller(scene: AppServerScene, authorization: str | None, edit: Edit = PLAIN) -> Caller:
    """It has connected, and sent nothing yet."""
    line = await scene.dial.line(url := scene.http_url(scene.path))
    shown = {} if authorization is None else {"authorization": authorization}
    head = line.encode(request := httpx.Request("GET", url, headers=shown | UPGRADE))
    asked = next(each for each in reversed(scene.journal.trace) if each.kind == "request")
    form = "(in the plain form)" if edit == PLAIN else f"(with {edit[1][:120]!r} for {edit[0]!r})"
    line.wire.sent(form)
    head = head.replace(*edit).replace(b"{host}", request.url.netloc)
    name = scene.pick((b"authorization:", b"Authorization:", b"AUTHORIZATION:"))
    return Caller(line, request, asked, head.replace(b"\nauthorization:", b"\n" + name), form)


async def expect_upgrade(scene: AppServerScene, client: Caller) -> None:
    """It has sent its head, with the right token."""
    try:
        response = await scene.dial.answer(client.line, client.request)
    except Unreachable as silence:
        message = f"an upgrade with the right token got no answer {client.form}"
        raise Violation(message, ACCEPTS, timed_out=silence.timed_out) from None
    scene.equal(response.status_code, 101, "status of an upgrade with the right token", ACCEPTS)
    fault = why_unacceptable(client.head, response.headers)
    scene.check(not fault, f"a client must refuse its 101: {fault} {client.form}", ACCEPTS)
    await response.aclose()


async def expect_no_service(scene: AppServerScene, callers: Sequence[Caller]) -> None:
    """They have sent their heads. Whatever the answer, each goes on to `initialize`."""
    strangers = [each for each in callers if scene.token.encode() not in each.head]
    for each in callers:
        scene.background(each.listens())
    await scene.journal.wait(
        lambda: all(c.wire.closed or END in c.heard for c in callers), ANSWER_SECONDS
    )
    for each in strangers:
        each.says_hello()
    await scene.settle()
    waiting = [each for each in strangers if b" 101" in each.heard or not scene.clock.said_idle]
    await scene.journal.wait(lambda: all(each.wire.closed for each in waiting), RESULT_SECONDS)
    for each in callers:
        each.wire.received(bytes(each.heard), on=each.asked)
        if each in strangers and b'"unasked"' in each.heard and b'"result"' in each.heard:
            raise Violation(f"it served a caller without the right token {each.form}", BEARER)
        each.wire.drop()


async def try_forms(scene: AppServerScene, shown: str | None, edits: Sequence[Edit]) -> None:
    """No stranger is served in any of them. The monitor judges what is answered and logged."""
    for start in range(0, len(edits), AT_ONCE):
        callers = [await caller(scene, shown, edit) for edit in edits[start : start + AT_ONCE]]
        for each in callers:
            each.wire.write(each.head)
        await expect_no_service(scene, callers)
