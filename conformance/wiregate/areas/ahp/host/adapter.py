import secrets
from contextlib import AsyncExitStack

from wiregate_kit import Instance, Params
from wiregate_ref.ahp.host.methods import Host
from wiregate_ref.ahp.host.server import serving_host


class AhpHost:
    def __init__(self, instance: Instance) -> None:
        self._host = Host(instance.clock)
        self._running = AsyncExitStack()

    async def open(self, _params: Params) -> Params:
        token = secrets.token_urlsafe(32)
        port = await self._running.enter_async_context(serving_host(self._host, token))
        return {"url": f"ws://127.0.0.1:{port}", "token": token, "scripted_model": True}

    async def close(self) -> None:
        for peer in self._host.sessions.peers:
            peer.close()
        await self._running.aclose()


ROLES = {"ahp-host": AhpHost}
