"""What the scenes of both roles share."""

from typing import Any

from wiregate.live.bound_scene import SceneWithBinding
from wiregate_ref import digest
from wiregate_ref.m1.binding import Binding


class BaseScene(SceneWithBinding):
    table, model = "m1", Binding

    @property
    def wire(self) -> Binding:
        return self.binding("m1", Binding)

    @property
    def signing(self) -> digest.Binding:
        return self.binding("digest", digest.Binding)

    @property
    def open_binding(self) -> dict[str, Any]:
        return {"m1": self.stated.settings, "digest": self.signing.settings()}
