"""A model-written M1 server, and its adapter. The last argument names the switch."""

import signing
from agents import Agents
from web import Listener

from wiregate_kit import Unsupported, serve


class Server:
    def __init__(self, instance):
        self.clock, self.agents, self.listener = instance.clock, None, None

    async def open(self, p):
        if "url" in p:
            raise Unsupported("it cannot attach to a running server")
        self.agents = Agents(self.clock, p["issuer"], p["binding"])
        self.listener = Listener(self.agents.handle)
        return {"url": await self.listener.start()}

    def session(self, p):
        return {"session_id": self.agents.new_session((p["tenant"], p["subject"])).id}

    def propose(self, p):
        self.agents.propose(p["session_id"], p["tool_name"], p["args"])

    def decide(self, p):
        self.agents.decide(p["action_id"], p["execution_id"], p["approved"])

    def rotate(self, _p):
        self.agents.rotate()

    def outcomes(self, p):
        action = self.agents.executions.get(p["execution_id"])
        return {"outcomes": action.outcomes if action else []}

    def close(self):
        if self.listener:
            self.listener.close()


def canonicalize(p):
    return {"canonical": signing.canonical(signing.parse(p["json"]))}


def sign(p):
    return {"digest": signing.sign(signing.parse(p["action"]), p["key"], p["binding"])}


if __name__ == "__main__":
    ops = {"canonicalize": canonicalize, "digest.sign": sign}
    serve("m1-server-1", "1.0", ops, {"m1-server": Server}, takes_jitter=False)
