"""The adapter of a model-written relay. The last argument names a switch."""

from core import Core, RelayError, on, store
from web import Web

from wiregate_kit import serve


class Relay:
    def __init__(self, instance):
        self.instance = instance

    async def open(self, p):
        self.core = Core(self.instance.clock, p.get("lifetime_s", 600), p.get("interval_s", 5))
        self.web = Web(self.core)
        await self.web.listen()
        return {"url": self.web.url}

    def login(self, p):
        def hear(text):
            self.instance.emit("heard", owner=p["owner"], text=text)

        owner, cookie = self.core.login(p["owner"], hear)
        return {"account": owner.account, "headers": {"Cookie": f"sid={cookie}"}}

    async def review(self, p):
        owner = self.core.owners[p["owner"]]
        pairing = await self.core.review(owner, p["user_code"])
        if pairing.state != "pending":
            raise RelayError("decided")
        shown = {"device_name": pairing.name, "user_code": pairing.user_code}
        return shown | {"account": owner.account}

    async def decide(self, p):
        if on("slow-store"):
            await store()
        await self.core.decide(self.core.owners[p["owner"]], p["user_code"], p["approve"])

    def revoke(self, p):
        self.core.revoke(self.core.owners[p["owner"]], p["device_id"])

    def send(self, p):
        self.core.send(self.core.owners[p["owner"]], p["device_id"], p["text"])

    def close(self):
        self.web.close()


if __name__ == "__main__":
    serve("relay-2", "1.0", roles={"relay": Relay}, refusals=(RelayError,), takes_jitter=False)
