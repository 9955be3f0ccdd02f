"""The adapter of a model-written pairing client. The last argument names the switch."""

import asyncio

from base import Failed, Scope
from control import Control
from pairing import Device, check_link, relay_origin

from wiregate_kit import serve


class Role:
    def __init__(self, instance):
        self.instance = instance
        self.scope = Scope(instance.clock)
        self.control = Control(self.scope)

    def open(self, params):
        self.device = Device(params, self.scope, self.control, self._show)

    def _show(self, url, code):
        self.instance.emit("approval", url=url, user_code=code)

    async def _run(self, work):
        try:
            await self.scope.spawn(work)
        except asyncio.CancelledError:
            raise Failed("unavailable") from None

    async def activate(self, params):
        await self._run(self.device.activate())

    async def connect(self, params):
        if "link" in params:
            check_link(params["link"])
        await self._run(self.device.connect())

    def configure(self, params):
        self.device.settings = params["settings"]

    def storage(self, params):
        return {"secrets": self.device.secrets, "plain": self.device.plain}

    async def discover(self, params):
        await self._run(self.control.discover(params["user_data_dir"]))

    async def close(self):
        await self.scope.close()


OPS = {
    "pairing.origin": lambda params: {"origin": relay_origin(params["settings"])},
    "pairing.link": lambda params: check_link(params["link"]),
}

if __name__ == "__main__":
    serve("pairing-client-4", "1.0", OPS, roles={"pairing-client": Role}, refusals=(Failed,))
