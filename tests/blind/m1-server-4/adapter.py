"""A model-written M1 server. The last argument names a switch of subject.toml, or `none`."""

from routes import Routes
from signing import parse, sign, write
from web import Listener

from wiregate_kit import serve


class Hooks:
    def __init__(self, instance):
        self.clock = instance.clock

    async def open(self, params):
        routes = Routes(params["issuer"], self.clock, params["binding"])
        self.ledger, self.listener = routes.ledger, Listener(routes.handle)
        return {"url": await self.listener.start()}

    def session(self, params):
        return {"session_id": self.ledger.new_session(params["tenant"], params["subject"]).id}

    def propose(self, params):
        self.ledger.propose(params["session_id"], params["tool_name"], params["args"])

    def decide(self, params):
        self.ledger.decide(params["execution_id"], params["approved"])

    def rotate(self, _params):
        self.ledger.rotate()

    def outcomes(self, params):
        action = self.ledger.find(params["execution_id"])
        return {"outcomes": [action.outcome] if action and action.outcome else []}

    def close(self):
        self.listener.stop()


OPS = {
    "canonicalize": lambda p: {"canonical": write(parse(p["json"])).encode()},
    "digest.sign": lambda p: {"digest": sign(parse(p["action"]), p["key"], p["binding"])},
}

if __name__ == "__main__":
    serve("m1-server-4", "1.0", OPS, {"m1-server": Hooks})
