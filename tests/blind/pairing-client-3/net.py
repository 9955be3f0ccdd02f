"""HTTP and WebSocket connections, to loopback only."""

import asyncio
import json
import ssl
from functools import lru_cache
from urllib.parse import urlsplit

import h11
from base import loopback
from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

OUTAGE = (OSError, EOFError, h11.ProtocolError, WebSocketException)


@lru_cache(maxsize=16)
def trust(ca_pem, check_name=True):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = check_name
    if ca_pem:
        context.load_verify_locations(cadata=ca_pem)
    return context


def place(parts):
    if not loopback(parts.hostname or ""):
        raise OSError("only loopback is dialled")
    host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname
    return host, parts.port or (443 if parts.scheme in ("https", "wss") else 80)


def parse(text):
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


async def fetch(url, ca_pem, headers, form=None):
    """The status, the JSON object and the Location of one exchange."""
    parts = urlsplit(url)
    tls = {}
    if parts.scheme == "https":
        tls = {"ssl": trust(ca_pem), "server_hostname": parts.hostname}
    reader, writer = await asyncio.open_connection(*place(parts), **tls)
    try:
        http = h11.Connection(h11.CLIENT)
        fields = {"Host": parts.netloc, "Accept": "application/json", "Connection": "close"}
        if form:
            fields["Content-Type"] = "application/x-www-form-urlencoded"
            fields["Content-Length"] = str(len(form))
        request = h11.Request(
            method="POST" if form else "GET",
            target=(parts.path or "/") + (f"?{parts.query}" if parts.query else ""),
            headers=list((fields | headers).items()),
        )
        writer.write(http.send(request) + (form or "").encode())
        head, body = None, b""
        while not isinstance(event := http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                http.receive_data(await reader.read(65536))
            elif isinstance(event, h11.Response):
                head = event
            elif isinstance(event, h11.Data) and len(body) < 1 << 20:
                body += event.data
            elif not isinstance(event, h11.InformationalResponse):
                raise OSError("unusable reply")
        location = dict(head.headers).get(b"location", b"").decode("latin-1")
        return head.status_code, parse(body), location
    finally:
        writer.transport.abort()


class Direct(connect):
    def process_redirect(self, exc):
        return exc


class Socket:
    """A WebSocket whose frames are sent in the order in which they were posted."""

    def __init__(self, scope, ws):
        self.ws, self.queue = ws, asyncio.Queue()
        self.writer = scope.spawn(self._write())

    @classmethod
    async def open(cls, scope, url, tls=None, headers=None, path=None):
        parts = urlsplit(url)
        if path:
            where = {"unix": True, "path": path}
        else:
            where = dict(zip(("host", "port"), place(parts), strict=True))
        if tls:
            where |= {"ssl": tls, "server_hostname": parts.hostname}
        ws = await Direct(
            url,
            additional_headers=headers,
            proxy=None,
            compression=None,
            open_timeout=None,
            ping_interval=None,
            close_timeout=0.1,
            max_size=8 << 20,
            **where,
        )
        return cls(scope, ws)

    async def _write(self):
        try:
            while True:
                await self.ws.send(await self.queue.get())
        finally:
            self.ws.transport.abort()

    def post(self, frame):
        self.queue.put_nowait(json.dumps(frame))

    async def pump(self, handle):
        """Hand over each frame until the connection ends, and give the close code."""
        try:
            async for text in self.ws:
                handle(parse(text))
        except OUTAGE:
            pass
        finally:
            self.drop()
        return self.ws.close_code

    def drop(self):
        self.writer.cancel()
        self.ws.transport.abort()
