"""The `[binding.token-path]` table."""

from dataclasses import dataclass
from typing import ClassVar

from wiregate_ref.token_file import Platform


@dataclass(frozen=True)
class PathBinding:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    platforms: tuple[Platform, ...] = ("windows", "posix")

    def __post_init__(self) -> None:
        if not self.platforms:
            raise ValueError('platforms needs "windows", "posix" or both')
