import sys

import pytest

from tests.support.cli import WIREGATE, command_line

FEW = ("--case", "canonical-json/array-of-one", "--case", "canonical-json/trailing-text")
COMPACT = "import json,os,sys;d=sys.stdin.read();{};sys.stdout.write(json.dumps(v){})"


def script(parse="v=json.loads(d)", ending=""):
    return command_line(sys.executable, "-S", "-c", COMPACT.format(parse, ending))


def test_canon_is_a_conforming_filter_and_the_verdict_says_what_that_leaves_open(wiregate):
    run = wiregate("run", "--filter", command_line(*WIREGATE, "canon", "-"), *FEW, "--strict")
    assert (run.status, len(run.results("pass"))) == (0, 2)
    assert "uncaught exception looks like a refusal" in " ".join(run.report["notes"])


def test_a_final_newline_fails_unless_it_is_declared(wiregate):
    run = wiregate("run", "--filter", script(ending="+'\\n'"), *FEW)
    assert (run.status, "--trim-newline" in run.stdout) == (1, True)
    assert wiregate("run", "--filter", script(ending="+'\\n'"), *FEW, "--trim-newline").status == 0


@pytest.mark.parametrize("crash", ["os.kill(os.getpid(),9)", "os._exit(139)"])
def test_a_crash_is_not_a_refusal(wiregate, crash):
    crashing = script(f"v={crash} if 'NaN' in d else json.loads(d)")
    run = wiregate("run", "--filter", crashing, *FEW[:3], "canonical-json/nan")
    assert (run.status, [r["status"] for r in run.results()]) == (1, ["pass", "error"])


@pytest.mark.parametrize("command", ["no-such-filter-here", script("sys.exit(1)")])
def test_a_filter_that_takes_nothing_cannot_run(wiregate, command):
    assert wiregate("run", "--filter", command).status == 2


def test_a_filter_that_never_exits_cannot_run(wiregate):
    run = wiregate("run", "--filter", script("__import__('time').sleep(600)"), "--timeout", 0.3)
    assert (run.status, "did not exit" in run.stderr) == (2, True)
