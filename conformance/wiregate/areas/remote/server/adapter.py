from contextlib import AsyncExitStack

from wiregate_kit import Instance, Params
from wiregate_ref.remote.server import AppServer


class Server:
    def __init__(self, _instance: Instance) -> None:
        self._cleanup = AsyncExitStack()

    async def open(self, params: Params) -> Params:
        listening = AppServer(params["token"]).listening()
        return {"url": await self._cleanup.enter_async_context(listening)}

    async def close(self) -> None:
        await self._cleanup.aclose()


ROLES = {"app-server": Server}
