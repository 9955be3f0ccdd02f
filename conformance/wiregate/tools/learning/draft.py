"""A binding as it is being learnt: its lines, and what could not be told."""

import re
from dataclasses import dataclass, field
from typing import Any

import tomli_w

from wiregate.engine.text import printable
from wiregate_ref.wire.binding import WireBinding

Key = tuple[str, ...]
DIGEST = "digest"  # A key that starts with it belongs to that table.
_SECTIONS = ("calls", "messages", DIGEST)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key((k,))} = {_toml(v)}" for k, v in value.items()) + " }"
    text = value.encode(errors="replace").decode() if isinstance(value, str) else value
    return tomli_w.dumps({"v": text}).removeprefix("v = ").strip()


def _key(key: Key) -> str:
    return ".".join(part if re.fullmatch(r"[\w-]+", part, re.A) else _toml(part) for part in key)


@dataclass
class Draft:
    lines: dict[Key, Any] = field(default_factory=dict)
    guesses: set[Key] = field(default_factory=set)
    doubts: list[str] = field(default_factory=list)
    recognised: int = 0  # Calls of the spec's.

    def set(self, key: Key, value: object, sure: bool = True) -> None:
        if key not in self.lines:
            self.lines[key] = value
            self.guesses |= {key} - ({key} if sure else set())

    def doubt(self, text: str) -> None:
        self.doubts += [text] * (text not in self.doubts)

    def over(self, table: dict[str, Any]) -> dict[str, Any]:
        """A copy of the table, with these lines."""

        def merged(into: object, key: Key, value: object) -> object:
            inner = into if isinstance(into, dict) else {}
            return inner | {key[0]: merged(inner.get(key[0]), key[1:], value)} if key else value

        result: Any = table
        for key, value in self.lines.items():
            result = result if key[0] == DIGEST else merged(result, key, value)
        return dict(result)

    def applied_to(self, base: WireBinding) -> WireBinding:
        """Raises ValidationError."""
        return base.model_validate(self.over(base.model_dump(exclude_unset=True)))

    def over_digest(self, table: dict[str, Any]) -> dict[str, Any]:
        return table | {key[1]: value for key, value in self.lines.items() if key[0] == DIGEST}

    def text(self, table: str) -> list[str]:
        lines = []
        for section in ("", *_SECTIONS):
            own = [key for key in self.lines if (key[0] if key[0] in _SECTIONS else "") == section]
            heading = DIGEST if section == DIGEST else f"{table}.{section}".rstrip(".")
            lines += [f"[binding.{heading}]"] * bool(own)
            for key in own:
                mark = "  # CHECK: a guess" * (key in self.guesses)
                lines.append(f"{_key(key[bool(section) :])} = {_toml(self.lines[key])}{mark}")
        return [printable(line) for line in (*lines, *(f"# CHECK: {d}" for d in self.doubts))]
