"""The C# kit's side of the adapter protocol."""

import socket
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.kits.conversation import conversation
from tests.support.dotnet import OLDEST_SDK, dotnet_build, dotnet_environment
from wiregate.live.tls import ca_pem, server_context

pytestmark = pytest.mark.interop


@pytest.fixture(scope="module", params=[OLDEST_SDK, "10.0.401"])
def env(request):
    return dotnet_environment(request.param)


@pytest.fixture(scope="module")
def built(tmp_path_factory, env):
    folder = tmp_path_factory.mktemp("kit")
    return dotnet_build(Path(__file__).parent / "kit", folder, env) / "Probe.dll"


@pytest.fixture
def call(built, env, request):
    command = ["dotnet", built, *getattr(request, "param", ())]
    with conversation(command, env=env) as talk:
        yield talk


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
    assert call.advance(5299)["due_ms"] == [5300]
    assert call("role.read_all") == {"ok": {"now": 5299, "jitter": 0.25}}
    assert sleeping not in call.replies
    assert call.advance(9000)["due_ms"] == []
    assert call.replies[sleeping] == {"ok": {"now": 5300}}


def test_instances_have_their_own_clocks_and_events(call):
    for name in ("i1", "i2"):
        call("role.open", instance=name, now_ms=0)
        call.start("role.tick", instance=name)
    assert call.advance(60_000)["due_ms"] == []
    assert call.advance(0, instance="i2")["due_ms"] == [1000]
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


def test_jitter_follows_the_seed(call):
    for name, seed in {"i1": 7, "i2": 7, "i3": 8}.items():
        call("role.open", instance=name, now_ms=0, jitter_seed=seed)
    one, same, other = (call("role.read_all", instance=name) for name in ("i1", "i2", "i3"))
    assert one == same != other


def test_it_is_idle_only_after_a_short_real_timer_and_reports_a_long_one(call):
    call("role.open", now_ms=0)
    call.start("role.nap", ms=60)
    assert call.advance(0)["real_timers"] == []
    assert call.events == [("i1", "woke", {})]
    assert any(call.advance(0)["idle"] for _ in range(5)) is (sys.platform == "linux")
    call.start("role.nap", ms=30_000)
    [timer] = call.advance(0)["real_timers"]
    assert (timer["after_ms"], timer["due_ms"]) == (30_000, 30_000)
    assert timer["where"].startswith("Program.cs:")


def test_it_sees_a_lookup_and_a_dial(call):
    call("role.open", now_ms=0)
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert call("role.dial", port=(port := server.getsockname()[1])) == {"ok": {}}
    assert call.events == [
        ("i1", "lookup", {"host": "localhost"}),
        ("i1", "dial", {"address": "127.0.0.1", "port": port}),
    ]


@pytest.mark.parametrize("certificate", ["good", "untrusted", "wrong-name", "expired"])
def test_its_trust_accepts_only_the_good_certificate(call, certificate):
    call("role.open", now_ms=0, ca_pem=ca_pem())
    with socket.create_server(("127.0.0.1", 0)) as server:
        securing = call.start("role.secure", port=server.getsockname()[1])
        with suppress(OSError):
            server_context(certificate).wrap_socket(server.accept()[0], server_side=True).close()
        assert ("ok" in call.reply(securing)) is (certificate == "good")
