"""From an endpoint to a byte stream. Only loopback is ever dialled, and DNS is never asked."""

import asyncio
import base64
import contextlib
import hashlib
import ipaddress
import itertools
import os
import re
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, unquote_plus, urlsplit

from base import Fault, on
from policy import is_loopback


class Pipe:
    """TCP, and TLS over it through memory, so that no real timer is set."""

    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer
        self.tls = None
        self.rest = b""
        self.shaking = False

    def _flush(self):
        if (data := self.outgoing.read()) and not self.writer.is_closing():
            self.writer.write(data)

    async def _pump(self, step):
        while True:
            try:
                return step()
            except ssl.SSLWantReadError:
                pass
            finally:
                self._flush()
            if not (data := await self.reader.read(65536)):
                raise ConnectionResetError
            self.incoming.write(data)

    async def secure(self, context, host):
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        name = host.removesuffix(".")
        self.tls = context.wrap_bio(self.incoming, self.outgoing, server_hostname=name)
        self.shaking = True
        try:
            await self._pump(self.tls.do_handshake)
        except ssl.SSLCertVerificationError:
            self.shaking = False
            raise Fault("certificate") from None
        except OSError:
            self.shaking = False
            raise Fault("network") from None
        self.shaking = False

    async def read(self):
        if self.rest:
            data, self.rest = self.rest, b""
            return data
        try:
            if self.tls:
                return await self._pump(lambda: self.tls.read(65536))
            return await self.reader.read(65536)
        except OSError:
            return b""

    def write(self, data):
        if self.writer.is_closing():
            return
        if self.tls:
            with contextlib.suppress(OSError):
                self.tls.write(data)
            self._flush()
        else:
            self.writer.write(data)

    async def ask(self, line, headers):
        """Send a request; give the status, the headers and the status line of its answer."""
        lines = [f"{line} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items()), "", ""]
        self.write("\r\n".join(lines).encode())
        while True:
            data = b""
            while b"\r\n\r\n" not in data:
                if len(data) > 1 << 17 or not (more := await self.read()):
                    raise Fault("network")
                data += more
                if not b"HTTP/".startswith(data[:5]):
                    raise Fault("network")
            head, self.rest = data.split(b"\r\n\r\n", 1)
            first, *fields = head.decode("latin-1").split("\r\n")
            if not (found := re.match(r"HTTP/1\.[01] ([0-9]{3})", first)):
                raise Fault("network")
            if (status := int(found[1])) >= 200 or status == 101:
                pairs = (field.partition(":") for field in fields)
                return status, {k.lower(): v.strip() for k, _, v in pairs}, first

    def close(self):
        if self.writer.transport.get_write_buffer_size():
            self.writer.transport.abort()
        else:
            self.writer.close()


@dataclass
class Route:
    addresses: list
    proxy: str | None = None


class Network:
    def __init__(self, instance, ca_pem, environment):
        self.instance, self.ca_pem = instance, ca_pem
        self.environment = environment
        self.captured = dict(environment)
        self.context = None
        self.hooked = False
        self.held = {}
        self.ids = itertools.count(1)
        self.leaked = []

    async def hook(self, event, **data):
        if not self.hooked:
            return {}
        key = next(self.ids)
        self.held[key] = asyncio.get_running_loop().create_future()
        self.instance.emit(event, id=key, **data)
        try:
            return await self.held[key]
        finally:
            del self.held[key]

    async def resolve(self, host):
        with contextlib.suppress(ValueError):
            ipaddress.ip_address(host)
            return [host]
        if self.hooked:
            answer = await self.hook("lookup", host=host)
            found = [] if answer.get("fail") else answer.get("addresses", [])
        else:
            rows = (x.split("#")[0].split() for x in Path("/etc/hosts").read_text().splitlines())
            found = [row[0] for row in rows if host.lower() in row[1:]]
        if not found:
            raise Fault("network")
        return found

    def proxy_for(self, where, health):
        live = health and on("health-rereads-proxy")
        environment = self.environment if live else self.captured

        def setting(name):
            return environment.get(name.lower()) or environment.get(name)

        if where.kind == "localhost":
            return None
        if where.kind == "loopback" and not (on("mapped-loopback-proxied") and "f:" in where.host):
            return None
        host = where.host.lower()
        for written in (setting("NO_PROXY") or "").split(","):
            entry = written.strip().lower()
            suffix = written.strip() if on("no-proxy-suffix-case") else entry
            if entry == host or (entry.startswith(".") and host.endswith(suffix)):
                return None
        return setting("HTTPS_PROXY") or setting("ALL_PROXY")

    async def route(self, where, health=False):
        if proxy := self.proxy_for(where, health):
            return Route([], proxy)
        addresses = await self.resolve(where.host)
        verify = where.kind == "localhost"
        if on("localhost-verified-lower-case"):
            verify = where.host == "localhost"
        if verify and not all(map(is_loopback, addresses)):
            raise Fault("endpoint")
        return Route(addresses)

    async def dial(self, addresses, port):
        for address in addresses:
            answer = await self.hook("dial", address=address, port=port)
            if answer.get("fail") or not is_loopback(address):
                continue
            plain = getattr(ipaddress.ip_address(address), "ipv4_mapped", None) or address
            with contextlib.suppress(OSError):
                return Pipe(*await asyncio.open_connection(str(plain), port))
        raise Fault("network")

    async def tunnel(self, setting, where, keep):
        try:
            proxy = urlsplit(setting if "://" in setting else f"http://{setting}")
            port = proxy.port or 80
        except ValueError:
            raise Fault("network") from None
        if not proxy.hostname:
            raise Fault("network")
        addresses = await self.resolve(proxy.hostname)
        host = f"[{where.host}]" if ":" in where.host else where.host
        target = f"{host}:{where.port}"
        offers = [{}]
        if proxy.username is not None:
            decode = unquote_plus if on("proxy-password-form-decoded") else unquote
            pair = f"{decode(proxy.username)}:{decode(proxy.password or '')}"
            basic = {"Proxy-Authorization": "Basic " + base64.b64encode(pair.encode()).decode()}
            offers = [{}, basic] if on("proxy-waits-for-407") else [basic]
        for offer in offers:
            keep(pipe := await self.dial(addresses, port))
            status, _, _ = await pipe.ask(f"CONNECT {target}", {"Host": target, **offer})
            if 200 <= status < 300:
                return pipe
            pipe.close()
            if status != 407:
                break
        raise Fault("auth" if on("proxy-refusal-is-auth") and status in (403, 407) else "network")

    async def open(self, where, route, keep):
        """Each socket goes to `keep` as soon as it exists, and is the caller's to close."""
        if route.proxy:
            pipe = await self.tunnel(route.proxy, where, keep)
        else:
            keep(pipe := await self.dial(route.addresses, where.port))
        if where.tls:
            self.context = self.context or ssl.create_default_context(cadata=self.ca_pem)
            await pipe.secure(self.context, where.host)
        return pipe


async def upgrade(pipe, where, token, log):
    key = base64.b64encode(os.urandom(16)).decode()
    path = where.path.rstrip("/") if on("path-loses-final-slash") else where.path
    status, headers, _ = await pipe.ask(
        f"GET {path or '/'}",
        {
            "Host": where.authority,
            "Upgrade": "websocket",
            "Connection": "Upgrade",
            "Sec-WebSocket-Key": key,
            "Sec-WebSocket-Version": "13",
            "Authorization": f"Bearer {token}",
        },
    )
    if status != 101:
        log(f"handshake refused: {status}")
        if on("redirect-location-logged") and "location" in headers:
            log(f"not following {headers['location']}", raw=True)
        raise Fault("auth" if status in (401, 403) else "upgrade")
    proof = hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest()
    if headers.get("sec-websocket-accept") != base64.b64encode(proof).decode():
        raise Fault("upgrade")
