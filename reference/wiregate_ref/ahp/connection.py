"""JSON-RPC with one host, over a WebSocket. No refusal from here repeats what the host said."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode

from websockets.asyncio.client import ClientConnection
from websockets.asyncio.connection import broadcast
from websockets.exceptions import WebSocketException

from wiregate_ref.ahp.limits import Limits
from wiregate_ref.ahp.protocol import Code, Json
from wiregate_ref.ahp.registry import Entry
from wiregate_ref.clock import Clock, deadline
from wiregate_ref.refusal import Refusal
from wiregate_ref.wire import rpc
from wiregate_ref.wire.dialing import open_websocket

# What a message of the wrong shape raises when it is used.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, RecursionError)
SHORTEST_HIDDEN_TOKEN = 16


async def dial(entry: Entry, clock: Clock, limits: Limits) -> "Connection":
    if not entry.endpoint.is_local:
        raise Refusal("unreachable", "the host's address is not loopback")
    path, host, port = entry.endpoint.path, entry.endpoint.host, entry.endpoint.port
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    url = f"ws://{address if path is None else 'localhost'}/?{urlencode({'tkn': entry.token})}"
    try:
        async with deadline(clock, limits.request_timeout_ms):
            socket = await open_websocket(url, limits.frame_bytes, over=path, max_queue=4)
            return Connection(socket, clock, limits, entry.token)
    except (OSError, ValueError, WebSocketException):
        raise Refusal("unreachable", "the host did not accept a WebSocket") from None


def _spellings(token: str) -> set[str]:
    """As it may stand in JSON. A short one cannot be told from other text, and is left."""
    forms = {json.dumps(token, ensure_ascii=escaped)[1:-1] for escaped in (True, False)}
    forms |= {form.replace("/", "\\/") for form in forms} | {quote(token, "", errors="replace")}
    return forms if len(token) >= SHORTEST_HIDDEN_TOKEN else set()


class Connection:
    """Sending never waits, so nothing can change between a check and the send that it guards."""

    def __init__(self, socket: ClientConnection, clock: Clock, limits: Limits, token: str) -> None:
        self._socket, self._clock, self._limits = socket, clock, limits
        self._spellings = _spellings(token)
        self._calls: rpc.Calls[Callable[[Json], None]] = rpc.Calls()
        self._waits: dict[asyncio.Future[Any], str] = {}
        self._closing: asyncio.Task[None] | None = None
        self.on_notification: Callable[[str, Json], None] = lambda _method, _params: None
        self.on_close: Callable[[], None] = lambda: None
        self._reader = asyncio.create_task(self._read())
        # So that a bug in here is reported when it happens, and not when the task is collected.
        self._reader.add_done_callback(lambda task: task.cancelled() or task.result())

    @property
    def closed(self) -> bool:
        return self._closing is not None

    def masked(self, data: bytes) -> bytes:
        """Without the token. Frames are masked as they come, but not what they hold in base64."""
        for spelling in self._spellings:
            data = data.replace(spelling.encode(errors="surrogatepass"), b"[token]")
        return data

    def notify(self, method: str, params: Json) -> None:
        self._send(rpc.Notification(method, params))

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

        def answered(reply: Json) -> None:
            try:
                if "error" in reply:
                    raise Refusal("host-error", f"the host refused {method}")
                future.set_result(read(reply["result"]))
            except Refusal as refusal:
                future.set_exception(refusal)
            except MALFORMED:
                future.set_exception(Refusal("malformed", f"the answer to {method} is malformed"))

        request = self._calls.begin(
            method, params, lambda r: None if future.done() else answered(r)
        )
        future.add_done_callback(lambda _: self._calls.end(request.id))
        self._send(request)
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

    def _send(self, message: rpc.Message) -> None:
        if self._socket.transport.get_write_buffer_size() > self._limits.queued_bytes:
            self.close()
        if not self.closed:
            broadcast([self._socket], rpc.encode(message))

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
            frame = frame if isinstance(frame, str) else frame.decode()
            for spelling in self._spellings:  # A provider's error may quote the host's URL.
                frame = frame.replace(spelling, "[token]")
            message = rpc.parse(frame)
            if isinstance(message, rpc.Request):
                self._send(rpc.RpcError(Code.PERMISSION_DENIED, "Declined").reply(message.id))
            elif isinstance(message, rpc.Notification):
                self.on_notification(message.method, message.params or {})
            elif answered := self._calls.end(message.id):
                answered(message.members)
        except (*MALFORMED, rpc.RpcError):  # Also a Refusal. The mirror can no longer be trusted.
            self.close()
