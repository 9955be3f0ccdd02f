"""JSON-RPC over one WebSocket. Messages are handled synchronously, in the order of arrival."""

import asyncio
import json
from urllib.parse import quote

from basics import MIB, ClientError, on
from registry import loopback_addresses

REQUEST_MS = 10_000


def future():
    made = asyncio.get_running_loop().create_future()
    made.add_done_callback(lambda done: done.cancelled() or done.exception())
    return made


def settle(waiter, value=None):
    if waiter.done():
        return
    if isinstance(value, Exception):
        waiter.set_exception(value)
    else:
        waiter.set_result(value)


class Link(asyncio.Protocol):
    def __init__(self, clock, notified, ended):
        from wsproto import ConnectionType, WSConnection

        self.clock, self.notified, self.ended = clock, notified, ended
        self.socket = WSConnection(ConnectionType.CLIENT)
        self.transport = None
        self.upgraded, self.gone = future(), future()
        self.calls, self.last_id = {}, 0
        self.pieces, self.length = [], 0

    async def dial(self, endpoint, token):
        """Whatever discovery let through, only loopback is dialled and no name is resolved."""
        from wsproto.events import Request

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
        if self.transport is None or self.gone.done():
            raise ClientError("unreachable")
        target = "/?tkn=" + quote(token, safe="", errors="replace")
        self.transport.write(self.socket.send(Request(host=authority, target=target)))
        await self.upgraded

    def connection_made(self, transport):
        self.transport = transport
        if self.gone.done():
            transport.abort()

    def connection_lost(self, _error):
        self.close("lost")

    def data_received(self, data):
        try:
            self.socket.receive_data(data)
            for event in self.socket.events():
                if self.gone.done():
                    break
                self.handle(event)
        except Exception:
            self.close("protocol-error")

    def handle(self, event):
        from wsproto import events

        if isinstance(event, events.Message):
            data = event.data.encode() if isinstance(event.data, str) else bytes(event.data)
            self.pieces.append(data)
            self.length += len(data)
            if self.length > 8 * MIB:
                self.close("message-too-large")
            elif event.message_finished:
                text, self.pieces, self.length = b"".join(self.pieces), [], 0
                self.receive(text)
            elif event.frame_finished and on("frame-limit-per-fragment"):
                self.length = 0
        elif isinstance(event, events.AcceptConnection):
            settle(self.upgraded)
        elif isinstance(event, events.Ping):
            self.transport.write(self.socket.send(event.response()))
        elif isinstance(event, events.CloseConnection):
            self.close("closed-by-host")
        elif isinstance(event, events.RejectConnection):
            self.close("upgrade-refused")

    def receive(self, text):
        try:
            message = json.loads(text)
        except ValueError:
            return
        if not isinstance(message, dict):
            return
        if "method" in message:
            if message.get("id") if on("request-id-zero") else "id" in message:
                error = {"code": -32601, "message": "Method not found"}
                self.send(id=message["id"], error=error)
            elif isinstance(message.get("params"), dict):
                self.notified(message["method"], message["params"], len(text))
        elif type(message.get("id")) in (int, float, str) and message["id"] in self.calls:
            method, answered = self.calls.pop(message["id"])
            if "result" in message and message.get("error") is None:
                answered(message["result"])
            elif on("fetch-error-quoted") and method == "fetchTurns":
                answered(ClientError("host-error", json.dumps(message.get("error"))))
            else:
                answered(ClientError("host-error"))

    def send(self, **members):
        from wsproto.events import TextMessage

        if not self.gone.done():
            text = json.dumps({"jsonrpc": "2.0", **members})
            self.transport.write(self.socket.send(TextMessage(text)))

    def ask(self, method, params, answered):
        """`answered` gets the result or a ClientError, before any later message is read."""
        if self.gone.done():
            raise ClientError("host-lost")
        self.last_id += 1
        number = f"call-{self.last_id}" if on("string-ids") else self.last_id
        self.calls[number] = method, answered
        self.send(id=number, method=method, params=params)

    async def call(self, method, **params):
        answer = future()
        self.ask(method, params, lambda result: settle(answer, result))
        return await self.within(answer, REQUEST_MS)

    async def within(self, waiter, ms, reason="timeout"):
        """Wait for a future, which is left as it is if the time or the connection ends first."""
        late = future()
        timer = self.clock.call_later(ms, lambda: settle(late))
        try:
            await asyncio.wait([waiter, late, self.gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            timer.cancel()
        if waiter.done() and not waiter.cancelled():
            return waiter.result()
        raise ClientError(reason if late.done() else "host-lost")

    def close(self, why):
        from wsproto.events import CloseConnection
        from wsproto.utilities import LocalProtocolError

        if self.gone.done():
            return
        settle(self.gone)
        if self.transport:
            if self.upgraded.done() and why != "lost":
                try:
                    self.transport.write(self.socket.send(CloseConnection(1000)))
                except LocalProtocolError:
                    self.transport.abort()
            self.transport.close()
        settle(self.upgraded, ClientError("host-lost"))
        self.calls.clear()
        self.pieces = []
        self.ended(why)
