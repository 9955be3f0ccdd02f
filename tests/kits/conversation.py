"""Speaks to an adapter by hand, as the runner would."""

import json
import subprocess
from contextlib import contextmanager
from itertools import count


class Conversation:
    def __init__(self, process):
        self.process, self.ids, self.replies, self.events = process, count(1), {}, []

    def start(self, op, **params):
        request = {"id": next(self.ids), "op": op, "params": {"instance": "i1"} | params}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return request["id"]

    def reply(self, number):
        while number not in self.replies:
            message = json.loads(self.process.stdout.readline())
            if "id" in message:
                self.replies[message.pop("id")] = message
            else:
                self.events.append((message["instance"], message["event"], message["data"]))
        return self.replies[number]

    def __call__(self, op, **params):
        return self.reply(self.start(op, **params))

    def advance(self, to_ms, **params):
        return self("clock.advance", to_ms=to_ms, real_ms=200, **params)["ok"]


@contextmanager
def conversation(command, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes, **options) as process:
        yield Conversation(process)
    assert process.returncode == 0
