"""Serving a host on loopback TCP, behind VS Code's `tkn` check."""

import asyncio
import hmac
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from urllib.parse import parse_qs

from websockets.asyncio.server import ServerConnection, broadcast, serve
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

from wiregate_ref.ahp.host.methods import Host
from wiregate_ref.ahp.host.sessions import Peer
from wiregate_ref.ahp.limits import MIB
from wiregate_ref.ahp.protocol import Json
from wiregate_ref.transport import BUGS_ONLY_LOGGER

MAX_FRAME_BYTES = 8 * MIB
MAX_UNSENT_BYTES = 32 * MIB


def _holds_token(target: str, token: str) -> bool:
    given = parse_qs(target.partition("?")[2], keep_blank_values=True).get("tkn", [])
    return len(given) == 1 and hmac.compare_digest(
        given[0].encode(errors="replace"), token.encode()
    )


async def _converse(host: Host, socket: ServerConnection) -> None:
    finished = asyncio.Event()

    def send(message: Json) -> None:
        if socket.transport.get_write_buffer_size() > MAX_UNSENT_BYTES:
            socket.transport.abort()  # It has stopped reading.
        else:
            broadcast([socket], json.dumps(message))

    peer = Peer(send, finished.set)
    host.sessions.peers.append(peer)
    try:
        with suppress(ConnectionClosed):
            while not finished.is_set():
                host.receive(peer, await socket.recv())
    finally:
        host.sessions.peers.remove(peer)


@asynccontextmanager
async def serving_host(host: Host, token: str, port: int = 0) -> AsyncIterator[int]:
    """Yields the port on 127.0.0.1."""

    def admit(socket: ServerConnection, request: Request) -> Response | None:
        if _holds_token(request.path, token):
            return None
        return socket.respond(HTTPStatus.FORBIDDEN, "Forbidden")

    async with serve(
        lambda socket: _converse(host, socket),
        "127.0.0.1",
        port,
        process_request=admit,
        max_size=MAX_FRAME_BYTES,
        compression=None,
        ping_interval=None,
        close_timeout=1,
        logger=BUGS_ONLY_LOGGER,
    ) as server:
        yield next(iter(server.sockets)).getsockname()[1]
