"""A crash is an error wherever it happens: it catches nothing, and it does not pass."""

from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.mutants.hunt import cases_of, hunt
from tests.mutants.mutant import Mutant

TYPO, BAD_KEY = "undefined_name", "{}['key']"
# The module, the start of the line before which it crashes, and cases that get there.
PLACES = {
    "an op": ("m1.client.companion", "earlier, self._gate = ", "m1-approval/*"),
    "a task": ("m1.client.outbox", "oldest = self._waiting[0]", "m1-approval/*"),
    "a task that is kept": ("remote.channel", "waiting = self._calls.waiting", "remote-retry/*"),
    "a socket's handler": ("remote.server", "request = rpc.parse_message", "app-server/read-*"),
    "a host's handler": ("ahp.host.server", "host.receive(peer, await", "ahp-host/offer/*"),
    "a route": ("pairing.relay", "claim = parse(Claim", "relay-pairing/second-claim-*"),
    "a refusal": ("pairing.relay", 'response = self._json({"error": "invalid_t', "*/unpaired-dev*"),
}
UNNOTICED = {
    "an idle reader": ("pairing.client", "async for _ in socket", "pairing-flow/restart-verif*"),
    "a heartbeat": ("remote.channel", "await self.transport.keep_alive", "*/second-probe-after*"),
}


def outcomes(crash, module, line, pattern):
    edit = f"wiregate_ref.{module}", line, f"{crash}\n{indent_of(module, line)}{line}"
    cases = cases_of(module.partition(".")[0])
    chosen = [case for case in cases if fnmatchcase(case.id, pattern) and not case.generator][:1]
    seen = hunt(Mutant("crash", "", (edit,)), chosen, lambda _result: False, patience=0.3)
    return [(result.status, result.broken) for result in seen]


def indent_of(module, line):
    source = Path(find_spec(f"wiregate_ref.{module}").origin).read_text("utf-8")
    return source.partition(line)[0].rpartition("\n")[2]


@pytest.mark.parametrize("crash", [TYPO, pytest.param(BAD_KEY, marks=pytest.mark.slow)])
@pytest.mark.parametrize("place", PLACES)
def test_a_crash_is_not_a_catch(place, crash):
    assert outcomes(crash, *PLACES[place]) == [("error", None)]


@pytest.mark.parametrize("place", UNNOTICED)
def test_a_typo_that_no_check_notices_is_no_pass(place):
    assert outcomes(TYPO, *UNNOTICED[place]) == [("error", None)]
