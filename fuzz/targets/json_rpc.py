"""A message is what its shape says, from text or bytes alike, and survives being written back."""

import json
import math
from typing import Any

from fuzz.oracles import NOT_JSON, may_be_too_deep, strict_json
from wiregate_ref.remote.rpc import Message, Notification, Reply, Request, encode, parse_message

JSON = True
WORDS = (
    *("id", "method", "params", "result", "error", "code", "message", "data", "jsonrpc", "-32001"),
    *('"id":1,', '"result":null,', "NaN", "e999", ".0", "true", "\ufeff", "\\ud800", "[" * 500),
)


def _is_id(value: Any) -> bool:
    if isinstance(value, bool):
        return False
    return isinstance(value, str) or (isinstance(value, int) and value in range(-(2**63), 2**63))


def _expected_reply(value: dict[str, Any]) -> Reply:
    match value:
        case {"result": result} if "error" not in value:
            return Reply(value["id"], "result", result)
        case {"error": {"code": int(code), "message": str()} as error} if (
            "result" not in value and not isinstance(code, bool)
        ):
            return Reply(value["id"], "overloaded" if code == -32001 else "error", error)
    return Reply(value["id"], "malformed")


def _expected(value: Any) -> Message | None:
    match value:
        case {"id": given} if not _is_id(given):
            return None
        case {"id": given, "method": str(method)}:
            return Request(given, method, value.get("params"))
        case {"method": str(method)}:
            return Notification(method, value.get("params"))
        case {"id": _} if "method" not in value:
            return _expected_reply(value)
    return None


def _overflows(data: bytes) -> bool:
    """Whether a number would be read as infinity, which cannot be written back."""
    literals: list[str] = []
    json.loads(data.decode(), parse_float=literals.append)
    return any(math.isinf(float(literal)) for literal in literals)


def check(data: bytes) -> None:
    got = parse_message(data)
    if may_be_too_deep(data):
        return
    value = strict_json(data)
    assert got == (None if value is NOT_JSON or _overflows(data) else _expected(value))
    if got is not None:
        assert parse_message(data.decode()) == got
        assert parse_message(encode(got)) == got
