"""Checking messages against `schemas/ahp`, once for each shape."""

import json
from functools import lru_cache
from typing import Any

from wiregate.engine.schemas import schema_problem

# The members whose strings a schema looks into.
_WORDS = ("jsonrpc", "method", "type", "kind", "lifecycle", "state")


def _skeleton(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _skeleton(member, key) for key, member in value.items()}
    if isinstance(value, list):
        return list({repr(shape := _skeleton(item)): shape for item in value}.values())
    if isinstance(value, str):
        return value if name in _WORDS or value == "ahp-root://" else value and "x"
    return max(-1, min(1, value)) if type(value) is int else value


@lru_cache(maxsize=1024)
def _problem(schema: str, skeleton: str) -> str | None:
    return schema_problem(f"ahp/{schema}", json.loads(skeleton))


def shape_problem(schema: str, value: object) -> str | None:
    try:
        return _problem(schema, json.dumps(_skeleton(value)))
    except RecursionError:
        return "it is nested too deeply"
