"""The adapter of a model-written M1 client. Its last argument names the switch."""

from itertools import pairwise

import pure
from client import Client, environment

from wiregate_kit import Refused, serve


class Role:
    def __init__(self, instance):
        self._instance, self._client = instance, None

    def _executed(self, action_id, tool_name, args):
        self._instance.emit("executed", action_id=action_id, tool_name=tool_name, args=args)

    def open(self, p):
        self._client = Client(self._instance.clock, self._executed, p)

    def login(self, _p):
        return {"authorization_url": self._client.login()}

    def redirect(self, p):
        return self._client.redirect(p["uri"])

    def chat(self, _p):
        return self._client.chat()

    def connect(self, p):
        self._client.connect(p["session_id"])

    def output(self, p):
        self._client.gate.write(p["action_id"], p["stdout"], p["stderr"])

    def finish(self, p):
        gate, size, out, err = self._client.gate, p["chunk_bytes"], p["stdout"], p["stderr"]
        for at in range(0, max(len(out), len(err)), size):
            gate.write(p["action_id"], out[at : at + size], err[at : at + size])
        gate.finish(p["action_id"], p["exit_code"])

    def execute(self, p):
        entry = self._client.gate.waiting.get(p["action_id"])
        if entry and not entry.approved.is_set():
            self._client.gate.reject(p["action_id"], "approval")
        if not entry or not entry.approved.is_set():
            raise Refused("not approved")

    def sign_out(self, _p):
        self._client.sign_out()

    def stored(self, _p):
        return {"storage": dict(self._client.storage)}

    def close(self):
        if self._client:
            self._client.sign_out()


def parse_stream(p):
    parser, stream = pure.EventParser(), p["stream"]
    events = [
        {"type": kind, "data": data}
        for start, end in pairwise([0, *p["cuts"], len(stream)])
        for kind, data in parser.feed(stream[start:end])
    ]
    return {"events": events, "last_event_id": parser.last_id}


def sign(p):
    data = pure.message(pure.strict(p["action"]), p["binding"])
    return {"digest": pure.sign(data, p["key"], p["binding"])}


OPS = {
    "canonicalize": lambda p: {"canonical": pure.canonical(pure.parse(p["json"]))},
    "digest.sign": sign,
    "digest.verify": lambda p: pure.verify(pure.strict(p["action"]), p["keys"], p["binding"]),
    "event-stream.parse": parse_stream,
    "m1.environment": environment,
}

if __name__ == "__main__":
    serve("m1-client-1", "1.0", OPS, {"m1-client": Role}, takes_jitter=False)
