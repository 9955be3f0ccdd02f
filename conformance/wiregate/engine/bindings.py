"""A product's own wire names and encodings: the `[binding.*]` tables of `wiregate.toml`."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

from wiregate.engine.files import validate

T = TypeVar("T")


@dataclass(frozen=True)
class Bindings:
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    _parsed: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    _chosen: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False, compare=False)

    def get(self, name: str, kind: type[T]) -> T:
        """The binding called `name`, with defaults for whatever the user did not set."""
        if name not in self._parsed:
            self._parsed[name] = validate(kind, self.tables.get(name, {}), f"[binding.{name}]")
        binding: T = self._parsed[name]
        return binding

    def amend(self, name: str, kind: type[object], settings: dict[str, Any]) -> None:
        """With what the run has chosen. `tables` stays what the user wrote."""
        self._parsed[name] = validate(kind, self.stated(name) | settings, f"[binding.{name}]")
        self._chosen[name] = settings

    def stated(self, name: str) -> dict[str, Any]:
        return self.tables.get(name, {}) | self._chosen.get(name, {})
