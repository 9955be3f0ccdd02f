"""The functions that an adapter needs, each described from its op's schema."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from wiregate.engine.specfiles import op_areas, spec_json
from wiregate.tools.needed_ops import role_of

Schema = dict[str, Any]
WIDTH = 88
_FOR_THE_KIT = ("instance", "now_ms", "jitter_seed")


@dataclass(frozen=True)
class Stub:
    op: str
    method: str  # Without the role; for a pure op, the whole name.
    lines: list[str]

    @property
    def words(self) -> list[str]:
        return re.split(r"[._-]", self.method)


@dataclass(frozen=True)
class Role:
    name: str
    stubs: list[Stub]
    events: list[str]  # Lines of text.

    @property
    def words(self) -> list[str]:
        return self.name.split("-")


class _Area:
    """One file of `spec/schemas/ops`."""

    def __init__(self, op: str) -> None:
        self.definitions: Schema = spec_json(f"schemas/ops/{op_areas()[op]}.json")["$defs"]

    def resolved(self, schema: Schema | bool) -> Schema:
        if not isinstance(schema, dict):
            return {}
        target = self.definitions.get(schema.get("$ref", "").rpartition("/")[2])
        return self.resolved(target) | schema if target else schema

    def get(self, name: str) -> Schema:
        return self.resolved(self.definitions.get(name, {}))

    def kind(self, stated: Schema | bool, depth: int = 0) -> str:
        schema = self.resolved(stated)
        if "enum" in schema:
            return " | ".join(map(str, schema["enum"]))
        if "items" in schema:
            return f"[{self.kind(schema['items'], depth)}]"
        if "properties" in schema and depth < 2:
            members = self.members(schema, depth + 1)
            return f"{{{', '.join(f'{name}: {kind}' for name, kind, _ in members)}}}"
        kinds = schema.get("type", "any")
        return kinds if isinstance(kinds, str) else " | ".join(kinds)

    def members(self, schema: Schema, depth: int = 0) -> Iterator[tuple[str, str, str]]:
        """Name, type and description. A kit decodes `_b64` only at the top."""
        for name, member in schema.get("properties", {}).items():
            mark = "" if name in schema.get("required", ()) else "?"
            about = self.resolved(member).get("description", "")
            if name.endswith("_b64") and not depth:
                yield name.removesuffix("_b64") + mark, "bytes", about
            else:
                yield name + mark, self.kind(member, depth), about

    def member_lines(self, label: str, name: str, hidden: Sequence[str] = ()) -> Iterator[str]:
        for member, kind, about in self.members(self.get(name)):
            if member not in hidden:
                yield from _labelled(label, f"{member}: {kind}" + (f". {about}" if about else ""))
                label = ""


def _labelled(label: str, text: str) -> list[str]:
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=f"{label:<9}",
        subsequent_indent=" " * 11,
        break_on_hyphens=False,
    )


def _stub(op: str, method: str) -> Stub:
    area = _Area(op)
    lines = textwrap.wrap(area.get(f"{op}.params").get("description", op), WIDTH)
    lines += area.member_lines("takes", f"{op}.params", _FOR_THE_KIT if method != op else ())
    lines += area.member_lines("returns", f"{op}.ok")
    if reasons := area.get(f"{op}.reason"):
        lines += _labelled("refuses", area.kind(reasons))
    return Stub(op, method, lines)


def _events(role: str) -> Iterator[str]:
    area = _Area(f"{role}.open")
    for name in area.definitions:
        if name.startswith(f"{role}.event."):
            about = area.get(name).get("description", "")
            yield from _labelled("emits", f'"{name.rpartition(".event.")[2]}". {about}')
            yield from area.member_lines("", name)


def describe(ops: Sequence[str]) -> tuple[list[Stub], list[Role]]:
    """The pure ops, and the roles with theirs."""
    roles = [
        Role(
            role,
            [_stub(op, op.partition(".")[2]) for op in ops if role_of(op) == role],
            list(_events(role)),
        )
        for role in dict.fromkeys(filter(None, map(role_of, ops)))
    ]
    return [_stub(op, op) for op in ops if role_of(op) is None], roles
