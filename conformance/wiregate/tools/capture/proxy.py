"""`wiregate record`: a reverse proxy on loopback that passes everything on, and notes it."""

import asyncio
import re
import ssl
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import httpx
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from wiregate.live.trace import Entry, Kind
from wiregate.live.wire import MAX_MESSAGE_BYTES
from wiregate.tools.capture.recording import Recording
from wiregate_ref.loopback import is_loopback_host
from wiregate_ref.m1.event_stream import MEDIA_TYPE
from wiregate_ref.wire.dialing import open_websocket

Pairs = list[tuple[str, str]]
Note = Callable[..., None]

# These are about one hop. With no Accept-Encoding, bodies come as a HAR has to hold them.
_OF_ONE_HOP = re.compile(
    r"connection|keep-alive|transfer-encoding|content-length|upgrade|te|expect|accept-encoding"
    r"|sec-websocket-(?:key|accept|version|extensions)"
)
EVENT_END = re.compile(rb"(?<=\n\n)|(?<=\r\r)|(?<=\r\n\r\n)")
_UNSENDABLE_CLOSE_CODES = (1005, 1006, 1015)


def _passed_on(headers: Sequence[tuple[str, str]], *dropped: str) -> Pairs:
    pairs = ((name.lower(), value) for name, value in headers)
    return [(n, value) for n, value in pairs if not _OF_ONE_HOP.fullmatch(n) and n not in dropped]


def _raw(headers: Pairs) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]


def _decoded(body: bytes, headers: Pairs) -> bytes:
    """A compressed body would hide its secrets from the stand-ins."""
    try:
        return httpx.Response(200, headers=_raw(headers), content=body).content
    except httpx.DecodingError:
        return b""


class Proxy:
    def __init__(
        self, to: httpx.URL, tls: ssl.SSLContext, recording: Recording, say: Callable[[str], None]
    ) -> None:
        self._to, self._tls, self._recording, self._say = to, tls, recording, say
        limits = httpx.Limits(max_connections=None)  # Each open stream holds one.
        self.transport = httpx.AsyncHTTPTransport(verify=tls, trust_env=False, limits=limits)

    def _note(self, number: int, sender: str, kind: Kind, body: str | bytes, **more: Any) -> None:
        receiver = "server" if sender == "client" else "client"
        self._recording.add(number, time.time(), Entry(sender, receiver, kind, body, **more))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = [(n.decode("latin-1"), v.decode("latin-1")) for n, v in scope["headers"]]
        query = scope["query_string"].decode("latin-1")
        target = scope["raw_path"].decode("latin-1") + (f"?{query}" if query else "")
        host = re.sub(r":\d+$", "", dict(headers).get("host", "")).strip("[]")
        # Another Host is a name that a web page has pointed at this machine.
        if not (is_loopback_host(host) and target.startswith("/")):
            return await PlainTextResponse("Call it by its address.", 403)(scope, receive, send)
        # A local server that builds URLs from Host then keeps its clients on this proxy.
        if not is_loopback_host(self._to.host):
            headers = [("host", self._to.netloc.decode()), *(p for p in headers if p[0] != "host")]
        self._recording.exchanges += 1
        note = partial(self._note, self._recording.exchanges)
        forward = self._http if scope["type"] == "http" else self._websocket
        try:
            return await forward(scope, receive, send, target, headers, note)
        except (OSError, httpx.HTTPError, httpx.InvalidURL, WebSocketException) as error:
            self._say(f"no answer from the server: {type(error).__name__}")
            with suppress(RuntimeError):  # The answer has begun, and ends here.
                await PlainTextResponse("The server did not answer.", 502)(scope, receive, send)
        except (ClientDisconnect, WebSocketDisconnect):
            pass
        return None

    async def _http(
        self, scope: Scope, receive: Receive, send: Send, target: str, headers: Pairs, note: Note
    ) -> None:
        body, method = await Request(scope, receive).body(), scope["method"]
        decoded = _decoded(body, headers)
        note("client", "request", decoded, name=method, target=target, headers=headers)
        request = httpx.Request(method, self._to, headers=_raw(_passed_on(headers)), content=body)
        request.extensions = {"target": target.encode("latin-1")}  # As it came, with no escaping.
        answering = asyncio.create_task(self._answer(request, send, note))
        leaving = asyncio.ensure_future(receive())  # All that can come now is the client's hang-up.
        try:
            await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
            if answering.done():
                answering.result()
        finally:
            answering.cancel()
            leaving.cancel()

    async def _answer(self, request: httpx.Request, send: Send, note: Note) -> None:
        response = await self.transport.handle_async_request(request)
        raw = response.headers.raw
        headers = _passed_on([(n.decode("latin-1"), v.decode("latin-1")) for n, v in raw])
        head = {"status": response.status_code, "headers": headers}
        streamed = response.headers.get("content-type", "").lower().startswith(MEDIA_TYPE)
        start = {"type": "http.response.start", "status": response.status_code}
        kept = b""
        try:
            if streamed:
                note("server", "response", b"", **head)
            else:  # Noted before the client can act on it, so that the order of times is true.
                kept = b"".join([chunk async for chunk in response.aiter_raw()])
                note("server", "response", _decoded(kept, headers), **head)
            await send(start | {"headers": _raw(headers)})
            if streamed:
                await self._stream(response, send, note)
            await send({"type": "http.response.body", "body": kept})
        finally:
            await response.aclose()

    async def _stream(self, response: httpx.Response, send: Send, note: Note) -> None:
        """It is noted in whole events, so that no cut goes through a secret."""
        rest = b""
        async for chunk in response.aiter_raw():
            *events, rest = EVENT_END.split(rest + chunk)
            for event in filter(None, events):
                note("server", "chunk", event)
            await send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def _websocket(
        self, scope: Scope, receive: Receive, send: Send, target: str, headers: Pairs, note: Note
    ) -> None:
        client = WebSocket(scope, receive, send)
        note("client", "request", b"", name="GET", target=target, headers=headers)
        url = f"{self._to.scheme.replace('http', 'ws')}://{self._to.netloc.decode()}{target}"
        fields = _passed_on(headers, "host", "sec-websocket-protocol")
        options: dict[str, Any] = {"subprotocols": scope.get("subprotocols") or None}
        try:
            server = await open_websocket(url, MAX_MESSAGE_BYTES, fields, self._tls, **options)
        except InvalidStatus as refusal:
            status, body = refusal.response.status_code, bytes(refusal.response.body)
            fields = _passed_on(list(refusal.response.headers.raw_items()))
            note("server", "response", body, status=status, headers=fields)
            return await client.send_denial_response(Response(body, status, dict(fields)))
        note("server", "response", b"", status=101)
        await client.accept(server.subprotocol)
        pumps = [asyncio.create_task(pump(client, server, note)) for pump in (_upward, _downward)]
        try:
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for pump in pumps:
                pump.cancel()
            await asyncio.gather(*pumps, return_exceptions=True)
            server.transport.abort()
        return None


def _sendable(code: int) -> int:
    return 1001 if code in _UNSENDABLE_CLOSE_CODES else code


async def _upward(client: WebSocket, server: ClientConnection, note: Note) -> None:
    while (message := await client.receive())["type"] == "websocket.receive":
        data = message["bytes"] if message.get("text") is None else message["text"]
        note("client", "message", data)
        await server.send(data)
    code, reason = message.get("code", 1005), message.get("reason") or ""
    note("client", "message", f"{code} {reason}", name="close")
    await server.close(_sendable(code), reason)


async def _downward(client: WebSocket, server: ClientConnection, note: Note) -> None:
    try:
        while True:
            note("server", "message", data := await server.recv())
            await (client.send_text(data) if isinstance(data, str) else client.send_bytes(data))
    except ConnectionClosed as closed:
        code, reason = (closed.rcvd.code, closed.rcvd.reason) if closed.rcvd else (1006, "")
        if closed.rcvd_then_sent is not False:
            note("server", "message", f"{code} {reason}", name="close")
            await client.close(_sendable(code), reason)
