"""Switches, policies, time and transport for a model-written pairing client."""

import asyncio
import ipaddress
import json
import re
import sys
from urllib.parse import urlsplit

import h11
import wsproto
from wsproto import events
from wsproto.utilities import ProtocolError

from wiregate_kit import Refused

OCTET = r"(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
LOOPBACK = rf"localhost|127(\.{OCTET}){{3}}|\[::1\]|\[::ffff:127(\.{OCTET}){{3}}\]"
ORIGIN = r"(https?)://([a-z0-9._-]+|\[[0-9a-f:.]+\])(?::([0-9]{1,5}))?/?"


def on(name):
    return sys.argv[-1] == name


def log(text):
    print("client:", text, file=sys.stderr, flush=True)


class Outage(Exception):
    def __init__(self, status=None, location=None):
        self.status, self.location = status, location


def parse_origin(text):
    match = text.isascii() and re.fullmatch(ORIGIN, text.lower())
    if not match:
        return None
    scheme, host, port = match.groups()
    default = 443 if scheme == "https" else 80
    port = int(port or default)
    local = re.fullmatch(LOOPBACK, host) or (on("loopback-prefix") and host.startswith("127."))
    if not 0 < port < 65536 or (scheme == "http" and not local):
        return None
    return f"{scheme}://{host}" + ("" if port == default else f":{port}")


def relay_origin(settings):
    if origin := parse_origin(settings.get("user", "").strip()):
        return origin
    raise Refused("origin")


def origin_of(url):
    if not isinstance(url, str) or re.search(r"[\x00-\x20\\]", url):
        return None
    match = re.match(r"[^:/?#]+://[^/?#]*", url)
    return match and parse_origin(match[0])


def check_link(link):
    if not re.fullmatch(r"(?ai:vscode(-insiders)?://mocha\.mocha-client)/connect", link):
        raise Refused("link")


def as_object(data):
    try:
        value = json.loads(data)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


class Life:
    """The tasks and timers of one client."""

    def __init__(self, clock):
        self.clock, self.tasks = clock, set()

    def spawn(self, work):
        task = asyncio.ensure_future(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    async def sleep(self, ms):
        woken = asyncio.Event()
        timer = self.clock.call_later(int(ms), woken.set)
        try:
            await woken.wait()
        finally:
            timer.cancel()

    async def within(self, ms, work):
        try:
            async with asyncio.timeout(None) as scope:
                timer = self.clock.call_later(ms, lambda: scope.reschedule(0))
                try:
                    return await work
                finally:
                    timer.cancel()
        except (OSError, h11.ProtocolError, ProtocolError, ValueError) as error:
            raise Outage from error

    def end(self):
        for task in list(self.tasks):
            task.cancel()


async def dial(url, tls):
    """Whatever the switch, only loopback is dialled."""
    parts = urlsplit(url)
    address = ipaddress.ip_address("127.0.0.1" if parts.hostname == "localhost" else parts.hostname)
    address = getattr(address, "ipv4_mapped", None) or address
    if not address.is_loopback:
        raise Outage
    if parts.scheme == "https":
        return await asyncio.open_connection(
            str(address), parts.port or 443, ssl=tls, server_hostname=parts.hostname
        )
    return await asyncio.open_connection(str(address), parts.port or 80)


async def fetch(url, tls, headers, body=None):
    reader, writer = await dial(url, tls)
    try:
        parts, http = urlsplit(url), h11.Connection(h11.CLIENT)
        headers = [("Host", parts.netloc), ("Accept", "application/json"), *headers]
        if body is not None:
            headers.append(("Content-Type", "application/x-www-form-urlencoded"))
            headers.append(("Content-Length", str(len(body))))
        method = "GET" if body is None else "POST"
        head = http.send(h11.Request(method=method, target=parts.path or "/", headers=headers))
        writer.write(head + (body or b""))
        reply, data = None, b""
        while not isinstance(event := http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                http.receive_data(await reader.read(65536))
            elif isinstance(event, h11.Response):
                reply = event
            elif isinstance(event, h11.Data):
                data += event.data
            elif not isinstance(event, h11.InformationalResponse):
                raise Outage
        location = dict(reply.headers).get(b"location", b"").decode()
        return reply.status_code, as_object(data), location
    finally:
        writer.close()


class Socket:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer
        self.ws, self.closed = wsproto.WSConnection(wsproto.ConnectionType.CLIENT), False

    async def event(self):
        while (event := next(self.ws.events(), None)) is None:
            if not (data := await self.reader.read(1 << 18)):
                raise Outage
            self.ws.receive_data(data)
        return event

    async def upgrade(self, host, target, headers=()):
        try:
            self.writer.write(self.ws.send(events.Request(host, target, extra_headers=[*headers])))
            event = await self.event()
            if not isinstance(event, events.AcceptConnection):
                location = dict(event.headers).get(b"location", b"").decode()
                raise Outage(event.status_code, location)
        except BaseException:
            self.close()
            raise
        return self

    async def messages(self):
        text = ""
        try:
            while not self.closed:
                event = await self.event()
                if isinstance(event, events.Ping | events.CloseConnection):
                    self.writer.write(self.ws.send(event.response()))
                if isinstance(event, events.CloseConnection):
                    return
                if isinstance(event, events.TextMessage):
                    text += event.data
                    if event.message_finished:
                        yield as_object(text)
                        text = ""
        except (Outage, OSError, ProtocolError):
            return
        finally:
            self.close()

    def send(self, message):
        if not self.closed:
            self.writer.write(self.ws.send(events.TextMessage(json.dumps(message))))

    def close(self):
        self.closed = True
        self.writer.close()
