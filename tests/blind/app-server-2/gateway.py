# ruff: noqa: C901
"""The listener: HTTP, health routes, the bearer check and the upgrade."""

import asyncio
import base64
import hashlib
import hmac
import json
import sys
from http import HTTPStatus
from urllib.parse import unquote

from link import Link, ProtocolError
from session import Session

GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
HEALTH = ("/healthz", "/readyz")
POOL = 16


def log(text):
    print(text, file=sys.stderr, flush=True)


def words(values):
    return {word.strip().lower() for value in values for word in value.split(",")}


class Gateway:
    def __init__(self, token, clock, switch):
        self.token, self.clock, self.switch = token, clock, switch
        self.callers = {}
        self.client_names = {}
        self.leaked_slots = 0
        self.shedding = False
        self.fragments = bytearray()
        self.last_headers = {}

    def on(self, name):
        return self.switch == name

    async def start(self):
        self.listener = await asyncio.start_server(self.accept, "127.0.0.1", 0, backlog=1024)
        port = self.listener.sockets[0].getsockname()[1]
        return f"ws://127.0.0.1:{port}" + ("/rpc/v1" if self.on("routed-path") else "")

    def stop(self):
        self.listener.close()
        for writer in list(self.callers):
            writer.transport.abort()

    async def accept(self, reader, writer):
        self.callers[writer] = asyncio.current_task()
        try:
            while await self.exchange(reader, writer):
                await writer.drain()
        except (OSError, EOFError, asyncio.LimitOverrunError, asyncio.CancelledError):
            pass
        finally:
            del self.callers[writer]
            writer.close()

    def respond(self, writer, status, body="", keep=False):
        payload = body.encode()
        lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}"]
        if status == 401:
            lines.append("WWW-Authenticate: Bearer")
        if self.on("chunked-http") and payload:
            lines.append("Transfer-Encoding: chunked")
            payload = b"%x\r\n%s\r\n0\r\n\r\n" % (len(payload), payload)
        else:
            lines.append(f"Content-Length: {len(payload)}")
        if not keep:
            lines.append("Connection: close")
        writer.write("\r\n".join([*lines, "", ""]).encode() + payload)
        return keep

    def admits(self, headers):
        values = headers.get("authorization", [])
        if self.on("header-name-suffix") and not values:
            values = [v[0] for name, v in headers.items() if name.endswith("authorization")]
        if len(values) != 1:
            return False
        scheme, _, shown = values[0].partition(" ")
        shown, wanted = shown.strip(" "), self.token
        if self.on("token-first-word"):
            shown = shown.split(" ")[0]
        if self.on("token-percent-decoded"):
            shown = unquote(shown)
        if self.on("token-quotes-stripped"):
            shown = shown.strip('"')
        if self.on("token-non-ascii-dropped"):
            shown = shown.encode("ascii", "ignore").decode()
        return scheme.lower() == "bearer" and hmac.compare_digest(shown.encode(), wanted.encode())

    async def exchange(self, reader, writer):
        """Serve one HTTP request. True if the connection may carry another."""
        head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
        first, *lines = head[:-4].split("\r\n")
        if len(first.split(" ")) != 3 or not all(":" in line for line in lines):
            if self.on("logs-unparsable-head"):
                log(f"cannot parse request: {head!r}")
            return self.respond(writer, 400, "bad request")
        method, target, version = first.split(" ")
        headers = {}
        for line in lines:
            name, _, value = line.partition(":")
            if self.on("repeated-header-first-wins") and name.lower() in headers:
                continue
            headers.setdefault(name.lower(), []).append(value.strip(" \t"))

        def header(name):
            return headers.get(name, [""])[0]

        path = target.partition("?")[0]
        has_body = "transfer-encoding" in headers or header("content-length") not in ("", "0")
        options = words(headers.get("connection", []))
        keep = version == "HTTP/1.1" and "close" not in options and not has_body
        if method != "GET":
            if method == "HEAD" and path in HEALTH:
                return self.respond(writer, 200, keep=keep)
            return self.respond(writer, 405)
        if path in HEALTH:
            if self.on("unready-after-overload") and path == "/readyz" and self.shedding:
                return self.respond(writer, 503, "overloaded", keep)
            return self.respond(writer, 200, "ok", keep)
        if self.on("routed-path") and path != "/rpc/v1":
            return self.respond(writer, 404, "not found")
        if self.on("status-page-shows-caller") and "upgrade" not in headers:
            page = {"error": "upgrade required", "lastClient": self.last_headers}
            return self.respond(writer, 426, json.dumps(page), keep)
        public = self.on("health-suffix-is-public") and target.endswith(HEALTH)
        if not public and not self.admits(headers):
            if self.on("chunked-http"):
                return self.respond(writer, 403, '{"error":"forbidden"}')
            return self.respond(writer, 401, "a bearer token is required", keep)
        if "upgrade" not in options or "websocket" not in words(headers.get("upgrade", [])):
            return self.respond(writer, 426, "upgrade required", keep)
        try:
            nonce = base64.b64decode(header("sec-websocket-key"), validate=True)
        except ValueError:
            nonce = b""
        if len(nonce) != 16 or header("sec-websocket-version") != "13":
            return self.respond(writer, 400, "bad handshake")
        if self.leaked_slots >= POOL:
            return self.respond(writer, 503, "too many connections")
        self.last_headers = headers
        proof = hashlib.sha1((header("sec-websocket-key") + GUID).encode()).digest()
        answer = [
            "HTTP/1.1 101 Switching Protocols",
            "Upgrade: websocket",
            "Connection: Upgrade",
            f"Sec-WebSocket-Accept: {base64.b64encode(proof).decode()}",
        ]
        if self.on("extensions-mirrored") and header("sec-websocket-extensions"):
            offer = header("sec-websocket-extensions")
            answer.append("Sec-WebSocket-Extensions: " + offer.split(",")[0].split(";")[0])
        writer.write("\r\n".join([*answer, "", ""]).encode())
        link = Link(reader, writer, self)
        try:
            await Session(link, self).run()
        except ProtocolError as error:
            if self.on("slot-leaks-on-bad-frame"):
                self.leaked_slots += 1
            link.close(error.code)
        except (OSError, EOFError):
            if self.on("logs-headers-on-lost-peer"):
                log(f"connection lost without a close frame: {headers}")
        return False
