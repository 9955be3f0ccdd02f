"""The head of an upgrade in many forms, each an edit of the plain one, and callers that send it."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import httpx

from wiregate.engine.errors import Violation
from wiregate.live.dialer import Unreachable
from wiregate.live.http_call import HttpConnection
from wiregate.live.negotiation import why_unacceptable
from wiregate.live.scene import Scene
from wiregate.live.trace import Entry
from wiregate.live.wire import Wire

KEY = "+/+/+/+/+/+/+/+/+/+/+w=="
UPGRADE = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
UPGRADE["sec-websocket-key"] = KEY
DEFLATE = b"sec-websocket-extensions: permessage-deflate"
END = b"\r\n\r\n"
ANSWER_SECONDS = 1  # A head that is broken need not be answered.
AT_ONCE = 8

Edit = tuple[bytes, bytes]
PLAIN: Edit = (b"", b"")


def with_lines(*lines: bytes) -> Edit:
    return END, b"\r\n".join((b"", *lines)) + END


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
class RawUpgrade:
    """A caller that writes its own bytes. Nothing is read for it until a case asks."""

    scene: Scene
    line: HttpConnection
    request: httpx.Request
    asked: Entry
    head: bytes
    form: str
    heard: bytearray = field(default_factory=bytearray)

    @classmethod
    async def connect(cls, scene: Scene, url: str, shown: str | None, edit: Edit = PLAIN) -> Self:
        """It has sent nothing yet. `shown` is its Authorization."""
        line, headers = await scene.dial.line(url), {"authorization": shown} if shown else {}
        head = line.encode(request := httpx.Request("GET", url, headers=headers | UPGRADE))
        asked = next(each for each in reversed(scene.journal.trace) if each.kind == "request")
        form = f"(with {edit[1][:120]!r} for {edit[0]!r})" if any(edit) else "(in the plain form)"
        line.wire.sent(form)
        head = head.replace(*edit).replace(b"{host}", request.url.netloc)
        name = scene.pick((b"authorization:", b"Authorization:", b"AUTHORIZATION:"))
        return cls(
            scene, line, request, asked, head.replace(b"\nauthorization:", b"\n" + name), form
        )

    @property
    def wire(self) -> Wire:
        return self.line.wire

    def send(self, start: int = 0, end: int | None = None) -> Self:
        self.wire.write(self.head[start:end])
        return self

    async def expect_101(self, rule: str) -> None:
        """It has sent its head, with the right token."""
        scene = self.scene
        try:
            response = await scene.dial.answer(self.line, self.request)
        except Unreachable as silence:
            message = f"an upgrade with the right token got no answer {self.form}"
            raise Violation(message, rule, timed_out=silence.timed_out) from None
        scene.equal(response.status_code, 101, "status of an upgrade with the right token", rule)
        fault = why_unacceptable(self.head, response.headers)
        scene.check(not fault, f"a client must refuse its 101: {fault} {self.form}", rule)
        await response.aclose()

    async def listen(self) -> None:
        while data := await self.wire.read():
            self.heard += data
            self.wire.journal.wake()
        self.wire.close()  # Or the server lingers, on a real timer that each barrier waits for.

    def hang_up(self) -> None:
        self.wire.received(bytes(self.heard), on=self.asked)
        self.wire.drop()


async def await_answers(scene: Scene, callers: Sequence[RawUpgrade]) -> None:
    """They have sent their heads, and go on listening."""
    for each in callers:
        scene.background(each.listen())
    await scene.shortly(
        lambda: all(each.wire.closed or END in each.heard for each in callers), ANSWER_SECONDS
    )


async def sent_in_batches(
    scene: Scene, url: str, shown: str | None, edits: Sequence[Edit]
) -> AsyncIterator[list[RawUpgrade]]:
    """Few enough at once for any server to hold."""
    for start in range(0, len(edits), AT_ONCE):
        batch = edits[start : start + AT_ONCE]
        yield [(await RawUpgrade.connect(scene, url, shown, edit)).send() for edit in batch]
