"""Drives the delivery table: how actions reach the client, and outcomes the server."""

from wiregate.areas.m1.client import buffer, redaction, stream
from wiregate.areas.m1.client.account_scene import RETRY_MS
from wiregate.areas.m1.client.actions import Action
from wiregate.areas.m1.client.agents import OUTAGES, Route
from wiregate.areas.m1.client.keys import warm
from wiregate.areas.m1.client.scene import Ending, IdleScene
from wiregate.live.observing import Actions, Observer, family
from wiregate.live.scenarios import Driver, scenario


class DeliveryObserver(Observer[IdleScene]):
    def __init__(self, m1: IdleScene) -> None:
        super().__init__(m1)
        self._buffered: list[Action] = []

    def actions(self) -> Actions:
        breaks = {how: how for how in ("end", "reset", "5xx", "401")}
        return (
            family("frame", stream.LINE_ENDS, self._frame)
            | family("callback", {name: name for name in OUTAGES}, self._fail_a_callback)
            | family("stream", breaks, self._break_stream)
        )

    async def act(self, event: str) -> None:
        await self.scene.stream()
        posted = len(self.scene.agents.posted)
        await super().act(event)
        if len(self.scene.agents.posted) > posted:
            self.noted.add("posted")

    async def _frame(self, line_end: bytes) -> None:
        await self.scene.expect_runs(stream.offer_bytewise(self.scene, line_end))

    async def frame_odd_fields(self) -> None:
        await self.scene.expect_runs(stream.offer_in_odd_fields(self.scene))

    async def frame_unfinished(self) -> None:
        await stream.cut_an_approval(self.scene, stream.BREAKS["end"])

    async def output_own_secrets(self) -> None:
        await redaction.expect_own_secrets_removed(self.scene, 5)

    async def output_canaries(self) -> None:
        m1 = self.scene
        redaction.check_redacted(m1, await m1.expect_runs(m1.offer(ending=redaction.leaky(m1, 3))))

    async def output_failure(self) -> None:
        m1, ending = self.scene, Ending("é €\n", "no such file", exit_code=2, chunk_bytes=1)
        await m1.expect_runs(m1.offer(ending=ending))

    async def odd_execution_id(self) -> None:
        m1 = self.scene
        await m1.expect_runs(m1.offer(m1.action(execution_id=f"{m1.feed.last_id}/?#")))

    async def callback_refused(self) -> None:
        await buffer.refuse_a_callback(self.scene, 400)

    async def _fail_a_callback(self, outage: str) -> None:
        self.scene.agents.once[Route.CALLBACK].append(OUTAGES[outage])
        await self.scene.expect_runs(self.scene.offer(), RETRY_MS)

    async def _break_stream(self, how: str) -> None:
        m1 = self.scene
        if how == "401":
            m1.agents.revoke(m1.agents.access)
        elif how == "5xx":
            m1.agents.once[Route.STREAM].append(OUTAGES["5xx"])
        stream.expect_resumes(m1, await m1.break_stream(stream.BREAKS.get(how)), m1.feed.last_id)
        self.noted.add("resumed")

    async def offline_run(self) -> None:
        self._buffered += await buffer.run_offline(self.scene, 1)

    async def recover(self) -> None:
        self.scene.agents.broken.clear()
        for action in self._buffered:
            await self.scene.expect_runs(action, RETRY_MS)
        buffer.check_order(self.scene, self._buffered)
        self._buffered = []


@scenario("m1-delivery", examples=1)
async def delivery(m1: IdleScene) -> Driver:
    """Hard framing, secrets, broken streams and callback outages in any order."""
    await warm(m1)
    return DeliveryObserver(m1).step
