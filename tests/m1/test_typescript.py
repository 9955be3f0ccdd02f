"""The second implementation, in examples/typescript/m1."""

import json
import subprocess

import pytest

from tests.support.cli import ROOT, command_line
from tests.support.node import typescript_example
from tests.verdict.test_leaks import LEAKY

TOO_LONG = {"m1-tokens/refreshes-carry-on-for-a-day", "m1-approval/replay-much-later"}


def run_example(wiregate, *options, flags=()):
    adapter = command_line("node", typescript_example() / "m1" / "adapter.js", *flags)
    return wiregate("run", "--adapter", adapter, "--profile", "m1-client", "--strict", *options)


def reported_too_long(run):
    return {r["case"] for r in run.results("unsupported") if "two minutes" in r["message"]}


@pytest.mark.slow
def test_it_conforms(wiregate):
    run = run_example(wiregate, "--timeout", "30")
    assert run.status == 0, run.text
    assert {"canonical-json", "digest", "m1-approval"} <= {r["suite"] for r in run.results("pass")}


def test_its_adapter_is_short():
    assert len((ROOT / "examples/typescript/m1/adapter.ts").read_text().splitlines()) < 200


@pytest.mark.slow
def test_it_passes_in_real_time_with_cases_overlapping(wiregate):
    waiting = [
        "m1-tokens/expired-*",
        "m1-tokens/failed-refresh-*",
        "m1-keys/withdrawn-key-*",
        "m1-approval/unapproved-*",
        "m1-approval/expires-while-waiting-for-approval",
        "m1-stream/resumes-after/*",
        "m1-callbacks/resent-after/*",
    ]
    selection = [word for case in (*waiting, *TOO_LONG) for word in ("--case", case)]
    run = run_example(wiregate, "--timeout", "30", *selection, flags=["--real-time"])

    assert (run.status, reported_too_long(run)) == (1, TOO_LONG), run.text
    assert len(run.results("pass")) == len(run.results()) - len(TOO_LONG), run.text
    # Their durations can add up to more than the run's only if they overlapped.
    assert sum(result["seconds"] for result in run.results()) > 2 * run.report["seconds"]


@pytest.mark.interop
def test_the_whole_profile_in_real_time(wiregate):
    run = run_example(wiregate, flags=["--real-time"])

    assert run.results("fail", "warn", "error") == [], run.text
    generated = {r["case"] for r in run.results("unsupported") if "/generated/" in r["case"]}
    lacking = {r["case"] for r in run.results("unsupported")} - generated
    assert lacking >= TOO_LONG
    assert all("silent-stream" in case or "/stalls/" in case for case in lacking - TOO_LONG)
    assert reported_too_long(run) == TOO_LONG


def test_its_redactor_finds_what_the_references_finds():
    module = (typescript_example() / "m1" / "callbacks.js").as_uri()
    script = f"""import {{ redact }} from "{module}";
        for (const text of {json.dumps(LEAKY)}) console.log(redact(Buffer.from(text), []));"""
    shown = subprocess.check_output(["node", "--input-type=module", "-e", script], text=True)
    assert (shown.count("***") >= len(LEAKY), "c2ln" in shown) == (True, False), shown
