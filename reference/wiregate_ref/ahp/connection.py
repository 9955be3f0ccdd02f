"""JSON-RPC with one host, over a WebSocket. No refusal from here repeats what the host said."""

import asyncio
import json
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any
from urllib.parse import urlencode

from websockets.asyncio.client import ClientConnection
from websockets.asyncio.connection import broadcast
from websockets.client import ClientProtocol
from websockets.exceptions import WebSocketException
from websockets.uri import parse_uri

from wiregate_ref.ahp.limits import Limits
from wiregate_ref.ahp.protocol import Code, Json, failure, notification
from wiregate_ref.ahp.registry import Entry
from wiregate_ref.clock import Clock, deadline
from wiregate_ref.refusal import Refusal
from wiregate_ref.wire.json_text import loads

# At debug level the library logs the URL, and so the token.
SILENT = logging.Logger(__name__, logging.CRITICAL + 1)
# What a message of the wrong shape raises when it is used.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, RecursionError)


async def _open(entry: Entry, limits: Limits) -> ClientConnection:
    """The library's own `connect` follows redirects and proxies, and knows no named pipes."""
    loop: Any = asyncio.get_running_loop()
    path, host, port = entry.endpoint.path, entry.endpoint.host, entry.endpoint.port
    authority = (
        "localhost" if path is not None else f"{f'[{host}]' if ':' in host else host}:{port}"
    )
    uri = parse_uri(f"ws://{authority}/?{urlencode({'tkn': entry.token})}")
    protocol = ClientProtocol(uri, max_size=limits.frame_bytes, logger=SILENT)
    socket = ClientConnection(protocol, ping_interval=None, close_timeout=1, max_queue=4)
    if path is None:
        await loop.create_connection(lambda: socket, host, port)
    elif sys.platform == "win32":
        await loop.create_pipe_connection(lambda: socket, path)
    else:
        await loop.create_unix_connection(lambda: socket, path)
    try:
        await socket.handshake()
    except BaseException:
        socket.transport.abort()
        raise
    return socket


async def dial(entry: Entry, clock: Clock, limits: Limits) -> "Connection":
    if not entry.endpoint.is_local:
        raise Refusal("unreachable", "the host's address is not loopback")
    try:
        async with deadline(clock, limits.request_timeout_ms):
            return Connection(await _open(entry, limits), clock, limits)
    except (OSError, ValueError, WebSocketException):
        raise Refusal("unreachable", "the host did not accept a WebSocket") from None


class Connection:
    """Sending never waits, so nothing can change between a check and the send that it guards."""

    def __init__(self, socket: ClientConnection, clock: Clock, limits: Limits) -> None:
        self._socket, self._clock, self._limits = socket, clock, limits
        self._ids = count(1)
        self._replies: dict[object, Callable[[Json], None]] = {}
        self._waits: dict[asyncio.Future[Any], str] = {}
        self._closing: asyncio.Task[None] | None = None
        self.on_notification: Callable[[str, Json], None] = lambda _method, _params: None
        self.on_close: Callable[[], None] = lambda: None
        self._reader = asyncio.create_task(self._read())

    @property
    def closed(self) -> bool:
        return self._closing is not None

    def notify(self, method: str, params: Json) -> None:
        self._send(notification(method, params))

    def expect(self, timeout_ms: int, late: str, lost: str) -> asyncio.Future[Any]:
        """A future that is refused as `late` after the timeout, or as `lost` on closing."""
        if self.closed:
            raise Refusal("disconnected", "the connection is closed")
        future = asyncio.get_running_loop().create_future()
        timer = self._clock.call_later(timeout_ms, lambda: self._give_up(future, late))
        self._waits[future] = lost

        def finished(_: object) -> None:
            timer.cancel()
            del self._waits[future]
            if not future.cancelled():
                future.exception()  # Its waiter may be gone; that needs no warning.

        future.add_done_callback(finished)
        return future

    def request(
        self, method: str, params: Json, read: Callable[[Any], Any] = lambda result: result
    ) -> asyncio.Future[Any]:
        """`read` turns the result into the future's value, before any later frame is handled."""
        future = self.expect(self._limits.request_timeout_ms, "timeout", "disconnected")
        request_id = next(self._ids)

        def answered(reply: Json) -> None:
            try:
                if "error" in reply:
                    raise Refusal("host-error", f"the host refused {method}")
                future.set_result(read(reply["result"]))
            except Refusal as refusal:
                future.set_exception(refusal)
            except MALFORMED:
                future.set_exception(Refusal("malformed", f"the answer to {method} is malformed"))

        self._replies[request_id] = lambda reply: None if future.done() else answered(reply)
        future.add_done_callback(lambda _: self._replies.pop(request_id))
        self._send({"id": request_id} | notification(method, params))
        return future

    def close(self) -> None:
        if not self.closed:
            self._closing = asyncio.create_task(self._socket.close())
            for future, lost in self._waits.items():
                self._give_up(future, lost)
            self.on_close()

    async def wait_closed(self) -> None:
        await self._reader

    def _give_up(self, future: asyncio.Future[Any], reason: str) -> None:
        if not future.done():
            future.set_exception(Refusal(reason, "the host did not answer"))

    def _send(self, message: Json) -> None:
        if self._socket.transport.get_write_buffer_size() > self._limits.queued_bytes:
            self.close()
        if not self.closed:
            broadcast([self._socket], json.dumps(message))

    async def _read(self) -> None:
        try:
            with suppress(WebSocketException):
                async for frame in self._socket:
                    if not self.closed:
                        self._receive(frame)
        finally:
            self.close()

    def _receive(self, frame: str | bytes) -> None:
        try:
            message = loads(frame)
            # Both sides number their requests from 1, so only `method` tells the two apart.
            if "method" in message and "id" in message:
                self._send(failure(message["id"], Code.PERMISSION_DENIED, "Declined"))
            elif "method" in message:
                self.on_notification(message["method"], message.get("params", {}))
            elif answered := self._replies.get(message["id"]):
                answered(message)
        except MALFORMED:  # Also a Refusal. What is mirrored can no longer be trusted.
            self.close()
