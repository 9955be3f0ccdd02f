"""The names and numbers of AHP that the client and the host share."""

import json
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from typing import Any

Json = dict[str, Any]

VERSION = "0.9.0"
ROOT = "ahp-root://"


class Code(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    SESSION_NOT_FOUND = -32001
    PROVIDER_NOT_FOUND = -32002
    SESSION_EXISTS = -32003
    UNSUPPORTED_VERSION = -32005
    NOT_FOUND = -32008
    PERMISSION_DENIED = -32009


def notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def success(request_id: Any, result: Any) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def failure(request_id: Any, code: int, message: str, data: Any = None) -> Json:
    error = {"code": int(code), "message": message} | ({} if data is None else {"data": data})
    return {"jsonrpc": "2.0", "id": request_id, "error": error}


def json_size(value: Any) -> int:
    """Bytes as compact UTF-8 JSON, in which every limit is counted."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return len(text.encode(errors="backslashreplace"))


def timestamp(at_ms: int) -> str:
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=at_ms)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
