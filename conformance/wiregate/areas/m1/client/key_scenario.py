"""Drives the key cache's table."""

from wiregate.areas.m1.client import deviations
from wiregate.areas.m1.client.account_scene import RETRY_MS
from wiregate.areas.m1.client.actions import Action
from wiregate.areas.m1.client.agents import Route
from wiregate.areas.m1.client.key_failures import burst, malformed
from wiregate.areas.m1.client.keys import outlive_keys, warm
from wiregate.areas.m1.client.scene import IdleScene
from wiregate.live.answers import OUTAGES
from wiregate.live.observing import Observer, observed
from wiregate_ref.m1.protocol import REJECTED


@observed("m1-key-cache", "key-cache", examples=2)
class KeyObserver(Observer[IdleScene]):
    """Rotation, withdrawal, the TTL, forgeries and outages in any order."""

    async def setup(self) -> None:
        await warm(self.scene, ttl_seconds=1800)

    async def act(self, event: str) -> None:
        if event == "rotate":
            self._old_kid = self.scene.signer.rotate()
        elif event == "withdraw":
            self.scene.signer.withdraw(self._old_kid)
        elif event == "burst":
            await self.scene.cool_down()
            self._note_verdicts(*await burst(self.scene, 4))
            await self.scene.barrier()
        else:
            await self._offer(event)

    async def _offer(self, event: str) -> None:
        """The outcome is the barrier. It includes any jump in time, on which a client may fetch."""
        m1, before = self.scene, len(self.scene.agents.fetches)
        await m1.cool_down()
        action = m1.offer(await self._arrange(event))
        if event == "ttl_then_act_in_outage":
            m1.forbid(action, "m1-keys.fail-closed")
        if await m1.perhaps(lambda: m1.callbacks(action), 2 * RETRY_MS):
            m1.check_reason(await m1.outcome(action), "digest")
        m1.agents.broken.clear()
        self._note_verdicts(action)
        fetches = len(m1.agents.fetches) - before
        m1.check(fetches <= 2, f"one action caused {fetches} fetches", "m1-keys.refetch")
        self.noted.update(("fetched", "refetched")[:fetches])

    def _note_verdicts(self, *actions: Action) -> None:
        for callback in (each for action in actions for each in self.scene.callbacks(action)):
            self.noted.add("rejected" if callback.state == REJECTED else "ran")

    async def _arrange(self, event: str) -> Action:
        m1 = self.scene
        if event.endswith("_in_outage"):
            m1.agents.broken[Route.BOOTSTRAP] = OUTAGES["5xx"]
        elif event.endswith("_with_malformed_keys"):
            m1.agents.broken[Route.BOOTSTRAP] = malformed(m1, active_kid="not-listed")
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
