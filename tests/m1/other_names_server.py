"""An adapter for a server whose spelling is fixed: it takes no notice of the runner's binding."""

import tomllib
from pathlib import Path

from wiregate.areas.m1.server.adapter import ServerHooks
from wiregate_kit import serve
from wiregate_ref.refusal import Refusal

SPELLING = tomllib.loads(Path(__file__).with_name("other_names.toml").read_text())["binding"]


class FixedSpelling(ServerHooks):
    async def open(self, params):
        return await super().open(params | {"binding": SPELLING})


serve("other-names", "1", roles={"m1-server": FixedSpelling}, refusals=(Refusal,))
