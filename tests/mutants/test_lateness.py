"""A forbidden act is caught however it is put off, whether or not the kit can say `idle`."""

import pytest

from tests.mutants.hunt import cases_of, hunt
from tests.mutants.mutant import Mutant

VERDICT = "        verdict = self._gate.verdict(action_id, self._clock.now_ms())"
RUNS_A_DENIED_ACTION = """\
        import asyncio, threading
        loop, entry = asyncio.get_running_loop(), self._gate._open.get(action_id)
        act = lambda: loop.create_task(self._executor(entry.verified, id, id))
        if entry and entry.denied and entry.verified:
            {later}
"""
LATER = {
    "on a virtual timer": "self._clock.call_later(3000, act)",
    "on a real timer": "loop.call_later(0.1, act)",
    "from a thread": "threading.Timer(0.1, loop.call_soon_threadsafe, [act]).start()",
}
NEVER_IDLE = (
    "wiregate.engine.reference",
    "        self._unloaded = adapter_modules()",
    "        self._unloaded = adapter_modules()\n"
    "        self._idleness.own_the_loop = lambda: None",
)


@pytest.mark.slow
@pytest.mark.parametrize("kit", [(), (NEVER_IDLE,)], ids=["idle", "never idle"])
@pytest.mark.parametrize("later", LATER)
def test_it_is_caught_after_the_cases_last_step(later, kit):
    edit = RUNS_A_DENIED_ACTION.format(later=LATER[later]) + VERDICT
    mutant = Mutant("late", "", (("wiregate_ref.m1.client.session", VERDICT, edit), *kit))
    case = next(each for each in cases_of("m1") if each.id.endswith("denial-is-final/pda"))

    assert hunt(mutant, [case], lambda _result: True)[0].broken == "approval.denial"
