"""How the doctor tells what it finds."""

from collections.abc import Callable
from typing import Literal

from wiregate.engine.errors import Finding

# Only `fix` is a fault. `todo` is an op that is missing or not filled in.
Kind = Literal["ok", "note", "todo", "fix"]
Say = Callable[[Kind, str, str], None]  # Takes a remark's kind, topic and text.


def explained(finding: Finding) -> str:
    return f"{finding.message}. {finding.cause}" if finding.cause else finding.message
