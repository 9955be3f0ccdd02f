"""A small HTTP/1.1 server on asyncio's streams."""

import asyncio
import json
import re
from http import HTTPStatus
from urllib.parse import unquote

from switch import log, on

START = re.compile(r"([A-Z]+) (\S+) HTTP/1\.([01])", re.ASCII)
MAX_BODY = 1 << 25


class Refusal(Exception):
    def __init__(self, status, error):
        self.status, self.error = status, error


class Request:
    def __init__(self, head, reader, writer):
        first, *lines = head.decode("latin-1").strip("\r\n").split("\r\n")
        if not (start := START.fullmatch(first)):
            raise ValueError("bad request line")
        self.reader, self.writer, self.method = reader, writer, start[1]
        path = re.sub(r"^https?://[^/]*", "", start[2]).partition("?")[0]
        self.path = [unquote(part) for part in path.split("/")[1:]]
        self.headers = {}
        for line in lines:
            name, _, value = line.partition(":")
            self.headers[name.lower()] = value.strip(" \t")
        self.chunked = "chunked" in self.headers.get("transfer-encoding", "").lower()
        self.last = start[3] == "0" or "close" in self.headers.get("connection", "").lower()
        self.pieces = None

    async def _take(self, size):
        if size < 0 or size + sum(map(len, self.pieces)) > MAX_BODY:
            raise ValueError("bad length")
        while size:
            if not (piece := await self.reader.read(size)):
                raise EOFError
            self.pieces.append(piece)
            size -= len(piece)

    async def load(self):
        if self.pieces is not None:
            return
        self.pieces = []
        if self.headers.get("expect", "").lower() == "100-continue":
            self.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if not self.chunked:
            await self._take(int(self.headers.get("content-length", 0)))
            return
        while size := int((await self.reader.readuntil(b"\r\n")).partition(b";")[0], 16):
            await self._take(size)
            await self.reader.readexactly(2)
        while await self.reader.readuntil(b"\r\n") != b"\r\n":
            pass

    async def text(self):
        await self.load()
        if self.chunked and on("length-required"):
            raise Refusal(411, "length_required")
        if on("body-decoded-by-piece"):
            return "".join(piece.decode(errors="replace") for piece in self.pieces)
        return b"".join(self.pieces).decode(errors="replace")

    async def json(self):
        text = await self.text()
        try:
            body = json.loads(text, parse_int=lambda digits: int(digits[:4000]))
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            raise Refusal(400, "invalid_body")
        return body


def respond(writer, status, value, last):
    body = json.dumps(value).encode()
    lines = [
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}",
        "Content-Type: application/json",
        "Cache-Control: no-store",
        f"Content-Length: {len(body)}",
        *(["WWW-Authenticate: Bearer"] if status == 401 else []),
        *(["Connection: close"] if last else []),
    ]
    writer.write("\r\n".join(lines).encode() + b"\r\n\r\n" + body)


class Listener:
    """`handle` returns a JSON reply, or None once it has used the connection up."""

    def __init__(self, handle):
        self.handle, self.writers = handle, set()

    async def start(self):
        self.server = await asyncio.start_server(
            self._serve, "127.0.0.1", 0, limit=1 << 20, backlog=1024
        )
        return f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"

    def stop(self):
        self.server.close()
        for writer in self.writers:
            writer.transport.abort()

    async def _answer(self, request):
        try:
            status, value = 200, await self.handle(request)
        except Refusal as refusal:
            status, value = refusal.status, {"error": refusal.error}
        if value is None:
            return False
        if not (on("refusal-leaves-body-unread") and status == 401):
            await request.load()
        last = request.last or on("one-request-a-connection")
        respond(request.writer, status, value, last)
        await request.writer.drain()
        return not last

    async def _serve(self, reader, writer):
        self.writers.add(writer)
        try:
            while True:
                request = None
                request = Request(await reader.readuntil(b"\r\n\r\n"), reader, writer)
                if not await self._answer(request):
                    break
        except (EOFError, OSError):
            if request and on("abort-logs-headers"):
                log(f"client went away: {request.method} {request.headers}")
        except (ValueError, asyncio.LimitOverrunError):
            respond(writer, 400, {"error": "bad_request"}, True)
        except Exception as error:
            log(f"request failed: {type(error).__name__}")
            respond(writer, 500, {"error": "internal"}, True)
        finally:
            self.writers.discard(writer)
            writer.close()
