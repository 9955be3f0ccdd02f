"""What the scenes of both roles share."""

from typing import Any

from wiregate.live.bound_scene import SceneWithBinding
from wiregate_ref import digest
from wiregate_ref.m1.binding import Binding

_NEWER_KEYS = {"audience", "tenants", "sample_tool", "sample_args"}  # Old adapters refuse them.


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
        unset = _NEWER_KEYS - self.stated.model_fields_set
        settings = {key: value for key, value in self.stated.settings.items() if key not in unset}
        return {"m1": settings, "digest": self.signing.settings()}
