"""A WebSocket that hands each message to a callback as soon as its bytes are in."""

import asyncio
from urllib.parse import quote

from registry import loopback_addresses
from switch import on
from wsproto import ConnectionType, WSConnection, events
from wsproto.utilities import ProtocolError

MIB = 1 << 20


class Failure(Exception):
    """Its reason is always a fixed word, never a peer's text."""

    def __init__(self, reason):
        super().__init__(reason)
        self.reason = reason


async def within(clock, delay_ms, awaitable, reason):
    """Await on the given clock; what is late is cancelled."""
    future = asyncio.ensure_future(awaitable)
    late = []
    timer = clock.call_later(delay_ms, lambda: late.append(future.cancel()))
    try:
        return await future
    except asyncio.CancelledError:
        if any(late):
            raise Failure(reason) from None
        raise
    finally:
        timer.cancel()


class Wire(asyncio.Protocol):
    def __init__(self, on_text, on_end):
        self.on_text, self.on_end = on_text, on_end
        self.codec = WSConnection(ConnectionType.CLIENT)
        self.upgraded = asyncio.Event()
        self.transport = None
        self.ended = False
        self.pieces, self.length = [], 0

    async def dial(self, endpoint, token):
        loop = asyncio.get_running_loop()
        authority = "localhost"
        if endpoint["type"] == "socket":
            await loop.create_unix_connection(lambda: self, endpoint["path"])
        else:
            port = int(endpoint["port"])
            for address in loopback_addresses(endpoint["host"]):
                try:
                    await loop.create_connection(lambda: self, address, port)
                except OSError:
                    continue
                authority = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
                break
        if self.transport is None or self.ended:
            raise Failure("unreachable")
        safe = "/+=" if on("token-plus-unescaped") else ""
        self.put(events.Request(host=authority, target="/?tkn=" + quote(token, safe=safe)))
        await self.upgraded.wait()
        if self.ended:
            raise Failure("no-upgrade")

    def connection_made(self, transport):
        self.transport = transport
        if self.ended:
            transport.close()

    def connection_lost(self, _error):
        self.close()

    def data_received(self, data):
        try:
            self.codec.receive_data(data)
            for event in self.codec.events():
                if self.ended:
                    return
                self.handle(event)
        except ProtocolError:
            self.close()

    def handle(self, event):
        if isinstance(event, events.AcceptConnection):
            self.upgraded.set()
        elif isinstance(event, events.Ping):
            self.put(event.response())
        elif isinstance(event, events.Message):
            piece = event.data.encode() if isinstance(event.data, str) else bytes(event.data)
            self.pieces.append(piece)
            self.length += len(piece)
            if self.length > 8 * MIB:
                self.close(1009)
            elif event.message_finished:
                message, self.pieces, self.length = b"".join(self.pieces), [], 0
                self.on_text(message)
            elif event.frame_finished and on("frame-limit-per-fragment"):
                self.length = 0
        elif isinstance(event, events.RejectConnection | events.CloseConnection):
            self.close()

    def put(self, event):
        if self.transport and not self.transport.is_closing():
            self.transport.write(self.codec.send(event))

    def send(self, text):
        if not self.ended:
            self.put(events.TextMessage(text))

    def close(self, code=1000):
        if self.ended:
            return
        self.ended = True
        if self.upgraded.is_set():
            try:
                self.put(events.CloseConnection(code))
            except ProtocolError:
                self.transport.abort()
        if self.transport:
            self.transport.close()
        self.upgraded.set()
        self.on_end()
