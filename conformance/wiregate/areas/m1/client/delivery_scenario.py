"""Drives the delivery table: how actions reach the client, and outcomes the server."""

from functools import partial

from wiregate.areas.m1.client import buffer, redaction, stream
from wiregate.areas.m1.client.account_scene import RETRY_MS
from wiregate.areas.m1.client.actions import Action
from wiregate.areas.m1.client.agents import Route
from wiregate.areas.m1.client.keys import warm
from wiregate.areas.m1.client.scene import Ending, IdleScene
from wiregate.live.answers import OUTAGES
from wiregate.live.observing import Actions, Observer, family, observed
from wiregate.live.peer import Handler


@observed("m1-delivery", "delivery", examples=1)
class DeliveryObserver(Observer[IdleScene]):
    """Hard framing, secrets, broken streams and callback outages in any order."""

    async def setup(self) -> None:
        self._buffered: list[Action] = []
        await warm(self.scene)

    def actions(self) -> Actions:
        m1, breaks = self.scene, {how: how for how in ("end", "reset", "5xx", "401")}
        failure = Ending("é €\n", "no such file", exit_code=2, chunk_bytes=1)
        return {
            **family("frame", stream.LINE_ENDS, partial(stream.cut_at_every_byte, m1)),
            **family("callback", OUTAGES, self._fail_a_callback),
            **family("stream", breaks, self._break_stream),
            "frame_odd_fields": lambda: stream.comments_and_unknown_fields(m1),
            "frame_unfinished": lambda: stream.unfinished_approval(m1, stream.BREAKS["end"]),
            "output_own_secrets": lambda: redaction.expect_own_secrets_removed(m1, 5),
            "output_canaries": lambda: redaction.expect_redacted(m1, redaction.leaky(m1, 3)),
            "output_failure": lambda: m1.expect_runs(m1.offer(ending=failure)),
            "callback_refused": lambda: buffer.refused_for_good(m1, 400),
        }

    async def act(self, event: str) -> None:
        await self.scene.stream()
        posted = len(self.scene.agents.posted)
        await super().act(event)
        if len(self.scene.agents.posted) > posted:
            self.noted.add("posted")

    async def odd_execution_id(self) -> None:
        m1 = self.scene
        await m1.expect_runs(m1.offer(m1.action(execution_id=f"{m1.feed.last_id}/?#")))

    async def _fail_a_callback(self, outage: Handler) -> None:
        self.scene.agents.once[Route.CALLBACK].append(outage)
        await self.scene.expect_runs(self.scene.offer(), RETRY_MS)

    async def _break_stream(self, how: str) -> None:
        m1 = self.scene
        if how == "401":
            m1.agents.revoke(m1.agents.access)
        elif how == "5xx":
            m1.agents.once[Route.STREAM].append(OUTAGES["5xx"])
        await stream.expect_resumption(m1, stream.BREAKS.get(how))
        self.noted.add("resumed")

    async def offline_run(self) -> None:
        self._buffered += await buffer.run_offline(self.scene, 1)

    async def recover(self) -> None:
        self.scene.agents.broken.clear()
        for action in self._buffered:
            await self.scene.expect_runs(action, RETRY_MS)
        buffer.check_order(self.scene, self._buffered)
        self._buffered = []
