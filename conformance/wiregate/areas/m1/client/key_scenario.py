"""Drives the key cache's table."""

from wiregate.areas.m1.client import deviations
from wiregate.areas.m1.client.account_scene import PAUSE_MS
from wiregate.areas.m1.client.actions import Action
from wiregate.areas.m1.client.agents import OUTAGES, Route
from wiregate.areas.m1.client.key_failures import MALFORMED, burst, serve_malformed
from wiregate.areas.m1.client.keys import outlive_keys, warm
from wiregate.areas.m1.client.scene import IdleScene
from wiregate.live.scenarios import Driver, Outcome, scenario
from wiregate_ref.m1.protocol import REJECTED

FETCHES: tuple[list[str], ...] = ([], ["fetched"], ["fetched", "refetched"])


class KeyDriver:
    """Each event that the client can see ends in one approved action, whose outcome is the barrier.

    A jump in time is part of such an event, since a client may fetch on a timer.
    """

    def __init__(self, m1: IdleScene) -> None:
        self._m1, self._signer = m1, m1.signer
        self._old_kid = ""

    async def step(self, event: str, _allowed: list[Outcome]) -> list[str]:
        m1 = self._m1
        if event == "rotate":
            self._old_kid = self._signer.rotate()
            return []
        if event == "withdraw":
            self._signer.withdraw(self._old_kid)
            return []
        before = len(m1.agents.fetches)
        await m1.cool_down()
        if event == "burst":
            await burst(m1, 4)
            await m1.barrier()
            return ["rejected"]
        action = m1.offer(await self._arrange(event))
        callback = await m1.outcome(action, 3 * PAUSE_MS)
        m1.agents.broken.clear()
        if callback.state == REJECTED:
            m1.check_reason(callback, "digest")
        fetches = len(m1.agents.fetches) - before
        m1.check(fetches < len(FETCHES), f"one action caused {fetches} fetches", "m1-keys.refetch")
        return ["rejected" if callback.state == REJECTED else "ran", *FETCHES[fetches]]

    async def _arrange(self, event: str) -> Action:
        m1 = self._m1
        if event.endswith("_in_outage"):
            m1.agents.broken[Route.BOOTSTRAP] = OUTAGES["5xx"]
        elif event.endswith("_with_malformed_keys"):
            serve_malformed(m1, MALFORMED["active-not-listed"])
        if event.startswith("ttl_then_"):
            await outlive_keys(m1)
        if event.endswith("act_with_old_key"):
            return m1.action(key=self._old_kid)
        if event == "misname_key":
            return m1.action(digest_kid="key-0")
        if event.startswith("forge_"):
            forgery = event.removeprefix("forge_").removesuffix("_in_outage").replace("_", "-")
            return deviations.FORGERIES[forgery](m1)
        return m1.action()


@scenario("m1-key-cache", examples=6)
async def key_cache(m1: IdleScene) -> Driver:
    """Rotation, withdrawal, the TTL, forgeries and outages in any order."""
    await warm(m1, ttl_seconds=7200)
    return KeyDriver(m1).step
