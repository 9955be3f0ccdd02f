"""The reference's remote client in real time, with one trait: overlap_adapter.py TRAIT."""

import asyncio
import sys
import time

from wiregate.areas.remote.client.adapter import RemoteClient
from wiregate_kit import serve
from wiregate_ref.refusal import Refusal


class Client(RemoteClient):
    opened = 0

    def open(self, params):
        Client.opened += 1
        time.sleep(0.3 if sys.argv[1] == "slow-to-open" else 0)
        return super().open(params)

    async def connect(self, params):
        await asyncio.sleep(0.1)
        if sys.argv[1] == "one-at-a-time" and Client.opened > 1:
            await asyncio.Event().wait()
        return await super().connect(params)

    def close(self):
        Client.opened -= 1
        return super().close()


serve("overlap", "1", roles={"remote-client": Client}, refusals=(Refusal,), virtual_clock=False)
