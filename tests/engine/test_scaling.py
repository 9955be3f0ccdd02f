"""--jobs, --shard and merge."""

import json

from tests.support.adapters import mutated

MUTANT = mutated("digest", "zip-stops-at-the-shorter")
RUN = ("run", "--adapter", MUTANT, "--case", "digest/*digest*")


def outcomes(report):
    return [(r["case"], r["status"], r.get("input")) for r in report["results"]]


def test_jobs_and_shards_give_the_results_of_one_run(wiregate, tmp_path):
    whole = wiregate(*RUN)
    assert whole.status == 1
    assert outcomes(wiregate(*RUN, "--jobs", 2).report) == outcomes(whole.report)

    for name, options in {"1": (), "2": (), "2b": ("--seed", 7)}.items():
        wiregate(*RUN, "--shard", f"{name[0]}/2", *options)
        (tmp_path / "test-report.json").rename(tmp_path / name)
    assert wiregate("merge", "2", "1", "--json", "all").status == 1
    assert outcomes(json.loads((tmp_path / "all").read_text())) == outcomes(whole.report)

    for files, message in {
        ("1",): "shard 2/2 is missing",
        ("1", "1"): "shard 2/2 is missing",
        ("1", "2b"): "differ in",
        ("1", "all"): "not a shard",
    }.items():
        merged = wiregate("merge", *files)
        assert (merged.status, message in merged.text) == (2, True), merged.text
