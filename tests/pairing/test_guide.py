"""The guide's two adapters, as printed, pass in front of a correct product."""

import sys
from pathlib import Path

import pytest

from tests.docs.test_manual import blocks
from tests.support.cli import ROOT, command_line

HOOKS, CLIENT = blocks(ROOT / "docs/pairing.md", "python")
PRODUCTS = Path(__file__).with_name("guide_products.py").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("adapter", "selection"),
    [(HOOKS, "--profile relay"), (CLIENT, "--suite pairing-policy --suite pairing-flow")],
    ids=["relay", "client"],
)
def test_the_adapter_passes(wiregate, tmp_path, adapter, selection):
    (tmp_path / "adapter.py").write_text(PRODUCTS + adapter, "utf-8")
    command = command_line(sys.executable, tmp_path / "adapter.py")

    run = wiregate("run", "--adapter", command, *selection.split(), "--strict", "--timeout", "30")

    assert run.status == 0, run.text
