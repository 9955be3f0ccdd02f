"""The runner as a server of event streams."""

import re
from collections.abc import Iterable
from itertools import pairwise

from wiregate.engine.link import JsonObject
from wiregate.live.exchange import Exchange
from wiregate.live.scene import Scene, arranges
from wiregate_ref.m1.event_stream import MEDIA_TYPE

# The standard leaves the wait to each client, and suggests a few seconds.
RECONNECT_MS = 15_000


class StreamScene(Scene):
    needs = ("sse-client.open",)

    async def setup(self) -> None:
        self.server = await self.peer("server")
        self._ends = 0

    @arranges
    async def connect(self, stream: bytes = b"") -> Exchange:
        """The client's first request. It listens for every type that `stream` might name."""
        named = re.findall(r"event: ?([^\r\n]+)", stream.decode(errors="replace"))
        types = sorted({"message", *named, *(name.strip() or "message" for name in named)})
        self.client = await self.open("sse-client", url=f"{self.server.url()}/events", types=types)
        return await self.request("the client's request")

    async def request(self, expected: str, rule: str | None = None) -> Exchange:
        await self.eventually(lambda: self.server.unrouted.untaken, expected, RECONNECT_MS, rule)
        return await self.server.take()

    async def send(
        self, request: Exchange, stream: bytes, cuts: Iterable[int] = (), kind: str = MEDIA_TYPE
    ) -> None:
        """Answer with `stream`, and leave the response open."""
        request.start_stream({"content-type": kind})
        for start, end in pairwise([0, *cuts, len(stream)]):
            if start < end:
                request.write(stream[start:end])
                await self.settle()

    async def ended(self) -> list[JsonObject]:
        """Every event so far, once the client has seen one more connection end."""
        self._ends += 1
        await self.until(
            lambda: len(self.client.emitted("ended")) >= self._ends, "the connection to end"
        )
        return self.client.emitted("message")

    async def serve(self, request: Exchange, stream: bytes) -> Exchange:
        """Answer with the whole of `stream`, and return the reconnect."""
        await self.send(request, stream)
        request.end()
        return await self.request("a reconnect", "sse.reconnect")
