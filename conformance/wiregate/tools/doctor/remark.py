"""One line of the doctor's findings."""

from dataclasses import dataclass
from typing import Literal

from wiregate.engine.errors import Finding


@dataclass(frozen=True)
class Remark:
    """Only `fix` is a fault. `todo` is an op that is missing or not filled in."""

    kind: Literal["ok", "note", "todo", "fix"]
    topic: str
    text: str


def explained(finding: Finding) -> str:
    return f"{finding.message}. {finding.cause}" if finding.cause else finding.message
