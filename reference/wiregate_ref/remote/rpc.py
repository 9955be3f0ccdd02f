"""The app server's JSON-RPC dialect: one object a message, and no `jsonrpc` member."""

import json
import math
from dataclasses import dataclass
from typing import Any

from wiregate_ref.retry import ReplyKind, classify_reply

MAX_MESSAGE_BYTES = 16 * 1024 * 1024
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601

Id = int | str
JsonObject = dict[str, Any]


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
    """`value` is the result or the error object, and None if the reply is malformed."""

    id: Id
    kind: ReplyKind
    value: Any = None


Message = Request | Notification | Reply


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError("NaN, an infinity or an overflow could not be written as JSON again")
    return number


def _is_id(value: object) -> bool:
    # Not isinstance: `true` and `1.0` would both find the call whose id is 1.
    return type(value) is str or (type(value) is int and -(2**63) <= value < 2**63)


def parse_message(data: str | bytes) -> Message | None:
    """None for anything that is not a request, a notification or a reply. It never raises."""
    try:
        text = data.decode() if isinstance(data, bytes) else data
        message = json.loads(text, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError):
        return None
    if not isinstance(message, dict):
        return None
    if "method" in message:
        return _call(message)
    if not _is_id(message.get("id")):
        return None
    kind = classify_reply(message)
    value = None if kind == "malformed" else message["result" if kind == "result" else "error"]
    return Reply(message["id"], kind, value)


def _call(message: JsonObject) -> Request | Notification | None:
    method, params = message["method"], message.get("params")
    if not isinstance(method, str):
        return None
    if "id" not in message:
        return Notification(method, params)
    return Request(message["id"], method, params) if _is_id(message["id"]) else None


def encode(message: Message) -> str:
    members: JsonObject = {} if isinstance(message, Notification) else {"id": message.id}
    if isinstance(message, Reply):
        members["result" if message.kind == "result" else "error"] = message.value
    else:
        members["method"] = message.method
        if message.params is not None:
            members["params"] = message.params
    return json.dumps(members, separators=(",", ":"))


def error_reply(request_id: Id, code: int, message: str) -> Reply:
    error = {"code": code, "message": message}
    return Reply(request_id, classify_reply({"error": error}), error)
