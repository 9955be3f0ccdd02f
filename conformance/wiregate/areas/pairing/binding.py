from wiregate.live.bound_scene import SceneWithBinding
from wiregate_ref.pairing.binding import Binding, JsonObject


class BoundScene(SceneWithBinding):
    """A scene that speaks through the user's `[binding.pairing]`."""

    table, model = "pairing", Binding

    @property
    def wire(self) -> Binding:
        return self.binding("pairing", Binding)

    @property
    def stated_binding(self) -> JsonObject:
        return {k: v for k, v in self.stated.settings.items() if k in self.stated.model_fields_set}
