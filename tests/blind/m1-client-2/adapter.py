"""The adapter of a model-written M1 client. Its executor is a stub that runs nothing."""

import asyncio
from itertools import pairwise

import signing
from client import Client, Env, environment
from wire import EventParser, Failed

from wiregate_kit import serve


class Role:
    def __init__(self, instance):
        self.instance, self.client, self.running = instance, None, {}

    async def _execute(self, action_id, tool_name, args):
        ended, out, err = asyncio.get_running_loop().create_future(), bytearray(), bytearray()
        self.running[action_id] = ended, out, err
        self.instance.emit("executed", action_id=action_id, tool_name=tool_name, args=args)
        return await ended, bytes(out), bytes(err)

    def open(self, p):
        env = Env(p, self.instance.clock, self.instance.jitter, self._execute)
        self.client = Client(env)
        return {"buffer_limit": env.buffer_limit}

    def login(self, _p):
        return {"authorization_url": self.client.login()}

    async def redirect(self, p):
        await self.client.redirect(p["uri"])

    async def chat(self, _p):
        await self.client.chat()

    def connect(self, p):
        self.client.connect(p["session_id"])

    def output(self, p):
        if command := self.running.get(p["action_id"]):
            command[1].extend(p["stdout"])
            command[2].extend(p["stderr"])

    async def finish(self, p):
        self.output(p)
        command = self.running.pop(p["action_id"], None)
        if command and not command[0].done():
            command[0].set_result(p["exit_code"])
            await asyncio.sleep(0)

    def execute(self, p):
        self.client.run_button(p["action_id"])

    def sign_out(self, _p):
        self.client.sign_out()

    def stored(self, _p):
        return {"storage": dict(self.client.env.storage)}

    def close(self):
        if self.client:
            self.client.sign_out()


def parse_stream(p):
    parser, data = EventParser(), p["stream"]
    pieces = (data[start:end] for start, end in pairwise([0, *p["cuts"], len(data)]))
    events = [{"type": kind, "data": text} for each in pieces for kind, text in parser.feed(each)]
    return {"events": events, "last_event_id": parser.last_id}


OPS = {
    "canonicalize": lambda p: {"canonical": signing.canonical(signing.parse(p["json"]))},
    "digest.verify": lambda p: signing.verify(signing.parse(p["action"]), p["keys"], p["binding"]),
    "event-stream.parse": parse_stream,
    "m1.environment": lambda p: environment(p.get("environment"), p["dev_mode"]),
}

if __name__ == "__main__":
    serve("m1-client-2", "1.0", OPS, {"m1-client": Role}, refusals=(Failed, signing.Invalid))
