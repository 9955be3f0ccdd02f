"""Drives the delivery table: how actions reach the client, and outcomes the server."""

from wiregate.areas.m1.client import buffer, callbacks, stream
from wiregate.areas.m1.client.account_scene import RETRY_MS
from wiregate.areas.m1.client.actions import Action
from wiregate.areas.m1.client.agents import OUTAGES, Route
from wiregate.areas.m1.client.keys import warm
from wiregate.areas.m1.client.scene import Ending, IdleScene
from wiregate.areas.m1.samples import ALL_CANARIES
from wiregate.live.scenarios import Driver, Outcome, scenario


class DeliveryDriver:
    def __init__(self, m1: IdleScene) -> None:
        self._m1 = m1
        self._buffered: list[Action] = []

    async def step(self, event: str, _allowed: list[Outcome]) -> list[str]:
        verb, _, variant = event.partition("_")
        observed: list[str] = await getattr(self, verb)(variant)
        return observed

    async def frame(self, variant: str) -> list[str]:
        m1 = self._m1
        await m1.stream()
        if variant == "odd_fields":
            await m1.expect_runs(stream.offer_in_odd_fields(m1))
        elif variant == "unfinished":
            await stream.cut_an_approval(m1, stream.BREAKS["end"])
        else:
            await m1.expect_runs(stream.offer_bytewise(m1, stream.LINE_ENDS[variant]))
        return ["posted"]

    async def output(self, variant: str) -> list[str]:
        m1 = self._m1
        if variant == "own_secrets":
            await callbacks.expect_own_secrets_removed(m1, 5)
        elif variant == "canaries":
            callback = await m1.expect_runs(m1.offer(ending=callbacks.framed(ALL_CANARIES, 3)))
            callbacks.check_redacted(m1, callback, callbacks.canary_secrets(), "callback.redaction")
        else:
            ending = Ending("é €\n", "no such file", exit_code=2, chunk_bytes=1)
            callbacks.check_outcome(m1, await m1.expect_runs(m1.offer(ending=ending)), ending)
        return ["posted"]

    async def odd(self, _variant: str) -> list[str]:
        action = self._m1.action()
        await self._m1.expect_runs(self._m1.offer(self._m1.action(execution_id=f"{action.id}/?#")))
        return ["posted"]

    async def callback(self, variant: str) -> list[str]:
        m1 = self._m1
        if variant == "refused":
            await buffer.refuse_a_callback(m1, 400)
        else:
            m1.agents.once[Route.CALLBACK].append(OUTAGES[variant])
            await m1.expect_runs(m1.offer(), RETRY_MS)
        return ["posted"]

    async def stream(self, variant: str) -> list[str]:
        m1 = self._m1
        await m1.stream()
        if variant == "401":
            m1.agents.revoke(m1.agents.access)
        elif variant == "5xx":
            m1.agents.once[Route.STREAM].append(OUTAGES["5xx"])
        stream.expect_resumes(
            m1, await m1.break_stream(stream.BREAKS.get(variant)), m1.feed.last_id
        )
        return ["resumed"]

    async def offline(self, _variant: str) -> list[str]:
        self._buffered += await buffer.run_offline(self._m1, 1, Ending("buffered-output\n"))
        stored = "buffered-output" in str(await self._m1.stored())
        self._m1.check(not stored, "the output was stored", "callback.persistence")
        return []

    async def recover(self, _variant: str) -> list[str]:
        self._m1.agents.broken.clear()
        for action in self._buffered:
            await self._m1.expect_runs(action, RETRY_MS)
        buffer.check_order(self._m1, self._buffered)
        self._buffered = []
        return ["posted"]


@scenario("m1-delivery", examples=4)
async def delivery(m1: IdleScene) -> Driver:
    """Hard framing, secrets, broken streams and callback outages in any order."""
    await warm(m1)
    return DeliveryDriver(m1).step
