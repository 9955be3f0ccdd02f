"""A model-written pairing client. The last argument names a switch of subject.toml."""

from functools import partial

from base import Scope, check_link, relay_origin
from control import Control
from device import Device

from wiregate_kit import serve


class Client:
    def __init__(self, instance):
        self.scope, self.show = Scope(instance.clock), partial(instance.emit, "approval")
        self.control = Control(self.scope)

    def open(self, params):
        self.device = Device(self.scope, self.control, params, self.show)
        self.plain = params["plain"]

    async def activate(self, _params):
        await self.device.go_online()

    async def connect(self, params):
        if "link" in params:
            check_link(params["link"])
        await self.device.pair()

    def configure(self, params):
        self.device.configure(params["settings"])

    def storage(self, _params):
        return {"secrets": self.device.vault, "plain": self.plain}

    async def discover(self, params):
        await self.control.discover(params["user_data_dir"])

    async def close(self):
        self.device.hang_up()
        await self.scope.close()


OPS = {
    "pairing.origin": lambda params: {"origin": relay_origin(params["settings"])},
    "pairing.link": lambda params: check_link(params["link"]),
}

if __name__ == "__main__":
    serve("pairing-client-3", "1.0", OPS, {"pairing-client": Client}, takes_jitter=False)
