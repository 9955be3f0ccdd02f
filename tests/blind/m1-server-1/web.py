"""A small HTTP/1.1 server and client over h11, for loopback only."""

import asyncio
import json
import sys
from dataclasses import dataclass
from urllib.parse import urlsplit

import h11

BODY_LIMIT = 16 << 20


class DeniedError(Exception):
    def __init__(self, status, code):
        super().__init__(code)
        self.status, self.code = status, code


def log(*parts):
    print(*map(ascii, parts), file=sys.stderr)


@dataclass
class Call:
    """One request, with the means to answer it."""

    method: str
    path: str
    headers: dict
    body: bytes
    http: h11.Connection
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def _send(self, *events):
        if not self.writer.is_closing():
            self.writer.write(b"".join(self.http.send(event) for event in events))

    def reply(self, status, value):
        data = json.dumps(value).encode()
        headers = [
            ("content-type", "application/json"),
            ("content-length", str(len(data))),
            ("cache-control", "no-store"),
        ]
        if status == 401:
            headers.append(("www-authenticate", "Bearer"))
        self._send(
            h11.Response(status_code=status, headers=headers),
            h11.Data(data=b"" if self.method == "HEAD" else data),
            h11.EndOfMessage(),
        )

    def begin_stream(self):
        headers = [
            ("content-type", "text/event-stream"),
            ("cache-control", "no-store"),
            ("connection", "close"),
        ]
        self._send(h11.Response(status_code=200, headers=headers))

    def push(self, text):
        self._send(h11.Data(data=text.encode()))

    def end_stream(self):
        self._send(h11.EndOfMessage())
        self.writer.close()

    async def until_closed(self):
        while await self.reader.read(4096):
            pass


async def _message(http, reader, writer):
    head, body = None, bytearray()
    while True:
        event = http.next_event()
        if event is h11.NEED_DATA:
            if http.our_role is h11.SERVER and http.they_are_waiting_for_100_continue:
                writer.write(http.send(h11.InformationalResponse(status_code=100, headers=[])))
            http.receive_data(await reader.read(1 << 16))
        elif isinstance(event, h11.Request | h11.Response):
            head = event
        elif isinstance(event, h11.Data):
            body += event.data
            if len(body) > BODY_LIMIT:
                raise h11.RemoteProtocolError("too large", 413)
        elif isinstance(event, h11.EndOfMessage):
            return head, bytes(body)
        elif isinstance(event, h11.ConnectionClosed):
            raise ConnectionResetError


async def get(url):
    parts = urlsplit(url)
    if parts.hostname not in ("127.0.0.1", "localhost", "::1"):
        raise ConnectionRefusedError("not loopback")
    reader, writer = await asyncio.open_connection(parts.hostname, parts.port)
    try:
        http = h11.Connection(h11.CLIENT)
        headers = [("host", parts.netloc), ("connection", "close")]
        writer.write(http.send(h11.Request(method="GET", target=parts.path, headers=headers)))
        writer.write(http.send(h11.EndOfMessage()))
        head, body = await _message(http, reader, writer)
    except h11.ProtocolError as error:
        raise ConnectionResetError from error
    finally:
        writer.close()
    return head.status_code, body


class Listener:
    def __init__(self, handle):
        self.handle, self.writers, self.server = handle, set(), None

    async def start(self):
        self.server = await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=512)
        return f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"

    def close(self):
        self.server.close()
        for writer in list(self.writers):
            writer.close()

    async def _serve(self, reader, writer):
        self.writers.add(writer)
        http = h11.Connection(h11.SERVER, max_incomplete_event_size=1 << 18)
        try:
            while True:
                head, body = await _message(http, reader, writer)
                headers = {name.decode(): text.decode("latin-1") for name, text in head.headers}
                path = head.target.decode("latin-1").partition("?")[0]
                call = Call(head.method.decode(), path, headers, body, http, reader, writer)
                try:
                    await self.handle(call)
                except DeniedError as denial:
                    log("refused", call.method, denial.status, denial.code)
                    call.reply(denial.status, {"error": denial.code})
                if http.our_state is not h11.DONE or http.their_state is not h11.DONE:
                    break
                http.start_next_cycle()
        except h11.RemoteProtocolError:
            writer.write(b"HTTP/1.1 400 \r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
        except OSError:
            pass
        finally:
            self.writers.discard(writer)
            writer.close()
