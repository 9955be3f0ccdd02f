"""A small HTTP/1.1 server and client on h11."""

import asyncio
import json
import sys
from urllib.parse import urlsplit

import h11
from switches import on

MAX_BODY = 1 << 24


def log(text):
    print(text.encode("ascii", "backslashreplace").decode(), file=sys.stderr, flush=True)


class HttpError(Exception):
    def __init__(self, status, code):
        super().__init__(code)
        self.status, self.code = status, code


async def _next(connection, reader):
    while (event := connection.next_event()) is h11.NEED_DATA:
        connection.receive_data(await reader.read(1 << 16))
    return event


async def _body(connection, reader):
    body = bytearray()
    while isinstance(event := await _next(connection, reader), h11.Data):
        body += event.data
        if len(body) > MAX_BODY:
            raise ConnectionError("body too large")
    return bytes(body)


async def get(url):
    """The body of a 200 from a loopback URL, or else an OSError."""
    parts = urlsplit(url)
    if parts.hostname not in ("127.0.0.1", "::1", "localhost"):
        raise ConnectionError("not loopback")
    reader, writer = await asyncio.open_connection(parts.hostname, parts.port)
    try:
        connection = h11.Connection(h11.CLIENT)
        head = h11.Request(method="GET", target=parts.path, headers=[("host", parts.netloc)])
        writer.write(connection.send(head) + connection.send(h11.EndOfMessage()))
        if getattr(await _next(connection, reader), "status_code", None) != 200:
            raise ConnectionError("not a 200")
        return await _body(connection, reader)
    except h11.ProtocolError as error:
        raise ConnectionError("broken reply") from error
    finally:
        writer.close()


class Request:
    def __init__(self, head, connection, reader, writer):
        self.method = head.method.decode()
        self.path = head.target.decode("latin-1").partition("?")[0]
        self.headers = {k.decode(): v.decode("latin-1") for k, v in head.headers}
        self.body = b""
        self.connection, self.reader, self.writer = connection, reader, writer

    def json(self):
        try:
            value = json.loads(self.body)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            raise HttpError(400, "invalid_request")
        return value

    def send(self, event):
        if not self.writer.is_closing():
            self.writer.write(self.connection.send(event))

    def start(self, status, *headers):
        headers = [("cache-control", "no-store"), *headers]
        self.send(h11.Response(status_code=status, headers=headers))

    def write(self, data):
        self.send(h11.Data(data=data))

    def finish(self):
        self.send(h11.EndOfMessage())
        self.writer.close()

    def reply(self, status, value):
        body = json.dumps(value).encode()
        headers = [("content-type", "application/json"), ("content-length", str(len(body)))]
        self.start(status, *headers, *([("www-authenticate", "Bearer")] if status == 401 else []))
        if self.method != "HEAD":
            self.write(body)
        self.send(h11.EndOfMessage())


class Listener:
    def __init__(self, handle):
        self.handle, self.writers, self.server = handle, set(), None

    async def start(self):
        self.server = await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=512)
        return f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"

    def close(self):
        self.server.close()
        for writer in self.writers:
            writer.transport.abort()

    async def _serve(self, reader, writer):
        self.writers.add(writer)
        connection = h11.Connection(h11.SERVER, max_incomplete_event_size=1 << 20)
        try:
            while isinstance(head := await _next(connection, reader), h11.Request):
                request = Request(head, connection, reader, writer)
                if connection.they_are_waiting_for_100_continue:
                    request.send(h11.InformationalResponse(status_code=100, headers=[]))
                request.body = await _body(connection, reader)
                if on("body-needs-content-length") and "content-length" not in request.headers:
                    request.body = b""
                try:
                    if (value := await self.handle(request)) is not None:
                        request.reply(200, value)
                except HttpError as error:
                    request.reply(error.status, {"error": error.code})
                if connection.our_state is not h11.DONE or writer.is_closing():
                    break
                connection.start_next_cycle()
        except h11.RemoteProtocolError:
            writer.write(b"HTTP/1.1 400 \r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
        except (OSError, asyncio.CancelledError):
            pass
        finally:
            self.writers.discard(writer)
            writer.close()
