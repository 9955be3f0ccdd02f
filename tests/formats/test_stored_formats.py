"""What users stored opens whole in every later release. Never edit a file in these folders."""

import json
from pathlib import Path

import pytest

from wiregate.engine.baseline import load_baseline
from wiregate.engine.bindings import Bindings
from wiregate.engine.catalogue import check_bindings, find_case
from wiregate.engine.config import load_options
from wiregate.engine.corpus import load_progress
from wiregate.reports.stored import load_report

FORMAT_1 = Path(__file__).with_name("1")


def test_config():
    options = load_options({"config": FORMAT_1 / "wiregate.toml"})
    check_bindings(Bindings(options.binding))
    assert (options.profiles, options.json_report) == (["m1-client"], FORMAT_1 / "report.json")


def test_baseline():
    (waiver,) = load_baseline(FORMAT_1 / "baseline.toml").waive
    assert find_case(waiver.case, Bindings())
    assert (waiver.status, str(waiver.expires)) == ("fail", "2030-06-30")


def test_corpus_progress():
    assert load_progress(FORMAT_1).rounds == {"canonical-json/generated/names": 12}


def test_report():
    report = load_report(FORMAT_1 / "report.json")
    read = report.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    assert read == json.loads((FORMAT_1 / "report.json").read_bytes())


@pytest.mark.parametrize("name", ["probe", "schedule"])
def test_replay(wiregate, name):
    run = wiregate("replay", FORMAT_1 / f"{name}.replay.json", "--reference")
    assert (run.status, len(run.results("pass"))) == (0, 1)
