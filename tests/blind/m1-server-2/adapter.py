"""The adapter of a model-written M1 server. Its last argument names the switch."""

import signing

from wiregate_kit import Unsupported, serve


class Server:
    def __init__(self, instance):
        self.clock, self.service, self.listener = instance.clock, None, None

    async def open(self, p):
        from service import Service
        from web import Listener

        if p.get("url"):
            raise Unsupported("it cannot attach to a running server")
        self.service = Service(p["issuer"], self.clock, p["binding"])
        self.listener = Listener(self.service.handle)
        return {"url": await self.listener.start()}

    def session(self, p):
        return {"session_id": self.service.new_session((p["tenant"], p["subject"])).id}

    def propose(self, p):
        self.service.propose(p["session_id"], p["tool_name"], p["args"])

    def decide(self, p):
        self.service.decide(p["action_id"], p["execution_id"], p["approved"])

    def rotate(self, _p):
        self.service.ring.rotate()

    def outcomes(self, p):
        action = self.service.actions.get(p["execution_id"])
        return {"outcomes": [action.outcome] if action and action.outcome else []}

    def close(self):
        if self.listener:
            self.listener.close()


def canonicalize(p):
    return {"canonical": signing.canonical(signing.parse(p["json"]))}


def sign(p):
    return {"digest": signing.sign(signing.parse(p["action"]), p["key"], p["binding"])}


if __name__ == "__main__":
    ops = {"canonicalize": canonicalize, "digest.sign": sign}
    serve("m1-server-2", "1.0", ops, {"m1-server": Server}, takes_jitter=False)
