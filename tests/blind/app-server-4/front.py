"""The HTTP side: heads, health, the token and the upgrade."""

import asyncio
import base64
import hashlib
import hmac
import re
import sys
from http import HTTPStatus

from frames import Socket
from rpc import Scheduler
from switches import on

HEALTH = ("/healthz", "/readyz")
GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
MAX_HEAD = 16384
HEAD_MS = 10_000
IDLE_MS = 20_000
NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")


def log(text):
    print(text, file=sys.stderr)


class Site:
    def __init__(self, token, clock):
        self.token = token.encode()
        self.clock = clock
        self.callers = set()
        self.places = 20 if on("least-limits") else 64
        self.scheduler = Scheduler()


class Head:
    """A parsed request head. A malformed one raises ValueError."""

    def __init__(self, raw):
        self.text = raw.decode("latin-1").lstrip("\r\n")
        first, *lines = self.text.split("\r\n")
        self.method, self.target, self.version = first.split(" ")
        if self.version not in ("HTTP/1.0", "HTTP/1.1"):
            raise ValueError("version")
        self.path = re.sub(r"^https?://[^/]*", "", self.target).partition("?")[0]
        self.fields = []
        for line in lines:
            name, value = line.split(": " if on("colon-needs-space") else ":", 1)
            if not NAME.fullmatch(name):
                raise ValueError("name")
            self.fields.append((name, value.strip(" \t")))
        lengths = self.all("content-length") or ["0"]
        if len(lengths) > 1 or not lengths[0].isdigit():
            raise ValueError("length")
        self.length = int(lengths[0])

    def all(self, name):
        return [value for key, value in self.fields if key.lower() == name]

    def items(self, name):
        parts = ",".join(self.all(name)).split(",")
        return [part.strip() for part in parts if part.strip()]

    def has(self, name, word):
        return word in [item.lower() for item in self.items(name)]


def shows_token(head, token):
    values = head.all("authorization")
    if on("header-search-unanchored"):
        values = re.findall(r"(?i)authorization:[ \t]*([^\r]*)", head.text)
    if len(values) != 1:
        return False
    scheme, _, given = values[0].partition(" ")
    given = given.strip(" \t")
    if on("token-first-word"):
        given = given.split(" ")[0]
    raw = given.encode("ascii", "ignore") if on("token-drops-non-ascii") else given.encode()
    return scheme.lower() == "bearer" and hmac.compare_digest(raw, token)


def agree_deflate(head):
    """The answer to the first offer of compression that can be met. Replies stay plain."""
    if on("no-deflate"):
        return None
    for offer in head.items("sec-websocket-extensions"):
        name, *options = [part.strip() for part in offer.split(";")]
        if name != "permessage-deflate":
            continue
        answer = [name]
        for option in options:
            if re.fullmatch(r"(server|client)_no_context_takeover", option) or re.fullmatch(
                r"server_max_window_bits=(9|1[0-5])", option
            ):
                answer.append(option)
            elif not re.fullmatch(r"client_max_window_bits(=([89]|1[0-5]))?", option):
                break
        else:
            return offer if on("deflate-offer-echoed") else "; ".join(answer)
    return None


class Caller(asyncio.Protocol):
    def __init__(self, site):
        self.site = site
        self.buffer = bytearray()
        self.socket = None
        self.timer = None
        self.idle_timer = None
        self.body_left = 0
        self.public = False
        self.ended = False

    def connection_made(self, transport):
        self.transport = transport
        self.site.callers.add(self)
        self.timer = self.site.clock.call_later(HEAD_MS, self.end)

    def connection_lost(self, _error):
        self.site.callers.discard(self)
        for timer in (self.timer, self.idle_timer):
            if timer:
                timer.cancel()
        if self.socket:
            self.socket.ended()
            if not (on("place-lost-on-bad-frame") and self.socket.failed):
                self.site.places += 1
        elif self.buffer and not self.ended and on("abandoned-head-logged"):
            log(f"incomplete request: {bytes(self.buffer)!r}")

    def end(self):
        """Close. A caller that is still sending may first read its answer."""
        if self.ended or self.socket:
            self.transport.close()
            return
        self.ended = True
        try:
            self.transport.write_eof()
        except OSError:
            self.transport.abort()
        self.timer.cancel()
        self.timer = self.site.clock.call_later(2000, self.transport.abort)

    def data_received(self, data):
        if self.socket:
            self.socket.feed(data)
            return
        if self.ended:
            return
        start = len(self.buffer) if on("head-end-sought-in-chunk") else 0
        self.buffer += data
        while not self.ended and not self.socket:
            skipped = min(self.body_left, len(self.buffer))
            del self.buffer[:skipped]
            self.body_left -= skipped
            end = self.buffer.find(b"\r\n\r\n", start)
            start = 0
            if (end if end >= 0 else len(self.buffer)) > MAX_HEAD:
                if on("oversize-head-logged"):
                    log(f"head too large: {bytes(self.buffer[:MAX_HEAD])!r}")
                self.respond(431, keep=False)
            elif end < 0:
                return
            else:
                raw = bytes(self.buffer[:end])
                del self.buffer[: end + 4]
                try:
                    head = Head(raw)
                except ValueError:
                    self.respond(400, keep=False)
                else:
                    self.route(head)

    def respond(self, status, keep):
        self.timer.cancel()
        extra = "" if keep else "Connection: close\r\n"
        if status == 401:
            extra += "WWW-Authenticate: Bearer\r\n"
        line = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}"
        self.transport.write(f"{line}\r\nContent-Length: 0\r\n{extra}\r\n".encode())
        if self.idle_timer:
            self.idle_timer.cancel()
        if keep:
            self.idle_timer = self.site.clock.call_later(IDLE_MS, self.end)
        else:
            self.end()

    def route(self, head):
        status = self.judge(head)
        if status == 101:
            self.upgrade(head)
            return
        if status != 200 and on("log-mask-case-sensitive"):
            shown = {k: "***" if k == "Authorization" else v for k, v in head.fields}
            log(f"refused with {status}: {shown}")
        if not on("refused-body-unread"):
            self.body_left = head.length
        last = head.version == "HTTP/1.0" or head.has("connection", "close")
        self.respond(status, not (last or head.all("transfer-encoding") or on("one-shot-http")))

    def judge(self, head):
        if head.path in HEALTH:
            self.public = True
            if on("unready-when-full") and head.path == "/readyz" and not self.site.places:
                return 503
            return 200 if head.method in ("GET", "HEAD") else 405
        exempt = (
            (on("public-flag-sticks") and self.public)
            or (on("health-suffix-exempt") and head.path.endswith(HEALTH))
            or (on("preflight-exempt") and head.method == "OPTIONS")
        )
        if not exempt and not shows_token(head, self.site.token):
            return 403 if on("one-shot-http") else 401
        if head.method != "GET" and not exempt:
            return 405
        if head.all("origin"):
            return 403
        if on("strict") and len(head.all("connection")) > 1:
            return 400
        if not (head.has("connection", "upgrade") and head.has("upgrade", "websocket")):
            return 400
        if head.all("sec-websocket-version") != ["13"] or len(head.all("sec-websocket-key")) != 1:
            return 400
        return 101 if self.site.places else 503

    def upgrade(self, head):
        self.timer.cancel()
        if self.idle_timer and not on("idle-timer-survives-upgrade"):
            self.idle_timer.cancel()
        key = head.all("sec-websocket-key")[0].encode("latin-1")
        lines = [
            "HTTP/1.1 101 Switching Protocols",
            "Upgrade: websocket",
            "Connection: Upgrade",
            f"Sec-WebSocket-Accept: {base64.b64encode(hashlib.sha1(key + GUID).digest()).decode()}",
        ]
        if deflate := agree_deflate(head):
            lines.append(f"Sec-WebSocket-Extensions: {deflate}")
        if on("subprotocol-list-echoed") and (offered := head.items("sec-websocket-protocol")):
            lines.append(f"Sec-WebSocket-Protocol: {', '.join(offered)}")
        self.transport.write("\r\n".join([*lines, "", ""]).encode("latin-1"))
        self.site.places -= 1
        self.socket = Socket(self.transport, self.site.scheduler, bool(deflate))
        if on("least-limits"):
            self.timer = self.site.clock.call_later(2 * 3_600_000, self.end)
        early = bytes(self.buffer)
        self.buffer.clear()
        self.socket.feed(early)
