"""A model-written M1 server. The last argument names a switch of subject.toml."""

import signing

from wiregate_kit import serve


class Hooks:
    def __init__(self, instance):
        self.clock = instance.clock

    async def open(self, params):
        from web import Server

        self.server = Server(params["issuer"], self.clock, params["binding"]["m1"])
        self.ledger = self.server.ledger
        return {"url": await self.server.start()}

    def session(self, params):
        return {"session_id": self.ledger.new_session(params["tenant"]).id}

    def propose(self, params):
        self.ledger.propose(params["session_id"], params["tool_name"], params["args"])

    def decide(self, params):
        self.ledger.decide(params["action_id"], params["execution_id"], params["approved"])

    def rotate(self, _params):
        self.ledger.rotate()

    def outcomes(self, params):
        action = self.ledger.actions.get(params["execution_id"])
        return {"outcomes": [action.outcome] if action and action.outcome else []}

    def close(self):
        self.server.stop()


if __name__ == "__main__":
    ops = {"canonicalize": signing.canonicalize_op, "digest.sign": signing.sign_op}
    serve("m1-server-3", "1.0", ops, {"m1-server": Hooks})
