"""The runner's end of one connection to an app server."""

import json
from contextlib import suppress
from itertools import cycle
from typing import Any, Self

from wsproto.frame_protocol import FrameProtocol

from wiregate.areas.remote.server.rules import REPLIES
from wiregate.engine.errors import Violation
from wiregate.engine.link import JsonObject
from wiregate.engine.schemas import schema_problem
from wiregate.live.manners import json_text
from wiregate.live.rpc import HungUp, RpcEnd
from wiregate.live.scene import Scene, blaming
from wiregate.live.websocket import WebSocket
from wiregate_ref.retry import MAX_SENDS, backoff_ms, classify_reply
from wiregate_ref.wire.rpc import METHOD_NOT_FOUND

INITIALIZE = {"clientInfo": {"name": "wiregate", "version": "1"}}
ACCOUNT_READ = ("account/read", {"refreshToken": False})
NO_SUCH_METHOD = "wiregate/noSuchMethod"
FRAMES = FrameProtocol(client=True, extensions=[])  # For whole messages, written past the socket.
# The params of each, and the schema of its result if it must have one.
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


def _check_result(method: str, reply: JsonObject, schema: str | None) -> None:
    if "result" not in reply:
        raise Violation(f"{method} gave an error", actual=json.dumps(reply.get("error")))
    if not isinstance(reply["result"], dict):
        raise Violation(f"the result of {method} is not an object")
    if schema and (problem := schema_problem(f"remote/{schema}", reply["result"])):
        raise Violation(f"the result of {method} has the wrong shape: {problem}")


def _check_read(method: str, reply: JsonObject) -> None:
    if schema := READS[method][1]:
        _check_result(method, reply, schema)
    elif classify_reply(reply) == "error" and reply["error"]["code"] == METHOD_NOT_FOUND:
        raise Violation(f"{method} is not served")


class Conversation(RpcEnd):
    """The monitors judge each reply's id and shape."""

    def __init__(self, scene: Scene, socket: WebSocket) -> None:
        super().__init__(socket, versioned=False, stray=REPLIES)
        self._scene = scene
        self.must_last = False  # It is initialized, and has given no cause to be closed.

    async def ask(
        self, method: str, params: Any, request_id: Any = None, pieces: int = 1
    ) -> JsonObject:
        """The reply. An overload is retried, as a client would. No params are sent for None."""
        for number in range(1, MAX_SENDS + 1):
            request = self.request(method, params, request_id)
            if params is None:
                del request["params"]
            self.socket.send_text(json_text(request, self._scene.journal.manners), pieces)
            reply = await self.response(request)
            if classify_reply(reply) != "overloaded" or number == MAX_SENDS:
                break
            wait_ms = round(backoff_ms(number, 0.5))
            await self._scene.pass_time(wait_ms, 1)  # Its queue may drain on either clock.
            await self._scene.shortly(lambda: self.socket.closed, wait_ms / 1000)
        return reply

    async def kind_of_reply(self, method: str, params: Any, request_id: Any = None) -> str:
        """To a request on which the server may hang up instead."""
        self.must_last = False
        with suppress(HungUp):
            return classify_reply(await self.ask(method, params, request_id))
        return "closed"

    def send_at_once(self, messages: list[JsonObject], close: int = 0) -> None:
        """Put them all in one write, so that the server cannot keep up by luck.

        With `close`, a Close frame with that code follows in the same write.
        """
        texts = [*map(json.dumps, messages)]
        self.socket.wire.sent(f"{len(messages)} messages at once")
        for text in texts:
            self.socket.wire.sent(text, "message", on=self.socket.upgrade, shown=False)
        data = b"".join(map(FRAMES.send_data, texts))
        self.socket.wire.write(data + (FRAMES.close(close) if close else b""))

    def send_reads(self, ids: list[Any], close: int = 0) -> list[JsonObject]:
        """The eight reads in turn, at once. The id None stands for the next number."""
        requests = [self.request(m, READS[m][0], n) for m, n in zip(cycle(READS), ids)]
        self.send_at_once(requests, close)
        return requests

    async def expect_served(self, reads: list[JsonObject]) -> None:
        """Each gets the reply that fits its method, or -32001."""
        for request in reads:
            if classify_reply(reply := await self.response(request)) != "overloaded":
                _check_read(request["method"], reply)

    async def initialize(self, params: JsonObject = INITIALIZE, request_id: Any = None) -> None:
        _check_result("initialize", await self.ask("initialize", params, request_id), None)
        self.socket.send({"method": "initialized", "params": {}})
        self.must_last = True

    async def read(self, method: str, params: Any, **how: Any) -> None:
        _check_read(method, await self.ask(method, params, **how))

    async def works(self, **how: Any) -> None:
        await self.read(*ACCOUNT_READ, **how)

    async def reads_all(self) -> None:
        with blaming("app-server.reads"):
            for method, (params, _) in READS.items():
                await self.read(method, params)

    def stop_listening(self) -> Self:
        self.must_last = False
        self.socket.on_message = lambda _message: True
        self.socket.wire.far = "server (not judged)"
        return self

    def leave(self, how: str) -> None:
        """`close` or `reset`, without waiting for replies."""
        self.stop_listening()
        (self.socket.close if how == "close" else self.socket.wire.reset)()
