"""The adapter of a model-written relay. Its last argument names a switch from subject.toml."""

import sys

from front import Front
from hub import Hub
from ledger import Ledger, RefusalError

from wiregate_kit import serve


class Hooks:
    def __init__(self, instance):
        self.instance = instance

    async def open(self, params):
        lifetime_s, interval_s = params.get("lifetime_s", 600), params.get("interval_s", 5)
        self.ledger = Ledger(self.instance.clock, sys.argv[-1], lifetime_s, interval_s)
        self.hub = Hub(self.ledger, self._tell)
        self.front = Front(self.ledger, self.hub)
        await self.front.listen()
        return {"url": self.front.url}

    def _tell(self, account, text):
        self.instance.emit("heard", owner=account.name, text=text)

    def _account(self, params):
        if params["owner"] not in self.ledger.accounts:
            raise RefusalError("not_signed_in", 401)
        return self.ledger.accounts[params["owner"]]

    def login(self, params):
        account, cookie = self.ledger.sign_in(params["owner"])
        return {"account": account.id, "headers": {"cookie": f"sid={cookie}"}}

    async def review(self, params):
        account = self._account(params)
        await self.ledger.store()
        pairing = self.ledger.find(account, params["user_code"])
        return {"device_name": pairing.name, "user_code": pairing.user_code, "account": account.id}

    async def decide(self, params):
        await self.ledger.decide(self._account(params), params["user_code"], params["approve"])

    async def revoke(self, params):
        await self.ledger.revoke(self._account(params), params["device_id"])

    def send(self, params):
        self.hub.send(self._account(params), params["device_id"], params["text"])

    async def close(self):
        await self.front.stop()


if __name__ == "__main__":
    serve("relay-4", "1.0", roles={"relay": Hooks}, refusals=(RefusalError,), takes_jitter=False)
