"""`doctor`, on hand-written adapters that each have one fault in their plumbing."""

import re
import sys

import pytest

from tests.support.cli import command_line

SOUND = """
import base64, json, os, sys, time
from wiregate_ref.canonical import canonicalize
from wiregate_ref.refusal import Refusal

def answer(op, params):
    if op == "hello":
        return {"ok": {"protocol": 1, "name": "mine", "version": "1", "ops": ["canonicalize"]}}
    try:
        output = canonicalize(base64.b64decode(params["json_b64"]))
    except Refusal:
        return {"refused": {}}
    return {"ok": {"canonical_b64": base64.b64encode(output).decode()}}

out = open(1, "w", buffering=65536)
for line in sys.stdin:
    request = json.loads(line)
    out.write(json.dumps({"id": request["id"], **answer(request["op"], request["params"])}) + "\\n")
    out.flush()
out.close()
"""
LINES = "in sys.stdin"
FAULTS = {
    "crash": ("import base64", "import nowhere, base64", "start .*No module named 'nowhere'"),
    "banner": ("for line", "print('Listening', flush=True)\nfor line", "start .*to stderr"),
    "no-flush": ("out.flush()", "pass", "flushing .*flush standard output"),
    "no-newline": (' + "\\n"', "", "start .*has no newline"),
    "chunks": (LINES, "in iter(lambda: os.read(0, 9999), b'')", "framing "),
    "short-lines": (LINES, "in iter(lambda: sys.stdin.readline(65536), '')", "framing .*4 MB"),
    "stays": ("out.close()", "time.sleep(600)", "exit .*keeps running"),
    "wrong-member": ('"canonical_b64"', '"canonical"', "schemas .*'canonical_b64' is a required"),
    "not-base64": ("base64.b64encode(output)", "output", "schemas .*not padded base64"),
    "error-for-no": ('"refused": {}', '"error": {}', 'schemas .*reply with "refused"'),
    "typo": ('["canonicalize"]', '["canonicalise"]', "ops .*no op of the spec"),
    "half-a-role": (
        '"canonicalize"]',
        '"canonicalize", "remote-client.open"]',
        "ops .*instance.cl",
    ),
}
# The reference, with one change to the kit's clock.
CLOCKED = """
from wiregate.engine.reference import main
from wiregate_kit.clock import VirtualClock

advance = VirtualClock.advance
async def changed(self, to_ms, settle):
    return [{change} for due in await advance(self, to_ms, settle)]
VirtualClock.advance = changed

from wiregate.engine import reference as adapter
offered = adapter.ReferenceAdapter.op_names
adapter.ReferenceAdapter.op_names = lambda self: [
    op for op in offered(self) if op.startswith(("remote-client.", "clock.", "instance."))
]
main()
"""
# Its long timers miss the instance's clock.
HALF_VIRTUAL = """
import asyncio
from wiregate_kit.clock import VirtualClock

virtual = VirtualClock.call_later
def some_real(clock, ms, callback):
    if ms < 5000:
        return virtual(clock, ms, callback)
    return asyncio.get_running_loop().call_later(ms / 1000, callback)
VirtualClock.call_later = some_real
""" + CLOCKED.format(change="due")


@pytest.fixture
def doctor(wiregate, tmp_path):
    def examine(source, *options):
        (tmp_path / "my adapter.py").write_text(source)
        adapter = command_line(sys.executable, "my adapter.py")
        return wiregate("doctor", "--adapter", adapter, *options)

    return examine


def fixes(outcome):
    return re.findall(r"^fix +(.*)", outcome.stdout, re.M)


def test_a_sound_adapter_has_nothing_to_fix_and_is_told_what_a_profile_still_needs(doctor):
    outcome = doctor(SOUND, "--suite", "digest")
    assert (outcome.status, fixes(outcome)) == (0, [])
    assert "also need digest.verify" in outcome.stdout


def test_a_broken_rule_is_left_to_run(doctor):
    outcome = doctor(SOUND.replace("b64encode(output)", "b64encode(output + b' ')"))
    assert outcome.status == 0
    assert "it broke a rule" in outcome.stdout


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_gets_its_own_advice(doctor, fault):
    old, new, advice = FAULTS[fault]
    assert SOUND.count(old) == 1
    waits = fault in ("no-flush", "no-newline")
    outcome = doctor(SOUND.replace(old, new), *(["--timeout", "1.5"] if waits else []))
    assert outcome.status == 1
    assert len(fixes(outcome)) == 1, outcome.stdout
    assert re.match(advice, fixes(outcome)[0])


def test_the_clock_is_tried_on_a_real_instance(doctor):
    options = "--suite", "remote-watchdog"
    sound = doctor(CLOCKED.format(change="due"), *options)
    assert sound.status == 0, sound.stdout
    assert re.search("^ok +clock", sound.stdout, re.M)
    relative = doctor(CLOCKED.format(change="due - to_ms"), *options)
    assert any(re.match("clock .*not as delays", line) for line in fixes(relative))


@pytest.mark.slow
def test_a_half_virtual_clock_is_found_and_is_not_blamed_on_a_rule(doctor, wiregate):
    found = fixes(doctor(HALF_VIRTUAL, "--suite", "remote-watchdog", "--timeout", "1"))
    assert any(re.match("clock .*half virtual: my adapter.py:9 sets", line) for line in found)
    adapter = command_line(sys.executable, "my adapter.py")
    options = "--case", "remote-watchdog/probe-after-30-seconds", "--timeout", "1"
    outcome = wiregate("run", "--adapter", adapter, *options)
    assert (outcome.status, outcome.results("fail", "warn", "error")) == (2, [])
    assert "half virtual (my adapter.py:9" in outcome.results("unsupported")[0]["message"]


@pytest.mark.slow
def test_the_clock_is_also_watched_with_a_process_for_each_case(doctor, tmp_path):
    (tmp_path / "wiregate.toml").write_text("process_per_case = true")
    found = fixes(doctor(HALF_VIRTUAL, "--suite", "remote-watchdog", "--timeout", "2"))
    assert any("half virtual" in line for line in found)


@pytest.mark.slow
def test_a_virtual_clock_with_no_timer_pending_is_not_doubted(doctor):
    outcome = doctor(CLOCKED.format(change="due").replace("settle)]", "settle) if False]"))
    assert re.search("^ok +clock +the cases tried set no timer on the real", outcome.stdout, re.M)


def test_with_no_adapter_it_cannot_run(wiregate):
    outcome = wiregate("doctor")
    assert outcome.status == 2
    assert "no adapter to check" in outcome.stderr


def test_a_start_that_fails_is_shown_with_the_compilers_words(doctor):
    outcome = doctor("serve(1 +)")
    assert re.search(r'^note +stderr +File ".*my adapter.py", line 1', outcome.stdout, re.M)
