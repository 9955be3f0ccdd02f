# ruff: noqa: C901
"""HTTP and WebSocket framing, straight on asyncio's protocols. Model-written."""

import asyncio
import base64
import hashlib
import hmac
import json
import sys
from http import HTTPStatus
from urllib.parse import unquote

from rpc import Dispatcher, Session

GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
HEALTH = ("/healthz", "/readyz")
MAX_HEAD = 64 << 10
MAX_MESSAGE = 16 << 20
POOL = 32  # Only the switches that leak from a pool have one.
MORE, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10


class BadFrame(Exception):
    pass


def frame(opcode, payload, final=True):
    first, size = bytes([opcode | (0x80 if final else 0)]), len(payload)
    if size < 126:
        return first + bytes([size]) + payload
    if size < 1 << 16:
        return first + b"\x7e" + size.to_bytes(2) + payload
    return first + b"\x7f" + size.to_bytes(8) + payload


def unmask(mask, data):
    size = len(data)
    key = (mask * (size // 4 + 1))[:size]
    return (int.from_bytes(data) ^ int.from_bytes(key)).to_bytes(size)


class Listener:
    def __init__(self, token, clock, switch):
        self.token, self.clock, self.switch = token, clock, switch
        self.dispatcher = Dispatcher(switch)
        self.links = set()
        self.parts = []
        self.leaked = 0
        self.server = None

    async def start(self):
        loop = asyncio.get_running_loop()
        self.server = await loop.create_server(lambda: Link(self), "127.0.0.1", 0, backlog=1024)
        return f"ws://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"

    def stop(self):
        if self.server:
            self.server.close()
        for link in list(self.links):
            link.socket.abort()

    def admits(self, headers):
        scheme, _, shown = headers.get("authorization", "").partition(" ")
        shown, token = shown.strip(" "), self.token
        if self.switch == "api-key-header" and not scheme:
            scheme, shown = "Bearer", headers.get("x-api-key", "")
        if self.switch == "first-word-of-token":
            shown = shown.split(" ")[0]
        if self.switch == "padding-ignored":
            shown, token = shown.rstrip("="), token.rstrip("=")
        if self.switch == "token-percent-decoded":
            shown = unquote(shown, "latin-1")
        if self.switch == "non-ascii-dropped":
            shown = shown.encode("ascii", "ignore").decode()
        same = hmac.compare_digest(shown.encode("latin-1"), token.encode())
        return same and scheme.lower() == "bearer"


class Link(asyncio.Protocol):
    """One TCP connection: HTTP requests, and after an upgrade, frames."""

    def __init__(self, listener):
        self.listener, self.switch = listener, listener.switch
        self.buffer = bytearray()
        self.session = self.socket = self.timer = self.kind = None
        self.parts = listener.parts if self.switch == "fragments-shared" else []
        self.size = 0
        self.headers = {}
        self.trusted = False

    def connection_made(self, transport):
        self.socket = transport
        self.listener.links.add(self)

    def connection_lost(self, error):
        self.listener.links.discard(self)
        if self.timer:
            self.timer.cancel()
        if self.session:
            self.listener.dispatcher.leave(self.session)
            if error and self.switch == "reset-logs-headers":
                print(f"connection lost: {error!r} {self.headers}", file=sys.stderr, flush=True)
        elif self.buffer and self.switch == "half-handshake-leaks":
            self.listener.leaked += 1

    def data_received(self, data):
        self.buffer += data
        try:
            while not self.socket.is_closing():
                if not (self.read_frame() if self.session else self.read_request()):
                    break
        except BadFrame:
            self.close(1002)
        except UnicodeDecodeError:
            self.close(1007)
            if self.switch == "bad-utf8-ends-all":
                for link in list(self.listener.links):
                    link.socket.close()

    def write(self, data):
        if not self.socket.is_closing():
            self.socket.write(data)

    def respond(self, status, body="", close=False):
        close = close or self.switch == "forbids-and-closes"
        close = close or self.headers.get("connection", "").lower() == "close"
        head = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Length: {len(body)}\r\n"
        head += "Connection: close\r\n" if close else ""
        self.write(f"{head}\r\n{body}".encode("latin-1"))
        if close:
            self.socket.close()

    def read_request(self):
        end = self.buffer.find(b"\r\n\r\n")
        if end < 0:
            if len(self.buffer) > MAX_HEAD or (self.buffer and self.switch == "head-in-one-read"):
                self.respond(400, close=True)
            return False
        first, *lines = self.buffer[:end].decode("latin-1").split("\r\n")
        del self.buffer[: end + 4]
        self.headers = headers = {}
        for line in lines:
            name, _, value = line.partition(":")
            headers.setdefault(name.lower(), value.strip(" \t"))
        has_body = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers
        if len(words := first.split(" ")) != 3 or has_body:
            self.respond(400, close=True)
        else:
            self.route(words[0], words[1], headers)
        return True

    def route(self, method, target, headers):
        listener, switch = self.listener, self.switch
        path = target.partition("?")[0]
        admitted = listener.admits(headers)
        if switch == "trust-sticks-to-socket":
            admitted = self.trusted = self.trusted or admitted
        if switch == "health-suffix-is-public" and target.endswith(HEALTH):
            admitted = True
        if switch == "guard-misses-upgrade-case":
            admitted = admitted or headers.get("upgrade") != "websocket"
        options = [each.strip() for each in headers.get("connection", "").lower().split(",")]
        upgrade = headers.get("upgrade", "").lower() == "websocket" and "upgrade" in options
        if switch == "connection-header-exact":
            upgrade = upgrade and options == ["upgrade"]
        if method not in ("GET", "HEAD"):
            page = ""
            if switch == "debug-page-on-405":
                page = json.dumps({"no_route": method, "settings": {"token": listener.token}})
            self.respond(405, page)
        elif path in HEALTH:
            shed = switch == "unready-after-overload" and listener.dispatcher.has_shed
            self.respond(503 if shed and path == "/readyz" else 200)
        elif switch == "forbids-and-closes" and path != "/":
            self.respond(404)
        elif not upgrade or method != "GET":
            self.respond(400)
        elif headers.get("sec-websocket-version") != "13" or "sec-websocket-key" not in headers:
            if switch == "bad-upgrade-logs-headers":
                print(f"bad upgrade: {headers}", file=sys.stderr, flush=True)
            self.respond(400)
        elif not admitted:
            self.respond(403 if switch == "forbids-and-closes" else 401, "no valid bearer token")
            if switch == "refusal-falls-through":
                self.session = Session(self.send)
        elif listener.leaked >= POOL:
            self.respond(503)
        else:
            self.upgrade(headers["sec-websocket-key"])

    def upgrade(self, key):
        accept = base64.b64encode(hashlib.sha1(key.encode("latin-1") + GUID).digest())
        self.write(
            b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: " + accept + b"\r\n\r\n"
        )
        self.session = Session(self.send)
        if self.switch == "fragments-and-pings":
            self.heartbeat()

    def heartbeat(self):
        self.write(frame(PING, b"beat"))
        self.timer = self.listener.clock.call_later(10_000, self.heartbeat)

    def read_frame(self):
        buffer = self.buffer
        if len(buffer) < 2:
            return False
        final, opcode, size = bool(buffer[0] & 0x80), buffer[0] & 0x0F, buffer[1] & 0x7F
        if buffer[0] & 0x70 or not buffer[1] & 0x80:
            raise BadFrame
        start = 2 + {126: 2, 127: 8}.get(size, 0)
        if len(buffer) < start + 4:
            return False
        if start > 2:
            size = int.from_bytes(buffer[2:start])
        if self.size + size > MAX_MESSAGE or (opcode >= CLOSE and (size > 125 or not final)):
            raise BadFrame
        if len(buffer) < (end := start + 4 + size):
            return False
        payload = unmask(bytes(buffer[start : start + 4]), buffer[start + 4 : end])
        del buffer[:end]
        if opcode >= CLOSE:
            self.control(opcode, payload)
        else:
            self.collect(opcode, payload, final)
        return True

    def control(self, opcode, payload):
        if self.kind and self.switch == "ping-inside-message":
            raise BadFrame
        if opcode == CLOSE:
            self.close(1000)
        elif opcode == PING:
            if self.switch == "ping-read-as-text":
                payload = payload.decode().encode()
            self.write(frame(PONG, payload))
        elif opcode != PONG:
            raise BadFrame

    def collect(self, opcode, payload, final):
        if opcode > BINARY or (opcode == MORE) != bool(self.kind):
            raise BadFrame
        if opcode != MORE:
            self.kind = opcode
            self.parts.clear()
        if self.switch == "fragments-decoded-alone" and self.kind == TEXT:
            payload.decode()
        self.parts.append(payload)
        self.size += len(payload)
        if final:
            kind, whole = self.kind, b"".join(self.parts)
            self.kind, self.size = None, 0
            self.parts.clear()
            if kind == TEXT:
                understood = self.listener.dispatcher.receive(self.session, whole.decode())
                if not understood and self.switch == "closes-on-malformed":
                    self.close(1008)

    def send(self, message):
        if self.switch == "strict-json-rpc":
            message = {"jsonrpc": "2.0", **message}
        data = json.dumps(message).encode()
        if self.switch == "fragments-and-pings":
            self.write(frame(TEXT, data[:5], False) + frame(PING, b"") + frame(MORE, data[5:]))
        else:
            self.write(frame(TEXT, data))

    def close(self, code):
        self.write(frame(CLOSE, code.to_bytes(2)))
        self.socket.close()
