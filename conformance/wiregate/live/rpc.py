"""The runner's two ends of JSON-RPC on a WebSocket. Either can send what no library would."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from wiregate.engine.errors import Violation
from wiregate.engine.link import JsonObject
from wiregate.live.websocket import WebSocket


class HungUp(Violation):
    """The connection closed in place of a response."""


@dataclass(eq=False)
class RpcCall:
    """A request or a notification from the implementation."""

    end: "RpcEnd"
    message: JsonObject
    replies: list[JsonObject] = field(default_factory=list)

    @property
    def id(self) -> Any:
        return self.message.get("id")

    @property
    def method(self) -> str:
        return str(self.message["method"])

    @property
    def params(self) -> Any:
        return self.message.get("params")

    def respond(self, members: JsonObject) -> None:
        if "id" in self.message:
            self.replies.append(members)
            self.end.send({"id": self.id, **members})

    def reply(self, result: Any) -> None:
        self.respond({"result": result})

    def fail(self, code: int, message: str = "Refused", data: Any = None) -> None:
        error = {"code": int(code), "message": message} | ({} if data is None else {"data": data})
        self.respond({"error": error})


class RpcEnd:
    """It hands each call to `on_call`, and matches each response with a request of its own.

    `stray` is the rule that a response breaks if no request waits for it; with none, such
    responses are left in the socket's `messages`, as is all that is no JSON-RPC.
    """

    call_type = RpcCall  # A subclass may know more of its protocol's calls.

    def __init__(
        self,
        socket: WebSocket,
        on_call: Callable[[RpcCall], object] = lambda _call: None,
        versioned: bool = True,
        stray: str | None = None,
    ) -> None:
        self.socket, self.on_call, self._stray = socket, on_call, stray
        self._version = {"jsonrpc": "2.0"} if versioned else {}
        self._ids = count(1)
        self._responses: dict[str, JsonObject | None] = {}  # By the id's JSON; None while waiting.
        self.calls: list[RpcCall] = []
        socket.on_message = self.receive

    def send(self, members: JsonObject) -> None:
        self.socket.send(self._version | members)

    def notify(self, method: str, params: Any) -> None:
        self.send({"method": method, "params": params})

    def request(self, method: str, params: Any, request_id: Any = None) -> JsonObject:
        """A request that counts as waiting from now on. The caller sends it."""
        request_id = next(self._ids) if request_id is None else request_id
        self._responses[json.dumps(request_id)] = None
        return self._version | {"id": request_id, "method": method, "params": params}

    async def response(self, request: JsonObject, rule: str | None = None) -> JsonObject:
        key, expected = json.dumps(request["id"]), f"an answer to {request['method']}"
        await self.socket.wire.journal.until(
            lambda: self._responses[key] or self.socket.closed, expected, rule=rule
        )
        if (response := self._responses[key]) is None:
            raise HungUp(f"expected {expected}, but the connection closed", rule)
        return response

    async def ask(self, method: str, params: Any, request_id: Any = None) -> JsonObject:
        self.socket.send(request := self.request(method, params, request_id))
        return await self.response(request)

    def receive(self, message: Any) -> bool:
        """True if it took the message. A subclass may check its shape first."""
        if not isinstance(message, dict):
            return False
        if isinstance(message.get("method"), str):
            self.calls.append(self.call_type(self, message))
            self.on_call(self.calls[-1])
            return True
        if self._responses.get(key := json.dumps(message.get("id")), False) is None:
            self._responses[key] = message
            return True
        if self._stray and message.get("id") is not None:
            raise Violation("a response answers no request, or one twice", self._stray)
        return False
