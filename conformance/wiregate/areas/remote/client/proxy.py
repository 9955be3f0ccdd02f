"""A real CONNECT proxy. Whatever target it is asked for, its tunnels end on loopback."""

import asyncio
import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from wiregate.live.exchange import Exchange
from wiregate.live.peer import Peer
from wiregate.live.wire import READ_BYTES, Wire

Mood = Literal["working", "refusing", "hanging-up", "demanding"]


class ConnectProxy:
    """`demanding` asks for `credentials` with a 407 until it is given them."""

    def __init__(self, peer: Peer, upstream: Callable[[], Peer], credentials: str) -> None:
        self.peer, self._upstream, self.credentials = peer, upstream, credentials
        self.mood: Mood = "working"
        self.targets: list[str] = []  # Of the tunnels that it opened.
        self._carried = bytearray()
        peer.route("*", "*", self._serve)

    def url(self, with_credentials: bool = False) -> str:
        user = f"{self.credentials}@" if with_credentials else ""
        return f"http://{user}{self.peer.host}:{self.peer.port}"

    @property
    def authorization(self) -> str:
        return f"Basic {base64.b64encode(self.credentials.encode()).decode()}"

    @property
    def readable(self) -> str:
        """All that it was sent, in requests and through tunnels."""
        requests = (request.text for request in self.peer.requests)
        return "\n".join([*requests, self._carried.decode("latin-1")])

    async def _serve(self, request: Exchange) -> None:
        authorized = request.headers.get("proxy-authorization") == self.authorization
        if self.mood == "hanging-up":
            request.wire.drop()
        elif self.mood == "refusing" or request.method != "CONNECT":
            request.respond(502)
        elif self.mood == "demanding" and not authorized:
            request.respond(407, headers={"proxy-authenticate": 'Basic realm="proxy"'})
        else:
            await self._tunnel(request)

    async def _tunnel(self, request: Exchange) -> None:
        self.targets.append(request.target)
        upstream = self._upstream()
        reader, writer = await asyncio.open_connection(upstream.host, upstream.port)
        request.start_stream()
        downward = asyncio.create_task(_carry_down(reader, request.wire))
        try:
            while data := await request.wire.read():
                self._carried += data
                writer.write(data)
        finally:
            downward.cancel()
            writer.close()
            request.answered.set()


async def _carry_down(reader: asyncio.StreamReader, wire: Wire) -> None:
    with suppress(OSError):
        while data := await reader.read(READ_BYTES):
            wire.write(data)
    wire.close()
