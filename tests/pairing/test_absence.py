"""That nothing happened is proved by waiting until the client is idle, not by a few looks."""

import pytest

from tests.mutants.hunt import cases_of, hunt
from tests.mutants.mutant import Mutant

VERIFY = "        session = await self._verify(relay, bearer)\n"
TIMERS = {"virtual": "sleep(self._clock, 50)", "real": "asyncio.sleep(0.05)"}
KITS = {"says-idle": (), "never-idle": (("wiregate_kit.adapter", '"idle": idle', '"idle": False'),)}


@pytest.mark.parametrize("kit", KITS)
@pytest.mark.parametrize("timer", TIMERS)
def test_opening_control_50_ms_after_asking_for_the_session_fails(timer, kit):
    hasty = (
        "        asked = asyncio.ensure_future(self._verify(relay, bearer))\n"
        f"        await {TIMERS[timer]}\n"
        "        return await relay.socket(self._routes.control, bearer), await asked\n"
    )
    client = Mutant("hasty", "", (("wiregate_ref.pairing.client", VERIFY, hasty), *KITS[kit]))
    [case] = [c for c in cases_of("pairing") if c.id.endswith("for-the-verdict/after-the-claim")]

    [result] = hunt(client, [case], lambda _result: True, patience=20)

    assert (result.status, result.broken) == ("fail", "pairing.verifies-first"), result.message
