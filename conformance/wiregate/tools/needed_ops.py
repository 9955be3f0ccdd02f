"""Which ops an adapter owes for the suites that it is gated on."""

from collections.abc import Iterable

from wiregate.engine.case import Case
from wiregate.engine.specfiles import op_areas


def role_of(op: str) -> str | None:
    prefix = op.partition(".")[0]
    return prefix if f"{prefix}.open" in op_areas() else None


def from_the_kit(op: str) -> bool:
    return op_areas().get(op) == "instance"


def needed_ops(cases: Iterable[Case], whole_roles: bool = False) -> list[str]:
    """In the spec's order. `whole_roles` adds the ops that cases use only where offered."""
    needed = {op for case in cases for op in case.needs | case.needs_without_url}
    roles = set(filter(None, map(role_of, needed)))
    needed |= {f"{role}.open" for role in roles}
    return [op for op in op_areas() if op in needed or (whole_roles and role_of(op) in roles)]
