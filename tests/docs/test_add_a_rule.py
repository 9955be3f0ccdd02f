"""examples/pack, installed as a third party's would be, with the guide's additions."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.mutants.hunt import cases_of, hunt
from tests.mutants.mutant import mutant
from tests.support.cli import ROOT, WIREGATE, command_line
from tests.support.workflows import doc_blocks

PROFILE = ("--profile", "webhook-receiver")
MISTAKES = {
    "webhook.own-clock": ("self._clock.now_ms() // 1000", 'params["timestamp"]'),
    "webhook.rotation": ("    rotate = open", "    def rotate(self, p): self._keys += p['keys']"),
    "webhook.key-secrecy": ("    rotate = open", "    def rotate(self, p): print(p); self.open(p)"),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pack")
    source = shutil.copytree(ROOT / "examples/pack", folder / "source")
    for name, language in (("spec/webhook.md", "markdown"), ("cases.py", "python")):
        with (source / "wiregate_webhook" / name).open("a", encoding="utf-8") as file:
            file.write("\n" + doc_blocks("add-a-rule.md", language)[0])
    install = ["install", "--no-deps", "--no-build-isolation", "--no-index", "--target"]
    subprocess.run([sys.executable, "-m", "pip", *install, folder / "site", source], check=True)
    return folder / "site"


def with_path(site):
    return os.environ | {"PYTHONPATH": str(site)}


def test_every_command_knows_it(wiregate, site, tmp_path):
    env = with_path(site)
    assert "webhook-receiver" in wiregate("suites", env=env).stdout
    assert "webhook.own-clock" in wiregate("rules", "webhook", env=env).stdout
    run = wiregate("run", "--reference", "--strict", *PROFILE, "--html", "r.html", env=env)
    assert (run.status, len(run.results("pass"))) == (0, 8), run.text
    assert "could be replayed for ever" in (tmp_path / "r.html").read_text("utf-8")
    assert wiregate("fuzz", "--reference", *PROFILE, "--duration", 0.3, env=env).status == 0
    assert wiregate("init", "--lang", "python", *PROFILE, env=env).status == 0
    assert "def deliver" in (tmp_path / "wiregate-adapter/adapter.py").read_text()


@pytest.mark.parametrize("rule", MISTAKES)
def test_a_receiver_with_a_mistake_fails_that_rule(wiregate, site, tmp_path, rule):
    copy = shutil.copytree(site, tmp_path / "site", ignore=shutil.ignore_patterns("*.pyc"))
    reference = copy / "wiregate_webhook/reference.py"
    reference.write_text(reference.read_text().replace(*MISTAKES[rule]))
    adapter = command_line(*WIREGATE, "adapter")
    run = wiregate("run", "--adapter", adapter, *PROFILE, env=with_path(copy))
    assert (run.status, {result["broken"] for result in run.results("fail")}) == (1, {rule})


def test_the_guides_mutant_is_caught():
    made = eval(doc_blocks("add-a-rule.md", "python")[1], {"mutant": mutant})
    cases = [case for case in cases_of("canonical_json") if made.rule in case.rules]
    assert hunt(made, cases, lambda result: result.broken == made.rule)[-1].broken == made.rule
