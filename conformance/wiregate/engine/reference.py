"""Serves every op in the spec, importing an area only when it is first called."""

import asyncio
import gc
from importlib import import_module
from typing import Any

from wiregate import __version__
from wiregate.engine.area import areas
from wiregate.engine.machine import PEERS_CURVE
from wiregate.engine.specfiles import op_areas
from wiregate_kit import Adapter, Op, Params
from wiregate_ref.refusal import Refusal


def adapter_modules() -> dict[str, str]:
    return {file: name for area in areas().values() for file, name in area.adapters.items()}


class ReferenceAdapter(Adapter):
    def __init__(self) -> None:
        super().__init__("wiregate-reference", __version__, refusals=(Refusal,))
        self._unloaded = adapter_modules()

    def op_names(self) -> list[str]:
        served = {"instance", *adapter_modules()}  # The kit itself serves the first.
        return sorted(op for op, file in op_areas().items() if file in served)

    def find(self, op: str) -> Op:
        if name := self._unloaded.pop(op_areas().get(op, ""), None):
            module = import_module(name)
            self.add(getattr(module, "OPS", {}), getattr(module, "ROLES", {}))
        return super().find(op)

    def _open(self, build: type, params: Params) -> Any:
        if ca_pem := params.get("ca_pem"):
            from wiregate_ref.transport import client_tls

            client_tls(ca_pem).set_ecdh_curve(PEERS_CURVE)  # A first offer of any other is wasted.
        return super()._open(build, params)


def main() -> None:
    gc.set_threshold(20_000)
    asyncio.run(ReferenceAdapter().run())


if __name__ == "__main__":
    main()
