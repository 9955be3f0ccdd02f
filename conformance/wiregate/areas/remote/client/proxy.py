"""A real CONNECT proxy. Whatever target it is asked for, its tunnels end on loopback."""

import asyncio
import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Literal
from urllib.parse import quote

from wiregate.areas.remote.client.scripted import refuse
from wiregate.live.exchange import Exchange
from wiregate.live.faults import Fault
from wiregate.live.peer import Peer
from wiregate.live.wire import MAX_UNREAD_BYTES, Wire

Mood = Literal[
    "working", "refusing", "forbidding", "distrusting", "hanging-up", "stalling", "demanding"
]
REFUSALS = {"refusing": 502, "forbidding": 403, "distrusting": 401}


class ConnectProxy:
    """`demanding` asks for the password with a 407 until it is given it."""

    def __init__(self, peer: Peer, upstream: Callable[[], Peer], password: str, trace: str) -> None:
        self._headers = {"x-trace": trace, "set-cookie": "proxy=1"}  # Of each answer.
        self.peer, self._upstream, self._password = peer, upstream, password
        self.mood: Mood = "working"
        self.paused: asyncio.Event | None = None  # A request waits for this.
        self.targets: list[str] = []  # Of the tunnels that it opened.
        self.exits: list[object] = []  # Their addresses, as the server sees them.
        self.carried = bytearray()
        peer.route("*", "*", self._serve)

    def url(self, with_credentials: bool = False, port: int = 0) -> str:
        user = f"us%40er:{quote(self._password, safe='+')}@" if with_credentials else ""
        return f"http://{user}{self.peer.host}:{port or self.peer.port}"

    async def _serve(self, request: Exchange) -> None:
        if self.paused:
            await self.paused.wait()
        basic = base64.b64encode(f"us@er:{self._password}".encode()).decode()
        authorized = request.headers.get("proxy-authorization") == f"Basic {basic}"
        if self.mood in ("hanging-up", "stalling"):
            request.fail(Fault.DROP if self.mood == "hanging-up" else Fault.STALL)
        elif self.mood in REFUSALS or request.method != "CONNECT":
            refuse(request, REFUSALS.get(self.mood, 502), self._headers)
        elif self.mood == "demanding" and not authorized:
            challenge = {"proxy-authenticate": 'Basic realm="proxy"'}
            request.respond(407, headers=self._headers | challenge)
        else:
            await self._tunnel(request)

    async def _tunnel(self, request: Exchange) -> None:
        self.targets.append(request.target)
        upstream = self._upstream()
        reader, writer = await asyncio.open_connection(upstream.host, upstream.port)
        self.exits.append(writer.get_extra_info("sockname"))
        request.start_stream(self._headers)
        downward = asyncio.create_task(_carry_down(reader, request.wire))
        try:
            while data := await request.wire.read():
                self.carried += data
                writer.write(data)
        finally:
            downward.cancel()
            writer.close()
            request.answered.set()


async def _carry_down(reader: asyncio.StreamReader, wire: Wire) -> None:
    with suppress(OSError):
        while data := await reader.read(MAX_UNREAD_BYTES):
            wire.write(data)
    wire.close()
