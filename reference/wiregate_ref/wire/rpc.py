"""JSON-RPC messages, and the calls that wait for their replies. It does no I/O."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, Generic, TypeVar

from wiregate_ref.wire.json_text import JsonObject, loads

T = TypeVar("T")
Id = int | str

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602


@dataclass(frozen=True)
class Request:
    id: Id
    method: str
    params: Any = None


@dataclass(frozen=True)
class Notification:
    method: str
    params: Any = None


@dataclass(frozen=True)
class Reply:
    """`members` holds `result` or `error` as it came, or whatever a malformed reply has."""

    id: Id | None
    members: JsonObject


Message = Request | Notification | Reply


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.error = {"code": int(code), "message": message}
        self.error |= {} if data is None else {"data": data}

    def reply(self, request_id: Id | None) -> Reply:
        return Reply(request_id, {"error": self.error})


def _is_id(value: object) -> bool:
    # Not isinstance: `true` and `1.0` would both find the call whose id is 1.
    return type(value) is str or (type(value) is int and -(2**63) <= value < 2**63)


def parse(text: str | bytes) -> Message:
    """Raises the RpcError that a responder owes for anything else."""
    try:
        members = loads(text)
    except ValueError:
        raise RpcError(PARSE_ERROR, "Parse error") from None
    if isinstance(members, dict):
        method, identified = members.get("method"), _is_id(members.get("id"))
        if identified and "method" not in members:
            return Reply(members.pop("id"), members)
        if identified and isinstance(method, str):
            return Request(members["id"], method, members.get("params"))
        if "id" not in members and isinstance(method, str):
            return Notification(method, members.get("params"))
    raise RpcError(INVALID_REQUEST, "Invalid request")


def to_json(message: Message, versioned: bool = True) -> JsonObject:
    """The Codex app server leaves out the `jsonrpc` member."""
    members: JsonObject = {"jsonrpc": "2.0"} if versioned else {}
    members |= {} if isinstance(message, Notification) else {"id": message.id}
    if isinstance(message, Reply):
        return members | message.members
    params = {} if message.params is None else {"params": message.params}
    return members | {"method": message.method} | params


def encode(message: Message, versioned: bool = True) -> str:
    return json.dumps(to_json(message, versioned), separators=(",", ":"))


def respond(call: Request | Notification, serve: Callable[[str, Any], Any]) -> Reply | None:
    """`serve` gets the method and params, and returns the result or raises an RpcError."""
    request_id = call.id if isinstance(call, Request) else None
    try:
        reply = Reply(request_id, {"result": serve(call.method, call.params)})
    except RpcError as error:
        reply = error.reply(request_id)
    return reply if isinstance(call, Request) else None


class Calls(Generic[T]):
    """Numbers one connection's requests, and keeps for each whatever waits for its reply."""

    def __init__(self) -> None:
        self._ids = count(1)
        self.waiting: dict[Id | None, T] = {}

    def begin(self, method: str, params: Any, waiter: T) -> Request:
        request = Request(next(self._ids), method, params)
        self.waiting[request.id] = waiter
        return request

    def end(self, request_id: Id | None) -> T | None:
        """None for a reply that nobody waits for."""
        return self.waiting.pop(request_id, None)
