"""How the reference's clients open a WebSocket: with no proxy, no redirect and nothing logged."""

import asyncio
import socket
import ssl
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from websockets.asyncio.client import ClientConnection
from websockets.client import ClientProtocol
from websockets.uri import parse_uri

from wiregate_ref.transport import BUGS_ONLY_LOGGER

P = TypeVar("P", bound=asyncio.BaseProtocol)


async def open_local(factory: Callable[[], P], path: str) -> tuple[Any, P]:
    """A transport and its protocol, on a Unix socket or, on Windows, a named pipe."""
    loop: Any = asyncio.get_running_loop()
    connect = (
        loop.create_pipe_connection if sys.platform == "win32" else loop.create_unix_connection
    )
    transport, protocol = await connect(factory, path)
    await asyncio.sleep(0)  # A pipe, unlike a socket, is returned before `connection_made`.
    return transport, protocol


async def open_websocket(
    url: str,
    max_size: int,
    headers: Mapping[str, str] | Sequence[tuple[str, str]] | None = None,
    tls: ssl.SSLContext | None = None,
    over: socket.socket | str | None = None,
    on_connected: Callable[[], object] = lambda: None,
    max_queue: int = 16,
    subprotocols: Sequence[Any] | None = None,
) -> ClientConnection:
    """`over` is a connected socket or a local path, in place of the URL's host and port.

    It raises OSError, ValueError or a WebSocketException. It has no deadline: use `clock.deadline`.
    """
    uri, loop = parse_uri(url), asyncio.get_running_loop()
    protocol = ClientProtocol(
        uri, subprotocols=subprotocols, max_size=max_size, logger=BUGS_ONLY_LOGGER
    )
    connection = ClientConnection(
        protocol, ping_interval=None, close_timeout=1, max_queue=max_queue
    )
    if isinstance(over, str):
        await open_local(lambda: connection, over)
    else:
        where: dict[str, Any] = {"sock": over} if over else {"host": uri.host, "port": uri.port}
        if uri.secure:
            where |= {"ssl": tls or True, "server_hostname": uri.host}
        await loop.create_connection(lambda: connection, **where)
    try:
        on_connected()
        await connection.handshake(headers)
    except BaseException:
        connection.transport.abort()
        raise
    return connection
