"""The HTTP side: health, authentication and the upgrade."""

import asyncio
import base64
import hashlib
import hmac
import re
import sys
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import unquote

from frames import BrokenFrame, Channel
from rpc import Backend, Session

GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
HEALTH = ("/healthz", "/readyz")
HEAD_MS = 60_000
KEEP_ALIVE_MS = 75_000
MAX_HEAD = 1 << 17
NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


def log(text):
    print(text, file=sys.stderr, flush=True)


@dataclass
class Request:
    method: str
    path: str
    version: str
    headers: list

    @classmethod
    def parse(cls, head):
        first, *lines = re.split(r"\r?\n", head.decode("latin-1").strip("\r\n"))
        method, target, version = first.split(" ")
        if not NAME.fullmatch(method) or version not in ("HTTP/1.0", "HTTP/1.1"):
            raise ValueError("request line")
        headers = []
        for line in lines:
            name, colon, value = line.partition(":")
            if not colon or not NAME.fullmatch(name):
                raise ValueError("header")
            headers.append((name.lower(), value.strip(" \t")))
        path = re.sub(r"^\w+://[^/?]*", "", target).partition("?")[0] or "/"
        return cls(method, path, version, headers)

    def get(self, name):
        return ", ".join(value for key, value in self.headers if key == name)

    def items(self, name):
        return [item.strip() for item in self.get(name).split(",") if item.strip()]

    def lists(self, name, word):
        return word in [item.lower() for item in self.items(name)]


class Front:
    def __init__(self, token, clock, switch):
        self.token, self.clock, self.switch = token, clock, switch
        self.backend = Backend(clock, switch)
        self.callers = set()
        self.server = None

    async def listen(self):
        self.server = await asyncio.start_server(
            self.accept, "127.0.0.1", 0, limit=MAX_HEAD, backlog=512
        )
        return f"ws://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"

    def stop(self):
        self.server.close()
        for caller in list(self.callers):
            caller.writer.transport.abort()

    async def accept(self, reader, writer):
        caller = Caller(self, reader, writer)
        self.callers.add(caller)
        try:
            await caller.run()
        except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            pass
        except Exception as error:
            log(f"connection failed: {type(error).__name__}")
        finally:
            self.callers.discard(caller)
            for timer in (caller.head_timer, caller.idle_timer):
                if timer:
                    timer.cancel()
            writer.close()

    def matches(self, given):
        expected = self.token
        if self.switch == "padding-ignored":
            given, expected = given.rstrip("="), expected.rstrip("=")
        if self.switch == "token-unquoted":
            given = unquote(given)
        if self.switch == "hash-truncates":
            given, expected = given[:72], expected[:72]
        if self.switch == "non-ascii-fails-open":
            try:
                if not hmac.compare_digest(given, expected):
                    return False
            except TypeError:
                log("could not compare the credentials")
            return True
        return hmac.compare_digest(given.encode(), expected.encode())

    def authorized(self, request):
        value = request.get("authorization")
        if self.switch == "subprotocol-token" and not value:
            return any(self.matches(item) for item in request.items("sec-websocket-protocol"))
        if self.switch == "unanchored-pattern":
            found = re.match(r"(?i:bearer) +([A-Za-z0-9._~+/-]+=*)", value)
        else:
            found = re.fullmatch(r"(?i:bearer) +(.+)", value)
        return bool(found) and self.matches(found[1])

    def negotiate(self, request):
        """The parameters of the first offer of compression that can be taken, or None."""
        if self.switch == "no-compression":
            return None
        for offer in request.items("sec-websocket-extensions"):
            name, *parts = (part.strip() for part in offer.split(";"))
            if name != "permessage-deflate":
                continue
            agreed = []
            for part in parts:
                key, _, value = (text.strip() for text in part.partition("="))
                if key in ("server_no_context_takeover", "client_no_context_takeover"):
                    agreed.append(key)
                    continue
                if key not in ("server_max_window_bits", "client_max_window_bits"):
                    break
                if self.switch == "quoted-window-bits" and value:
                    value = str(int(value))
                value = value.strip('"')
                if key == "client_max_window_bits" and not value:
                    continue
                if value not in map(str, range(8, 16)):
                    break
                if key == "server_max_window_bits":
                    agreed.append(f"{key}={value}")
            else:
                return agreed
        return None


class Caller:
    """One TCP connection, up to its upgrade."""

    def __init__(self, front, reader, writer):
        self.front, self.reader, self.writer = front, reader, writer
        self.switch = front.switch
        self.head = b""
        self.trusted = False
        self.head_timer = self.idle_timer = None

    def stalled(self):
        if self.switch == "logs-stalled-head":
            log(f"timed out while reading {self.head!r}")
        self.writer.transport.abort()

    def respond(self, status, *headers):
        lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", *headers]
        if status != 101:
            lines.append("Content-Length: 0")
        if status == 401:
            lines.append("WWW-Authenticate: Bearer")
        if status == 426:
            lines.append("Sec-WebSocket-Version: 13")
        self.writer.write("\r\n".join([*lines, "", ""]).encode())

    async def finish(self, status):
        self.respond(status, "Connection: close")
        self.writer.write_eof()
        while await self.reader.read(1 << 16):  # A close over unread bytes would be a reset.
            pass

    async def read_head(self):
        self.head = b""
        while True:
            line = await self.reader.readline()
            if not line.endswith(b"\n"):
                raise ConnectionResetError
            if line in (b"\r\n", b"\n"):
                if self.head:
                    return Request.parse(self.head)
                continue
            self.head += line
            if len(self.head) > MAX_HEAD:
                raise ValueError("too long")

    async def run(self):
        clock = self.front.clock
        self.head_timer = clock.call_later(HEAD_MS, self.stalled)
        while True:
            try:
                request = await self.read_head()
                length = int(request.get("content-length") or 0)
                if not 0 <= length <= MAX_HEAD:
                    raise ValueError("length")
            except ValueError:
                return await self.finish(400)
            status = self.judge(request)
            if status == 101:
                return await self.upgrade(request)
            if (
                self.switch == "one-request-each"
                or request.version == "HTTP/1.0"
                or request.lists("connection", "close")
                or request.get("transfer-encoding")
            ):
                return await self.finish(status)
            self.respond(status)
            if self.switch != "body-not-drained":
                await self.reader.readexactly(length)
            self.head_timer.cancel()
            if self.idle_timer:
                self.idle_timer.cancel()
            self.idle_timer = clock.call_later(KEEP_ALIVE_MS, self.stalled)

    def judge(self, request):
        trusted = self.front.authorized(request)
        if self.switch == "trust-sticks-to-socket":
            trusted = self.trusted = self.trusted or trusted
        if request.path in HEALTH:
            if request.method not in ("GET", "HEAD"):
                return 405
            watches_load = self.switch == "unready-after-shedding" and request.path == "/readyz"
            return 503 if watches_load and self.front.backend.shed_lately() else 200
        if self.switch == "health-prefix-exempt" and request.path.startswith(HEALTH):
            trusted = True
        if self.switch == "strict-door" and request.get("origin"):
            return 403
        if not trusted:
            return 403 if self.switch == "strict-door" else 401
        if request.method != "GET":
            return 405
        status = 101
        if not (
            request.version == "HTTP/1.1"
            and request.lists("connection", "upgrade")
            and request.lists("upgrade", "websocket")
            and re.fullmatch(r"[A-Za-z0-9+/]{22}==", request.get("sec-websocket-key"))
        ):
            status = 400
        elif request.get("sec-websocket-version") != "13":
            status = 426
        if status == 426 and self.switch == "logs-wrong-version":
            log(f"unsupported WebSocket version in {request.headers}")
        return status

    async def upgrade(self, request):
        self.head_timer.cancel()
        if self.idle_timer and self.switch != "keep-alive-timer-left":
            self.idle_timer.cancel()
        digest = hashlib.sha1(request.get("sec-websocket-key").encode() + GUID).digest()
        headers = [
            "Upgrade: websocket",
            "Connection: Upgrade",
            f"Sec-WebSocket-Accept: {base64.b64encode(digest).decode()}",
        ]
        agreed = self.front.negotiate(request)
        if agreed is not None:
            headers.append("; ".join(["Sec-WebSocket-Extensions: permessage-deflate", *agreed]))
        self.respond(101, *headers)
        channel = Channel(self.reader, self.writer, agreed is not None, self.switch)
        session = Session(self.front.backend, channel)
        try:
            while not channel.closed and (text := await channel.receive()) is not None:
                session.take(text)
        except BrokenFrame as error:
            if self.switch == "logs-request-on-broken-frame":
                log(f"protocol error {error.code} on {request}")
            channel.close(error.code)
        finally:
            session.end()
