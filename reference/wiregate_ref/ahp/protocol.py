"""The names and numbers of AHP that the client and the host share."""

import json
import re
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from typing import Any

Json = dict[str, Any]

VERSION = "0.9.0"
BASELINES = ("1.0.0", VERSION)
ROOT = "ahp-root://"

_COMPATIBLE = re.compile(r"(0\.9|1\.(0|[1-9][0-9]{0,8}))\.(0|[1-9][0-9]{0,8})")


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


def negotiate(offered: list[str]) -> str | None:
    """The highest offer that is compatible with a baseline, as a host picks it since AHP 1.0.0."""
    usable = [version for version in offered if _COMPATIBLE.fullmatch(version)]
    return max(usable, key=lambda version: [*map(int, version.split("."))], default=None)


def json_size(value: Any) -> int:
    """Bytes as compact UTF-8 JSON, in which every limit is counted."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return len(text.encode(errors="backslashreplace"))


def timestamp(at_ms: int) -> str:
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=at_ms)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
