"""The committed corpus passes each target's oracle, and catches a fault in its parser."""

import subprocess
import sys

import pytest

from fuzz import targets
from tests.support.cli import ROOT

# A module below the target, and a mistake in it that raises nothing.
FAULTS = {
    "adapter_replies": ("wiregate.engine.link", "len(kinds) != 1", "not kinds"),
    "canonical_json": ("wiregate_ref.canonical.codec", 'encode("utf-16-be")', "encode()"),
    "endpoint": ("wiregate_ref.endpoint.hosts", "text.lower() != canonical", "False"),
    "event_stream": ("wiregate_ref.m1.event_stream", "if self._after_cr:", "if False:"),
    "json_rpc": ("wiregate_ref.wire.rpc", "type(value) is int", "isinstance(value, int)"),
    "registry": ("wiregate_ref.ahp.registry", "1 <= value <= highest", "1 <= value"),
    "token_file": ("wiregate_ref.token_file.contents", "text.strip(WHITE_SPACE)", "text.strip()"),
    "token_path": ("wiregate_ref.token_file.paths", 'if ":" in rest:', "if False:"),
}
REPLAY_WITH_FAULT = """
import sys
from tests.mutants import launcher
launcher.EDITS = [sys.argv[2:]]
sys.meta_path.insert(0, launcher.EditingFinder)
from fuzz import targets
check = targets.load(sys.argv[1]).check
for path in sorted((targets.CORPUS / sys.argv[1]).iterdir()):
    check(path.read_bytes())
"""


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize("name", targets.NAMES)
def test_the_corpus_passes(name):
    files = sorted((targets.CORPUS / name).iterdir())
    assert 1 <= len(files) <= 40
    for path in files:
        try:
            targets.load(name).check(path.read_bytes())
        except Exception as error:
            error.add_note(f"the input is {path}")
            raise


@pytest.mark.parametrize("name", targets.NAMES)
def test_the_oracle_notices_a_quiet_fault(name):
    done = python("-c", REPLAY_WITH_FAULT, name, *FAULTS[name])
    assert "\nAssertionError" in done.stderr, done.stderr


def test_an_unknown_target_is_refused_with_the_choices():
    done = python("-m", "fuzz", "endpoints")
    assert done.returncode == 2
    assert "choose from: adapter_replies" in done.stderr
