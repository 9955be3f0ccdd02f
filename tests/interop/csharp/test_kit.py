"""The C# kit's side of the adapter protocol."""

import json
import subprocess
from itertools import count
from pathlib import Path

import pytest

from tests.support.dotnet import dotnet_build, dotnet_environment

pytestmark = pytest.mark.interop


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


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit")
    return dotnet_build(Path(__file__).parent / "kit", folder, dotnet_environment()) / "Probe.dll"


@pytest.fixture
def call(built, request):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    command = ["dotnet", built, *getattr(request, "param", ())]
    with subprocess.Popen(command, env=dotnet_environment(), **pipes) as process:
        yield Conversation(process)
    assert process.returncode == 0


def test_each_outcome_has_its_own_reply(call):
    assert call("reverse", data_b64="AP8=") == {"ok": {"reversed_data_b64": "/wA="}}
    assert call("print", x=None, text="é😀\n") == {"ok": {"has": True, "text": "é😀\n"}}
    assert call("refuse") == {"refused": {"reason": "syntax"}}
    assert call("refuse-own") == call("refuse-later") == {"refused": {}}
    assert call("crash") == {"error": {"message": "InvalidOperationException: broke"}}
    assert call("lack")["error"]["unsupported"] is call("unfilled")["error"]["unsupported"] is True
    assert "unfilled" not in call("hello")["ok"]["ops"]


def test_the_clock_waits_for_work_on_the_thread_pool_while_other_ops_are_answered(call):
    call("role.open", now_ms=5000)
    sleeping = call.start("role.sleep")
    call("clock.jitter", sample=0.25)
    assert call("clock.advance", to_ms=5299) == {"ok": {"due_ms": [5300]}}
    assert call("role.read_all") == {"ok": {"now": 5299, "jitter": 0.25}}
    assert sleeping not in call.replies
    assert call("clock.advance", to_ms=9000) == {"ok": {"due_ms": []}}
    assert call.replies[sleeping] == {"ok": {"now": 5300}}


def test_instances_have_their_own_clocks_and_events(call):
    for name in ("i1", "i2"):
        call("role.open", instance=name, now_ms=0)
        call.start("role.tick", instance=name)
    assert call("clock.advance", to_ms=60_000) == {"ok": {"due_ms": []}}
    assert call("clock.advance", instance="i2", to_ms=0) == {"ok": {"due_ms": [1000]}}
    assert call("instance.close") == call("instance.close") == {"ok": {}}
    assert call.events == [
        ("i1", "tick", {"now": 1000}),
        ("i1", "tick", {"now": 2000}),
        ("i1", "closed", {}),
    ]


@pytest.mark.parametrize("call", [["real-time"]], indirect=True)
def test_without_the_virtual_clock_timers_run_by_themselves(call):
    assert "clock.advance" not in call("hello")["ok"]["ops"]
    call("role.open", now_ms=0)
    assert call("role.sleep")["ok"]["now"] > 1_700_000_000_000
