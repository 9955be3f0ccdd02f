"""What the scenes of both roles share."""

from dataclasses import asdict
from typing import Any

from wiregate.engine.errors import Violation
from wiregate.live.scene import Scene
from wiregate_ref import digest
from wiregate_ref.m1.binding import Binding


class BaseScene(Scene):
    _warning: Violation | None = None

    @property
    def wire(self) -> Binding:
        return self.binding("m1", Binding)

    @property
    def signing(self) -> digest.Binding:
        return self.binding("digest", digest.Binding)

    @property
    def open_binding(self) -> dict[str, Any]:
        return {"m1": asdict(self.wire), "digest": asdict(self.signing)}

    def warn(self, rule: str, message: str) -> None:
        """A broken SHOULD waits for the end of the case, so that it hides no MUST."""
        self.journal.note(f"against {rule}: {message}")
        self._warning = self._warning or Violation(message, rule)

    def raise_warning(self) -> None:
        if self._warning:
            raise self._warning
