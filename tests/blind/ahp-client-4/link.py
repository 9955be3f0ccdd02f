"""JSON-RPC over one WebSocket. Each message is handled in full before the next is read."""

import asyncio
import json
from urllib.parse import quote

from common import MIB, DeniedError, future, on, settle
from wsproto import ConnectionType, WSConnection, events
from wsproto.utilities import ProtocolError


class Link(asyncio.Protocol):
    def __init__(self, notified, ended, log):
        self.notified, self.ended, self.log = notified, ended, log
        self.socket = WSConnection(ConnectionType.CLIENT)
        self.transport = None
        self.upgraded = future()
        self.open = self.closed = False
        self.calls, self.count = {}, 0
        self.pieces, self.size = [], 0

    async def dial(self, end, token):
        loop = asyncio.get_running_loop()
        try:
            if end["type"] == "socket":
                name = "localhost"
                await loop.create_unix_connection(lambda: self, end["path"])
            else:
                host, port = end["host"], int(end["port"])
                name = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
                if host.lower() != "localhost":
                    await loop.create_connection(lambda: self, host, port)
                else:
                    try:
                        await loop.create_connection(lambda: self, "127.0.0.1", port)
                    except OSError:
                        await loop.create_connection(lambda: self, "::1", port)
            self.write(events.Request(host=name, target="/?tkn=" + quote(token, safe="")))
        except (OSError, ValueError):
            raise DeniedError("unreachable") from None
        await self.upgraded

    def connection_made(self, transport):
        self.transport = transport
        if self.closed:
            transport.abort()

    def connection_lost(self, exc):
        self.open = False
        self.close()

    def write(self, event):
        if not self.closed:
            self.transport.write(self.socket.send(event))

    def post(self, **message):
        self.write(events.TextMessage(json.dumps({"jsonrpc": "2.0", **message})))

    def call(self, method, params, answered=None):
        """`answered` sees the response before any later message, even if nobody waits."""
        waiter = future()
        if self.closed:
            settle(waiter, error="host-lost")
            return waiter
        self.count += 1
        key = f"call-{self.count}" if on("string-ids") else self.count
        self.calls[key] = waiter, answered
        self.post(id=key, method=method, params=params)
        return waiter

    def data_received(self, data):
        try:
            self.socket.receive_data(data)
            for event in self.socket.events():
                if self.closed:
                    return
                self.handle(event)
        except (ProtocolError, ValueError, TypeError, LookupError, AttributeError, RecursionError):
            self.log("a host broke the protocol")
            self.close()

    def handle(self, event):
        if isinstance(event, events.AcceptConnection):
            self.open = True
            settle(self.upgraded)
        elif isinstance(event, events.RejectConnection):
            self.close()
        elif isinstance(event, events.CloseConnection):
            if on("close-reason-logged") and event.code not in (1000, 1001):
                self.log(f"a host closed abnormally: {event.code} {event.reason}")
            self.close()
        elif isinstance(event, events.Ping):
            self.write(event.response())
        elif isinstance(event, events.Message):
            piece = event.data.encode() if isinstance(event.data, str) else bytes(event.data)
            self.pieces.append(piece)
            self.size += len(piece)
            if self.size > 8 * MIB:
                self.close()
            elif event.message_finished:
                text, size = b"".join(self.pieces), self.size
                self.pieces, self.size = [], 0
                self.receive(text, size)
            elif event.frame_finished and on("limit-per-fragment"):
                self.size = 0

    def receive(self, text, size):
        try:
            message = json.loads(text)
        except ValueError:
            return
        if not isinstance(message, dict):
            return
        key = message.get("id")
        if "method" in message:
            if key if on("request-id-zero") else "id" in message:
                self.post(id=key, error={"code": -32601, "message": "Method not found"})
            elif isinstance(message.get("params"), dict):
                self.notified(message["method"], message["params"], size)
            return
        if on("null-id-fails-oldest") and key is None and "error" in message:
            key = next(iter(self.calls), None)
        if type(key) not in (int, float, str) or key not in self.calls:
            return
        waiter, answered = self.calls[key]
        if answered:
            answered(message)
        self.calls.pop(key, None)
        settle(waiter, message.get("result"), error="host-error" if "error" in message else None)

    def close(self):
        if self.closed:
            return
        if self.open:
            try:
                self.write(events.CloseConnection(1000))
            except ProtocolError:
                self.open = False
        self.closed = True
        if self.transport:
            self.transport.close()
        settle(self.upgraded, error="host-lost")
        for waiter, _ in self.calls.values():
            settle(waiter, error="host-lost")
        self.calls, self.pieces = {}, []
        self.ended()
