"""The adapter of a model-written relay. Its last argument names a switch."""

import sys

from core import Relay, RelayError
from web import Site

from wiregate_kit import Refused, Unsupported, serve


class Hooks:
    def __init__(self, instance):
        self.instance, self.site = instance, None

    async def open(self, p):
        if p.get("url"):
            raise Unsupported("this relay runs only inside its adapter")
        self.relay = Relay(
            sys.argv[-1],
            self.instance.clock,
            lambda owner, text: self.instance.emit("heard", owner=owner, text=text),
            p.get("lifetime_s", 600),
            p.get("interval_s", 5),
        )
        self.site = Site(self.relay)
        await self.site.listen()
        return {"url": self.site.url}

    def _owner(self, p):
        if p["owner"] not in self.relay.owners:
            raise Refused
        return self.relay.owners[p["owner"]]

    def login(self, p):
        owner, cookie = self.relay.sign_in(p["owner"])
        return {"account": owner.account, "headers": {"Cookie": f"sid={cookie}"}}

    def review(self, p):
        owner = self._owner(p)
        found = self.relay.review(owner, p["user_code"])
        return {"device_name": found.name, "user_code": found.user_code, "account": owner.account}

    async def decide(self, p):
        await self.relay.decide(self._owner(p), p["user_code"], p["approve"])

    def revoke(self, p):
        self.relay.revoke(self._owner(p), p["device_id"])

    def send(self, p):
        self.relay.to_device(self._owner(p), p["device_id"], p["text"])

    def close(self):
        if self.site:
            self.site.close()


if __name__ == "__main__":
    serve("relay-3", "1.0", {}, {"relay": Hooks}, refusals=(RelayError,), takes_jitter=False)
