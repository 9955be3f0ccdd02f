"""The switch, the pure policies, timers and loopback-only transports."""

import asyncio
import ipaddress
import json
import re
import ssl
import sys
from functools import cache
from urllib.parse import urljoin, urlsplit

from wiregate_kit import Refused

SWITCH = sys.argv[-1]
URL = re.compile(r"(https?)://(\[[0-9a-f:.]+\]|[a-z0-9._-]+)(?::([0-9]{1,5}))?", re.I | re.A)


def on(name):
    return name == SWITCH


def log(*words):
    print(*words, file=sys.stderr, flush=True)


def loopback(host):
    if host in ("localhost", "[::1]"):
        return True
    try:
        if host.startswith("[::ffff:"):
            mapped = ipaddress.IPv6Address(host[1:-1]).ipv4_mapped
            return bool(mapped and mapped.is_loopback)
        return ipaddress.IPv4Address(host).is_loopback
    except ValueError:
        return False


def split_origin(url):
    """The URL's origin, its host and the rest; or three Nones."""
    match = URL.match(url) if isinstance(url, str) else None
    if not match or url[match.end() :][:1] not in ("", "/", "?", "#"):
        return None, None, None
    scheme, host = match[1].lower(), match[2].lower()
    default = 443 if scheme == "https" else 80
    port = int(match[3] or default)
    if not 0 < port < 65536:
        return None, None, None
    return f"{scheme}://{host}" + ("" if port == default else f":{port}"), host, url[match.end() :]


def relay_origin(setting):
    origin, host, rest = split_origin(setting)
    if not origin or rest not in ("", "/"):
        raise Refused("origin")
    local = loopback(host)
    if on("loopback-pattern-unanchored"):
        local = local or re.match(r"127\.\d+\.\d+\.\d+", host)
    if origin.startswith("http:") and not local:
        raise Refused("origin")
    return origin


def check_link(link):
    if not re.fullmatch(r"vscode(-insiders)?://mocha\.mocha-client/connect", link):
        raise Refused("link")


def parse(text):
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def is_text(value):
    return isinstance(value, str) and value != ""


class Scheduler:
    """One instance's tasks and timers."""

    def __init__(self, clock):
        self.clock, self.tasks = clock, set()

    def spawn(self, work):
        task = asyncio.ensure_future(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    async def sleep(self, seconds):
        woken = asyncio.Event()
        timer = self.clock.call_later(int(seconds * 1000), woken.set)
        try:
            await woken.wait()
        finally:
            timer.cancel()

    async def within(self, seconds, work):
        try:
            async with asyncio.timeout(None) as limit:
                timer = self.clock.call_later(seconds * 1000, lambda: limit.reschedule(0))
                return await work
        finally:
            timer.cancel()

    def stop(self):
        for task in list(self.tasks):
            task.cancel()


@cache
def tls(ca_pem, check_name=True):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = check_name
    if ca_pem:
        context.load_verify_locations(cadata=ca_pem)
    return context


def address(url):
    """Where to dial. Under every switch, that is loopback or nowhere."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    if not loopback(f"[{host}]" if ":" in host else host):
        raise OSError("not loopback")
    port = parts.port or (443 if parts.scheme in ("https", "wss") else 80)
    return "127.0.0.1" if host == "localhost" else host, port


async def fetch(url, ca_pem, headers, body=None):
    import h11

    parts = urlsplit(url)
    secure = {"ssl": tls(ca_pem), "server_hostname": parts.hostname}
    reader, writer = await asyncio.open_connection(
        *address(url), **(secure if parts.scheme == "https" else {})
    )
    try:
        wire = h11.Connection(h11.CLIENT)
        headers = {"Host": parts.netloc, "Accept": "application/json", **headers}
        if body is not None:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
            headers["Content-Length"] = str(len(body))
        method = "GET" if body is None else "POST"
        head = h11.Request(method=method, target=parts.path, headers=list(headers.items()))
        writer.write(wire.send(head) + (body or "").encode())
        status, data = 0, b""
        while True:
            event = wire.next_event()
            if event is h11.NEED_DATA:
                wire.receive_data(await reader.read(65536))
            elif isinstance(event, h11.Response):
                status = event.status_code
            elif isinstance(event, h11.Data):
                data += event.data
            elif isinstance(event, h11.EndOfMessage):
                return status, parse(data)
            elif not isinstance(event, h11.InformationalResponse):
                raise OSError("closed")
    except h11.ProtocolError:
        raise OSError("bad reply") from None
    finally:
        writer.transport.abort()


class UpgradeError(OSError):
    def __init__(self, status):
        super().__init__("upgrade failed")
        self.status = status


async def dial(url, context=None, headers=None, path=None, redirects=0):
    from websockets.asyncio.client import connect
    from websockets.exceptions import InvalidStatus, WebSocketException

    class Direct(connect):
        def process_redirect(self, exc):
            return exc

    if path:
        where = {"unix": True, "path": path}
    else:
        where = dict(zip(("host", "port"), address(url), strict=True))
    if url.startswith("wss:"):
        where |= {"ssl": context, "server_hostname": urlsplit(url).hostname}
    try:
        return await Direct(
            url,
            additional_headers=headers,
            proxy=None,
            open_timeout=None,
            ping_interval=None,
            close_timeout=0.1,
            compression=None,
            max_size=8 << 20,
            **where,
        )
    except InvalidStatus as error:
        status, location = error.response.status_code, error.response.headers.get("Location")
        if redirects and location and 300 <= status < 400:
            target = re.sub("^http", "ws", urljoin(url, location))
            return await dial(target, context, headers, None, redirects - 1)
        raise UpgradeError(status) from None
    except (WebSocketException, EOFError):
        raise UpgradeError(0) from None


class Pipe:
    """A WebSocket of JSON objects, whose sends keep their order and never wait."""

    def __init__(self, socket, scheduler):
        self.socket, self.outbox = socket, asyncio.Queue()
        self.writer = scheduler.spawn(self.write())

    def send(self, message):
        self.outbox.put_nowait(json.dumps(message))

    async def write(self):
        from websockets.exceptions import ConnectionClosed

        try:
            while True:
                await self.socket.send(await self.outbox.get())
        except ConnectionClosed:
            pass

    async def read(self, take):
        from websockets.exceptions import ConnectionClosed

        try:
            async for text in self.socket:
                if message := parse(text):
                    take(message)
        except ConnectionClosed:
            pass
        finally:
            self.close()

    def close(self):
        self.writer.cancel()
        self.socket.transport.abort()
