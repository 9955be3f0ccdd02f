"""`make blind`: scores the suites on the subjects in this folder. See README.md."""

import json
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import tomli_w

from tests.support.cli import WIREGATE, command_line

HERE = Path(__file__).parent


class NoVerdict(Exception):
    pass


def failures(folder, subject, switch, waived=(), *more):
    """The results that fail the run, apart from those that `waived` fails too."""
    program, *arguments = subject["command"]
    adapter = command_line(sys.executable if program == "python" else program, *arguments, switch)
    with tempfile.TemporaryDirectory() as scratch:
        report, baseline = Path(scratch, "r.json"), Path(scratch, "b.toml")
        entries = [
            {"case": r["case"], "reason": "-"} | ({"rule": r["broken"]} if "broken" in r else {})
            for r in waived
        ]
        baseline.write_text(tomli_w.dumps({"format": 1, "waive": entries}))
        options = ["--adapter", adapter, "--profile", subject["profile"], "--json", report]
        options += ["--baseline", baseline, "--replays", scratch, *more]
        done = subprocess.run([*WIREGATE, "run", *options], cwd=folder, capture_output=True)
        results = json.loads(report.read_bytes())["results"] if report.exists() else []
    found = [
        result
        for result in results
        if result["level"] == "MUST" and result["status"] in ("fail", "error") and result["ran"]
    ]
    if done.returncode == 2 and not found:
        said = (done.stdout + done.stderr).decode(errors="replace").splitlines()[-2:]
        raise NoVerdict(f"{folder.name}: {switch} could not run: {' '.join(said)[:300]}")
    return found


def brief(result):
    return (
        f"{result.get('broken', result['status'])} in {result['case']}: {result['message'][:160]}"
    )


def score(folder, only):
    subject = tomllib.loads((folder / "subject.toml").read_text("utf-8"))
    own = failures(folder, subject, "none")
    for result in own:
        print(f"  none: FAILS {brief(result)}", flush=True)

    def attempt(switch):
        # Its own rule's cases are a part of the default run, and far quicker than the whole.
        rule = subject["mistakes"].get(switch, "").partition(":")[0]
        found = []
        with suppress(NoVerdict):  # The rule may have no case in this profile.
            found = rule and failures(folder, subject, switch, own, "--fail-fast", "--rule", rule)
        found = found or failures(folder, subject, switch, own, "--fail-fast")
        words = ("caught", "MISSED") if switch in subject["mistakes"] else ("FAILS", "passes")
        print(f"  {switch}: {f'{words[0]} {brief(found[0])}' if found else words[1]}", flush=True)
        return switch if found else None

    switches = [s for s in (*subject["mistakes"], *subject["variants"]) if not only or s in only]
    with ThreadPoolExecutor(2) as pool:
        failed = set(pool.map(attempt, switches))
    mistakes = [switch for switch in switches if switch in subject["mistakes"]]
    outcome = {
        "mistakes": len(mistakes),
        "missed": [switch for switch in mistakes if switch not in failed],
        "variants": len(switches) - len(mistakes),
        "failed_variants": [s for s in switches if s in failed and s not in mistakes],
        "own_failures": sorted({result.get("broken", result["status"]) for result in own}),
    }
    if not (only or (folder / "first-score.json").exists()):
        (folder / "first-score.json").write_text(json.dumps(outcome, indent=1) + "\n")
    caught = len(mistakes) - len(outcome["missed"])
    print(f"{folder.name}: {caught} of {len(mistakes)} caught", flush=True)
    news = set(outcome["missed"]) - set(subject.get("known_misses", ()))
    news |= set(outcome["own_failures"]) - set(subject.get("own_faults", ()))
    return not (news or outcome["failed_variants"])


if __name__ == "__main__":
    # An argument is a subject's name, or `name:switch,switch`.
    chosen = dict(word.partition(":")[::2] for word in sys.argv[1:])
    folders = [HERE / n for n in chosen] or sorted(p.parent for p in HERE.glob("*/subject.toml"))
    try:
        sound = [score(f, list(filter(None, chosen.get(f.name, "").split(",")))) for f in folders]
    except NoVerdict as error:
        sys.exit(str(error))
    sys.exit(not all(sound))
