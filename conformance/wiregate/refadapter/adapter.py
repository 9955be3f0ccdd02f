"""Serves every op in the spec, importing an area only when it is first called."""

import asyncio
import gc
from importlib import import_module

from wiregate import __version__
from wiregate.engine.specfiles import op_areas
from wiregate_kit import Adapter, Op
from wiregate_ref.refusal import Refusal


class ReferenceAdapter(Adapter):
    def __init__(self) -> None:
        super().__init__("wiregate-reference", __version__, refusals=(Refusal,))
        self._loaded = {"instance"}  # The kit itself serves these ops.

    def op_names(self) -> list[str]:
        return sorted(op_areas())

    def find(self, op: str) -> Op:
        area = op_areas().get(op)
        if area and area not in self._loaded:
            module = import_module(f"{__package__}.{area.replace('-', '_')}")
            self.add(getattr(module, "OPS", {}), getattr(module, "ROLES", {}))
            self._loaded.add(area)
        return super().find(op)


def main() -> None:
    gc.set_threshold(20_000)
    asyncio.run(ReferenceAdapter().run())
