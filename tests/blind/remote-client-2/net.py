"""The way to a server: names, dials, proxies, TLS and HTTP heads. It dials only loopback."""

import asyncio
import base64
import contextlib
import functools
import itertools
import os
import re
import ssl
import stat
from pathlib import Path
from urllib.parse import unquote, unquote_plus, urlsplit

import policy
from base import FailedError, on


@functools.lru_cache(8)
def tls_context(ca_pem):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca_pem:
        context.load_verify_locations(cadata=ca_pem)
    else:
        context.load_default_certs()
    return context


class Pipe:
    """A byte stream. TLS runs in memory, so that it sets no timer on the system's clock."""

    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer
        self.tls, self.buffer = None, bytearray()

    async def start_tls(self, context, host):
        self.inbound, self.outbound = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = context.wrap_bio(self.inbound, self.outbound, server_hostname=host.rstrip("."))
        await self._pump(self.tls.do_handshake)

    def _put(self, data):
        if data and not self.writer.is_closing():
            self.writer.write(data)

    async def _pump(self, step):
        while True:
            try:
                return step()
            except ssl.SSLWantReadError:
                pass
            finally:
                self._put(self.outbound.read())
            if data := await self.reader.read(65536):
                self.inbound.write(data)
            else:
                self.inbound.write_eof()

    def write(self, data):
        if self.tls:
            with contextlib.suppress(ssl.SSLError):  # The reader reports a broken stream.
                self.tls.write(data)
            data = self.outbound.read()
        self._put(data)

    async def _fill(self):
        data = await (
            self._pump(lambda: self.tls.read(65536)) if self.tls else self.reader.read(65536)
        )
        if not data:
            raise ConnectionResetError
        self.buffer += data

    async def take(self, count):
        while len(self.buffer) < count:
            await self._fill()
        data = bytes(self.buffer[:count])
        del self.buffer[:count]
        return data

    async def ask(self, line, headers):
        """Send a request, and give the status and headers of its final answer."""
        fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.write(f"{line} HTTP/1.1\r\n{fields}\r\n".encode())
        while True:
            while not (end := re.search(rb"\r?\n\r?\n", self.buffer)):
                if len(self.buffer) > 1 << 18 or not b"HTTP/".startswith(self.buffer[:5]):
                    raise ConnectionError
                await self._fill()
            first, *rest = (await self.take(end.end())).decode("latin-1").split("\n")
            if not (found := re.match(r"HTTP/1\.[01] ([0-9]{3})", first)):
                raise ConnectionError
            if (status := int(found[1])) >= 200 or status == 101:
                pairs = (each.partition(":") for each in rest)
                return status, {name.lower(): value.strip() for name, _, value in pairs}

    def close(self):
        if self.writer.transport.get_write_buffer_size():
            self.writer.transport.abort()
        else:
            self.writer.close()


class System:
    """What the client asks of the machine, with the runner's hooks in front."""

    def __init__(self, emit):
        self.emit, self.hooked = emit, False
        self.held, self.ids, self.tokens = {}, itertools.count(1), {}

    async def _hold(self, event, **data):
        if not self.hooked:
            return {}
        self.held[key := next(self.ids)] = asyncio.get_running_loop().create_future()
        self.emit(event, id=key, **data)
        try:
            answer = await self.held[key]
        finally:
            del self.held[key]
        if answer.get("fail"):
            raise OSError
        return answer

    def resume(self, answer):
        if (future := self.held.get(answer["id"])) and not future.done():
            future.set_result(answer)

    async def lookup(self, host):
        with contextlib.suppress(ValueError):
            policy.unwrapped(host)
            return [host]
        answer = await self._hold("lookup", host=host)
        if "addresses" in answer:
            return answer["addresses"]
        if host == "localhost":
            return ["127.0.0.1", "::1"]
        rows = (row.partition("#")[0].split() for row in Path("/etc/hosts").read_text().split("\n"))
        return [row[0] for row in rows if host in row[1:]]

    async def dial(self, address, port):
        await self._hold("dial", address=address, port=port)
        if not policy.is_loopback(address):
            raise ConnectionRefusedError
        return Pipe(*await asyncio.open_connection(str(policy.unwrapped(address)), port))

    async def read_token(self, path):
        try:
            policy.check_path(path)
            await self._hold("token-read")
            with open(path, "rb", opener=lambda p, f: os.open(p, f | os.O_NONBLOCK)) as file:
                about = os.fstat(file.fileno())
                if not stat.S_ISREG(about.st_mode):
                    raise OSError
                data = file.read(16385)
        except (FileNotFoundError, NotADirectoryError):
            raise FailedError("token-missing") from None
        except (OSError, FailedError):
            raise FailedError("token-unreadable") from None
        if on("token-cached-by-stat"):
            data = self.tokens.setdefault((path, about.st_size, about.st_mtime_ns), data)
        try:
            return policy.token(data)
        except FailedError:
            raise FailedError("token-invalid") from None


def proxy_for(environment, target):
    def setting(name):
        return (environment.get(name.lower()) or environment.get(name) or "").strip()

    host = target.host if on("no-proxy-host-case") else target.host.lower()
    for entry in setting("NO_PROXY").lower().split(","):
        entry = entry.strip()
        if entry in (host, f"[{host}]") or (entry.startswith(".") and host.endswith(entry)):
            return None
    return setting("HTTPS_PROXY") or setting("ALL_PROXY") or None


class Router:
    def __init__(self, system, environment, ca_pem, log):
        self.system, self.environment, self.ca_pem, self.log = system, environment, ca_pem, log
        self.captured = None if on("proxy-captured-on-use") else dict(environment)
        self.leaked = []

    async def plan(self, target, live_settings=False):
        """The proxy to use, or else the addresses to dial."""
        if target.kind in ("name", "address"):
            if self.captured is None:
                self.captured = dict(self.environment)
            if proxy := proxy_for(self.environment if live_settings else self.captured, target):
                return proxy, []
        try:
            addresses = await self.system.lookup(target.host.lower())
        except OSError:
            raise FailedError("network") from None
        if not addresses:
            raise FailedError("network")
        if target.kind == "localhost" and not all(map(policy.is_loopback, addresses)):
            raise FailedError("endpoint")
        return None, addresses

    async def _dial(self, addresses, port, on_next=None):
        for address in addresses:
            try:
                return await self.system.dial(address, port)
            except OSError:
                if on_next:
                    on_next()
        raise FailedError("network")

    async def _tunnel(self, setting, target):
        try:
            proxy = urlsplit(setting if "://" in setting else f"http://{setting}")
            port = proxy.port or 80
        except ValueError:
            raise FailedError("network") from None
        if proxy.scheme != "http" or not proxy.hostname:
            raise FailedError("network")
        host = target.host if on("tunnel-unbracketed") else target.bracketed
        where, offers = f"{host}:{target.port}", [{}]
        if proxy.username is not None:
            decode = unquote_plus if on("proxy-password-plus") else unquote
            pair = f"{decode(proxy.username)}:{decode(proxy.password or '')}"
            basic = {"Proxy-Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
            offers = [{}, basic] if on("credentials-after-407") else [basic]
        addresses = await self.system.lookup(proxy.hostname)
        for offer in offers:
            try:
                pipe = await self._dial(addresses, port)
            except FailedError:
                named = f" {setting}" if on("dead-proxy-logged") else ""
                self.log(f"the proxy{named} cannot be reached")
                raise
            with contextlib.ExitStack() as undo:
                undo.callback(pipe.close)
                status, _ = await pipe.ask(f"CONNECT {where}", {"Host": where, **offer})
                if 200 <= status < 300:
                    undo.pop_all()
                    return pipe
            if status != 407:
                break
        raise FailedError("network")

    async def open(self, target, plan, on_next=None):
        (proxy, addresses), pipe = plan, None
        try:
            if proxy:
                pipe = await self._tunnel(proxy, target)
            else:
                pipe = await self._dial(addresses, target.port, on_next)
            if target.secure:
                await pipe.start_tls(tls_context(self.ca_pem), target.host.lower())
        except OSError as error:
            if pipe:
                pipe.close()
            kind = ssl.SSLError if on("tls-error-is-certificate") else ssl.SSLCertVerificationError
            raise FailedError("certificate" if isinstance(error, kind) else "network") from None
        except asyncio.CancelledError:
            if pipe and on("tls-abort-leaks-socket"):
                self.leaked.append(pipe)
            elif pipe:
                pipe.close()
            raise
        return pipe
