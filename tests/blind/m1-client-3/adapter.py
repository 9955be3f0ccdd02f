"""The adapter of a model-written M1 client. Its executor is a stub that runs nothing."""

import asyncio
from itertools import pairwise

import formats
from client import Client
from net import FailedError

from wiregate_kit import Refused, serve


class Role:
    def __init__(self, instance):
        self.instance, self.client, self.running = instance, None, {}

    def open(self, p):
        if not all(p[name].startswith("https://") for name in ("server_url", "issuer")):
            raise Refused
        self.client = Client(self.instance.clock, p, self._execute)

    async def _execute(self, action_id, tool_name, args):
        ended, stdout, stderr = asyncio.get_running_loop().create_future(), bytearray(), bytearray()
        self.running[action_id] = ended, stdout, stderr
        self.instance.emit("executed", action_id=action_id, tool_name=tool_name, args=args)
        return await ended, stdout, stderr

    def login(self, _p):
        return {"authorization_url": self.client.auth.begin()}

    async def redirect(self, p):
        await self.client.auth.complete(p["uri"])

    async def chat(self, _p):
        status, _ = await self.client.auth.call("POST", "/chat", {"message": "hello"})
        if status // 100 != 2:
            raise Refused

    def connect(self, p):
        self.client.connect(p["session_id"])

    def output(self, p):
        if command := self.running.get(p["action_id"]):
            command[1].extend(p["stdout"])
            command[2].extend(p["stderr"])

    def finish(self, p):
        self.output(p)
        if command := self.running.pop(p["action_id"], None):
            command[0].set_result(p["exit_code"])

    def execute(self, p):
        self.client.execute(p["action_id"])

    def sign_out(self, _p):
        self.client.auth.sign_out()

    def stored(self, _p):
        return {"storage": dict(self.client.storage)}

    def close(self):
        if self.client:
            self.client.close()


def parse(p):
    parser, data = formats.EventParser(), p["stream"]
    events = [
        {"type": kind, "data": text}
        for start, end in pairwise([0, *p["cuts"], len(data)])
        for kind, text in parser.feed(data[start:end])
    ]
    return {"events": events, "last_event_id": parser.last_id}


def environment(p):
    name = (p.get("environment", "PRD") if p["dev_mode"] else "PRD").lower()
    hosts = {"agents": "agents", "control_tower": "tower", "keycloak": "sso"}
    return {service: f"https://{host}.{name}.m1.invalid" for service, host in hosts.items()}


OPS = {
    "canonicalize": lambda p: {"canonical": formats.read(p["json"])[1]},
    "digest.verify": lambda p: formats.verify(
        formats.read(p["action"])[0], p["keys"], p["binding"]
    ),
    "event-stream.parse": parse,
    "m1.environment": environment,
}

if __name__ == "__main__":
    serve("m1-client-3", "1", OPS, {"m1-client": Role}, refusals=(FailedError,), takes_jitter=False)
