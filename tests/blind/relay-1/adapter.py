"""The adapter of a model-written relay. The last argument names the switch."""

import asyncio
import sys

from hub import Hub, No
from web import Front

from wiregate_kit import serve


class Relay:
    def __init__(self, instance):
        self.instance = instance

    async def open(self, p):
        self.hub = Hub(sys.argv[-1], self.instance.clock, self._heard, p)
        self.front = Front(self.hub)
        self.server = await asyncio.start_server(self.front.accept, "127.0.0.1", 0)
        self.front.origin = f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"
        return {"url": self.front.origin}

    def _heard(self, owner, text):
        self.instance.emit("heard", owner=owner, text=text)

    def login(self, p):
        owner = self.hub.sign_in(p["owner"])
        return {"account": owner.account, "headers": {"Cookie": f"sid={owner.cookie}"}}

    def review(self, p):
        return self.hub.review(self.hub.owners[p["owner"]], p["user_code"])

    async def decide(self, p):
        await self.hub.decide(self.hub.owners[p["owner"]], p["user_code"], p["approve"])

    def revoke(self, p):
        self.hub.revoke(self.hub.owners[p["owner"]], p["device_id"])

    def send(self, p):
        self.hub.to_device(self.hub.owners[p["owner"]], p["device_id"], p["text"])

    def close(self):
        self.server.close()
        for writer in list(self.front.writers):
            writer.close()


serve("relay-1", "1", {}, {"relay": Relay}, refusals=(No,))
