from wiregate.live.scene import Scene
from wiregate_ref.pairing.binding import Binding, JsonObject


class BoundScene(Scene):
    """A scene that speaks with the user's `[binding.pairing]`."""

    @property
    def wire(self) -> Binding:
        return self.binding("pairing", Binding)

    @property
    def stated_binding(self) -> JsonObject:
        return self.context.bindings.tables.get("pairing", {})
