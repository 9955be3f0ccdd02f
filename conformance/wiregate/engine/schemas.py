"""Checking values against the spec's JSON Schemas."""

import marshal
from functools import cache, lru_cache
from typing import Any

from wiregate.engine.specfiles import op_areas, spec_files, spec_json

_NO_MEMBERS = {"$defs", "description", "type"}
_SMALL_BYTES = 1024


def schema_names() -> list[str]:
    """Names such as `report` and `m1/callback`. Op schemas are reached through `op_problem`."""
    names = (n.removeprefix("schemas/").removesuffix(".json") for n in spec_files("schemas/"))
    return sorted(name for name in names if not name.startswith("ops/"))


def _definition(file: str, name: str) -> dict[str, Any]:
    definitions: dict[str, dict[str, Any]] = spec_json(f"schemas/{file}.json")["$defs"]
    found = definitions.get(name, {})
    only_refers = "$ref" in found and found.keys() <= {"$ref", "description"}
    return _definition(file, found["$ref"].rpartition("/")[2]) if only_refers else found


@cache
def _validator(name: str, definition: str | None = None) -> Any:
    from jsonschema import Draft202012Validator

    schema = spec_json(f"schemas/{name}.json")
    if definition:
        schema = {"$defs": schema["$defs"], **_definition(name, definition)}
    return Draft202012Validator(schema)


def _problem(name: str, definition: str, value: Any) -> str | None:
    """Most replies and events are small, and come again and again."""
    packed = marshal.dumps(value, 2)
    if len(packed) <= _SMALL_BYTES:
        return _remembered_problem(name, definition, packed)
    return _validate(_validator(name, definition), value)


@lru_cache(maxsize=4096)
def _remembered_problem(name: str, definition: str, packed: bytes) -> str | None:
    return _validate(_validator(name, definition), marshal.loads(packed))


def _validate(validator: Any, value: object) -> str | None:
    from jsonschema.exceptions import best_match

    if validator.schema.keys() <= _NO_MEMBERS and validator.schema.get("type") == "object":
        return None if isinstance(value, dict) else "$ must satisfy type: object"
    error = best_match(validator.iter_errors(value))
    if error is None:
        return None
    # Most of jsonschema's messages quote the value, which may be a secret.
    if error.validator in ("required", "additionalProperties"):
        return f"{error.json_path}: {error.message}"
    return f"{error.json_path} must satisfy {error.validator}: {error.validator_value}"


def schema_problem(name: str, value: object) -> str | None:
    """What is wrong with a message, or None."""
    return _validate(_validator(name), value)


def op_problem(op: str, part: str, value: object) -> str | None:
    """What is wrong with an op's `params` or `ok`, or None."""
    return _problem(f"ops/{op_areas()[op]}", f"{op}.{part}", value)


def event_problem(role: str, event: str, data: object) -> str | None:
    """What is wrong with an event's data, or None. Events that the spec lacks are ignored."""
    op = f"{role}.open"
    name = f"{role}.event.{event}"
    area = f"ops/{op_areas()[op]}"
    known = name in spec_json(f"schemas/{area}.json")["$defs"]
    return _problem(area, name, data) if known else None


def _op_definition(op: str, part: str) -> dict[str, Any]:
    return _definition(f"ops/{op_areas()[op]}", f"{op}.{part}")


@cache
def op_reasons(op: str) -> frozenset[str]:
    """The words that an op's refusal may give as its reason."""
    return frozenset(_op_definition(op, "reason").get("enum", ()))


@cache
def required_members(op: str) -> frozenset[str]:
    """The members that an op's `ok` must have."""
    return frozenset(_op_definition(op, "ok").get("required", ()))
