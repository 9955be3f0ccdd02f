"""A model-written VS Code extension with no seam, unedited and bundled, under the ambient kit."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import ROOT, command_line
from tests.support.node import npm_install

HERE = Path(__file__).parent
# Its real faults, each confirmed in its source.
FAULTS = {
    "approval.denial",  # A denial is dropped before its proposal, and during a key fetch.
    "approval.digest",  # JSON.stringify signs 1e999 as null.
    "approval.malformed",  # The execution id `..` becomes a step up in the callback's path.
    "callback.own-secrets",  # It redacts by pattern, and not its own tokens and keys by value.
    "callback.redaction",  # Its patterns need a word boundary, which a colour code takes away.
    "event-stream.resume",  # fetch throws on a Last-Event-ID outside Latin-1, at every redial.
    "m1-keys.refetch",  # A refetch empties the cache under the next action, which fetches twice.
    "m1-token.other-user",  # Outcomes outlive a dead grant, and go out with the next user's token.
    "m1-transport.stall",  # The stream's request has no deadline.
}


def test_the_guide_shows_this_adapter_and_it_is_short():
    source = (HERE / "adapter.mjs").read_text("utf-8")
    assert len(source.splitlines()) <= 40
    shown = source[source.index("class Client") :].replace('"m1_extension"', '".."')
    assert shown in (ROOT / "docs/kits.md").read_text("utf-8")


@pytest.mark.interop
def test_it_runs_nine_in_ten_live_cases_and_fails_only_for_its_faults(wiregate, tmp_path):
    tools = npm_install(HERE) / "node_modules" / ".bin"
    env = os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    build = [shutil.which("npm"), "run", "--silent", "build"]
    subprocess.run(build, cwd=HERE / "m1_extension", env=env, check=True)
    shutil.copy(HERE / "wiregate.toml", tmp_path)

    adapter = command_line("node", HERE / "adapter.mjs")
    outcome = wiregate("run", "--adapter", adapter, "--case", "m1-*")

    assert outcome.results("error") == [], outcome.text
    assert {result["broken"] for result in outcome.results("fail")} == FAULTS, outcome.text
    assert len(outcome.results("unsupported")) <= 0.1 * len(outcome.results())
