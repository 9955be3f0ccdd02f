"""The Python kit's ambient clock, and its eye for real timers."""

import sys
from pathlib import Path

import pytest

from tests.kits.conversation import conversation

PROBE = [sys.executable, Path(__file__).with_name("probe.py")]


@pytest.fixture(scope="module")
def call():
    with conversation([*PROBE, "ambient"]) as talk:
        yield talk


@pytest.mark.parametrize("how", ["sleep", "deadline", "job", "thread"])
def test_each_kind_of_wait_is_on_its_own_instances_clock(call, how):
    for name in ("other", "i1"):
        call("role.open", instance=name, now_ms=1000)
        waiting = call.start("role.wait", instance=name, how=how, seconds=60)
    assert any(call.advance(1000)["idle"] for _ in range(1000))
    assert call.advance(60_999)["due_ms"] == [61_000]
    assert call.advance(61_000)["due_ms"] == []
    assert call.reply(waiting)["ok"] == {"at": [61, 61], "took": 60}
    assert call.advance(1000, instance="other")["due_ms"] == [61_000]
    assert call("instance.close", instance="other") == {"ok": {}}


def test_random_gives_the_fixed_sample(call):
    call("role.open", now_ms=0)
    call("clock.jitter", sample=0.25)
    assert call("role.random")["ok"] == {"sample": 12.5}


def test_a_token_expires_in_an_unpatched_pyjwt_behind_uvicorn(call):
    call("role.open", now_ms=1000)
    call("role.listen")
    assert call.advance(1000)["due_ms"] == []
    assert call("role.present", exp=300)["ok"] == {"status": 200}
    call.advance(300_000)
    assert call("role.present", exp=300)["ok"] == {"status": 401}


def test_without_it_a_real_timer_is_reported():
    with conversation(PROBE) as call:
        call("role.open", now_ms=0)
        call.start("role.wait", how="deadline", seconds=30)
        [timer] = call.advance(0)["real_timers"]
    assert timer["where"].startswith("probe.py:")
    assert timer["after_ms"] == timer["due_ms"] == pytest.approx(30_000, abs=100)
