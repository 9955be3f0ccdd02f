"""The app server's JSON-RPC dialect: no `jsonrpc` member, and replies sorted by their kind."""

from dataclasses import dataclass
from typing import Any

from wiregate_ref.retry import ReplyKind, classify_reply
from wiregate_ref.wire import rpc
from wiregate_ref.wire.rpc import Notification as Notification
from wiregate_ref.wire.rpc import Request as Request

MAX_MESSAGE_BYTES = 16 * 1024 * 1024


@dataclass(frozen=True)
class Reply:
    """`value` is the result or the error object, and None if the reply is malformed."""

    id: rpc.Id | None
    kind: ReplyKind
    value: Any = None


Message = Request | Notification | Reply


def parse_message(data: str | bytes) -> Message | None:
    """None for anything that is not a request, a notification or a reply. It never raises."""
    try:
        parsed = rpc.parse(data)
    except rpc.RpcError:
        return None
    return _sorted(parsed.id, parsed.members) if isinstance(parsed, rpc.Reply) else parsed


def _sorted(request_id: rpc.Id | None, message: dict[str, Any]) -> Reply:
    kind = classify_reply(message)
    value = None if kind == "malformed" else message["result" if kind == "result" else "error"]
    return Reply(request_id, kind, value)


def encode(message: Message) -> str:
    if not isinstance(message, Reply):
        return rpc.encode(message, versioned=False)
    members = {"result" if message.kind == "result" else "error": message.value}
    return rpc.encode(rpc.Reply(message.id, members), versioned=False)


def error_reply(request_id: rpc.Id, code: int, message: str) -> Reply:
    return _sorted(request_id, {"error": {"code": code, "message": message}})
