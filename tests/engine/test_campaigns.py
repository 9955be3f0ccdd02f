import asyncio
import gc
import json
import subprocess
import time
import tomllib
from dataclasses import replace

from tests.mutants.mutant import Mutant, find_mutant
from tests.support.adapters import fake, mutated
from tests.support.cli import WIREGATE, command_line
from wiregate.engine.catalogue import find_case
from wiregate.engine.config import Options
from wiregate.engine.connect import make_context
from wiregate.engine.replay import load_replay
from wiregate.engine.runner import examine

NAMES = ("--case", "canonical-json/generated/names")
UNSORTED = mutated("canonical_json", "no-sorting")


def fuzz_until(tmp_path, adapter, enough):
    """Kills the campaign, with no chance to clean up, once its report satisfies `enough`."""
    options = ["--adapter", adapter, "--case", "canonical-json/generated/*", "--json", "r.json"]
    report = tmp_path / "r.json"
    with subprocess.Popen([*WIREGATE, "fuzz", *options, "--duration", "120"], cwd=tmp_path) as run:
        while run.poll() is None:
            if report.exists() and enough(json.loads(report.read_text())["results"]):
                run.kill()
                return
            time.sleep(0.05)
    raise AssertionError("the campaign ended without it")


def test_it_goes_on_after_a_finding_and_loses_nothing_when_killed(wiregate, tmp_path):
    mistakes = [find_mutant("canonical_json", name) for name in ("pads-exponent", "drops-bom")]
    adapter = command_line(*Mutant("two", "", mistakes[0].edits + mistakes[1].edits).command())
    rules = {mistake.rule for mistake in mistakes}

    fuzz_until(tmp_path, adapter, lambda results: rules <= {r.get("broken") for r in results})

    assert all(map(load_replay, (tmp_path / ".wiregate/corpus").glob("*.json")))
    saved = ("--regressions", ".wiregate/corpus", "--case", "canonical-json/*@*")
    assert rules <= {
        r.get("broken") for r in wiregate("run", "--adapter", adapter, *saved).results()
    }


def test_a_later_campaign_resumes_with_new_rounds_and_the_old_findings(wiregate, tmp_path):
    def next_round():
        progress = tomllib.loads((tmp_path / ".wiregate/corpus/progress.toml").read_text())
        return progress["rounds"][NAMES[1]]

    refuses = wiregate("fuzz", "--adapter", fake("refuses-everything"), *NAMES, "--duration", 0.2)
    assert (refuses.status, len(refuses.results("fail"))) == (1, 1)
    reached = next_round()

    later = wiregate("fuzz", "--reference", *NAMES, "--duration", 0.01)
    assert (later.status, next_round()) == (0, reached + 1)
    assert ["@" in result["case"] for result in later.results("pass")] == [True, False]


def test_two_adapters_are_compared_with_each_other_and_with_the_spec(wiregate):
    def who(*adapters):
        options = [word for adapter in adapters for word in ("--adapter", adapter)]
        run = wiregate(
            "fuzz", *options, *NAMES, "--duration", 1.5, "--seed", 1, "--corpus", len(adapters[0])
        )
        assert run.status == 1
        return {result["message"].partition(":")[0] for result in run.results("fail")}

    assert who(fake("honest"), fake("refuses-everything")) == {"second adapter", "both adapters"}
    assert who(*[fake("refuses-everything")] * 2) == {"first adapter", "second adapter"}


def test_jobs_share_a_campaign(wiregate):
    run = wiregate("fuzz", "--adapter", UNSORTED, *NAMES, "--duration", 3, "--jobs", 2)
    assert (run.status, run.report["problems"]) == (1, [])


def test_a_campaign_needs_a_generated_case(wiregate):
    run = wiregate("fuzz", "--reference", "--case", "digest/plain")
    assert (run.status, "nothing to fuzz" in run.stderr) == (2, True)


def test_rounds_leave_nothing_behind():
    context = make_context(Options(reference=True, effort=0.1, timeout=30))
    case = find_case(NAMES[1], context.bindings)

    async def live_objects_after(rounds):
        for seed in rounds:
            assert await examine(case, replace(context, seed=seed)) is None
        gc.collect()
        return sum(type(each).__name__ in ("ConjectureData", "Random") for each in gc.get_objects())

    async def growth():
        async with context.target:
            return -await live_objects_after(range(5)) + await live_objects_after(range(5, 35))

    assert asyncio.run(growth()) < 15
