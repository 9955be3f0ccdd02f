"""JSON values that a loose check mistakes for the right one, and simpler versions of a value."""

from collections.abc import Iterator
from random import Random
from typing import Any

from wiregate.engine.search import without_chunks

NOT_FALSE: tuple[Any, ...] = (
    *(True, None, 0, 0.0, -0.0, 1, -1, 0.5, "", " ", "false", "False", "FALSE", "true", "0", "no"),
    *("off", "null", [], {}, [False], [[]], {"value": False}),
)
MEMBER_NAMES = (
    *("refreshToken", "forceReload", "cursor", "limit", "cwds", "threadId", "params", "method", ""),
    *("retry", "retryable", "idempotent", "readOnly", "force", "_meta", "__proto__", "code"),
)


def any_value(rng: Random, depth: int = 2) -> Any:
    if depth == 0 or rng.random() < 0.7:
        return rng.choice((False, False, False, True, "thread/list", rng.choice(NOT_FALSE)))
    members = any_members(rng, rng.randrange(3), depth - 1)
    return rng.choice((members, members, list(members.values())))


def any_members(rng: Random, count: int, depth: int = 2) -> dict[str, Any]:
    names = MEMBER_NAMES if count < 10 else [f"k{number}" for number in range(count)]
    return {name: any_value(rng, depth) for name in rng.sample(names, count)}


def shuffled(rng: Random, members: dict[str, Any]) -> dict[str, Any]:
    return dict(rng.sample(list(members.items()), len(members)))


def simpler_values(value: Any) -> Iterator[Any]:
    """`value` with members or elements removed, outermost first."""
    if isinstance(value, list):
        yield from without_chunks(value)
    elif isinstance(value, dict):
        yield from map(dict, without_chunks(list(value.items())))
        for name, member in value.items():
            yield from (value | {name: simpler} for simpler in simpler_values(member))
