"""Sockets, proxies, TLS and WebSocket frames. Only loopback is ever dialled."""

import asyncio
import base64
import hashlib
import os
import re
import socket
import ssl
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote, unquote_plus, urlsplit

from policy import on, unwrap

from wiregate_kit import Refused


class ProxyRefused(Refused):
    def __init__(self, status):
        super().__init__("network")
        self.status = status


@lru_cache(8)
def trust(ca_pem):
    return ssl.create_default_context(cadata=ca_pem)


@lru_cache(1)
def hosts():
    return [line.split("#")[0].lower().split() for line in Path("/etc/hosts").open()]


class Wire(asyncio.Protocol):
    """One TCP connection, with what has arrived on it."""

    def __init__(self):
        self.raw = self.top = None
        self.buffer = bytearray()
        self.ended = False
        self.changed = asyncio.Event()
        self.notify = self.changed.set

    def connection_made(self, transport):
        self.raw = self.top = transport

    def data_received(self, data):
        self.buffer += data
        self.notify()

    def connection_lost(self, _error):
        self.ended = True
        self.notify()

    def write(self, data):
        if not self.ended and not self.raw.is_closing():
            self.top.write(data)

    def close(self):
        if self.raw:
            self.raw.abort()

    async def ask(self, line, headers):
        """Send a request, and give the status and headers of its final answer."""
        lines = [f"{line} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        self.write("\r\n".join([*lines, "", ""]).encode())
        while True:
            if not b"HTTP/".startswith(self.buffer[:5]):
                raise Refused("network")
            if end := re.search(rb"\r?\n\r?\n", self.buffer):
                first, *rest = self.buffer[: end.start()].decode("latin-1").split("\n")
                del self.buffer[: end.end()]
                if not (found := re.match(r"HTTP/1\.[01] ([0-9]{3})\b", first)):
                    raise Refused("network")
                if (status := int(found[1])) >= 200 or status == 101:
                    pairs = (each.partition(":") for each in rest)
                    return status, {name.lower(): value.strip() for name, _, value in pairs}
                continue
            if self.ended or len(self.buffer) > 1 << 20:
                raise Refused("network")
            self.changed.clear()
            await self.changed.wait()


class Network:
    def __init__(self, instance, environment):
        def setting(name):
            return environment.get(name.lower()) or environment.get(name) or ""

        self.instance = instance
        self.proxy = setting("HTTPS_PROXY") or setting("ALL_PROXY")
        self.exempt = [each.strip().lower() for each in setting("NO_PROXY").split(",")]
        self.hooked = False
        self.held = {}
        self.holds = 0

    async def hook(self, event, failure, **data):
        if not self.hooked:
            return {}
        self.holds += 1
        number = self.holds
        self.held[number] = asyncio.get_running_loop().create_future()
        self.instance.emit(event, id=number, **data)
        try:
            answer = await self.held[number]
        finally:
            del self.held[number]
        if answer.get("fail"):
            raise Refused(failure)
        return answer

    def proxied(self, target):
        mapped = on("mapped-loopback-proxied") and "::ffff:" in target.host.lower()
        if not self.proxy or (target.kind in ("localhost", "loopback") and not mapped):
            return False
        host = target.host if on("no-proxy-host-case") else target.host.lower()
        return not any(
            each in (host, f"[{host}]") or (each.startswith(".") and host.endswith(each))
            for each in self.exempt
        )

    async def lookup(self, host):
        try:
            unwrap(host)
        except ValueError:
            host = host.lower()
        else:
            return [host]
        if self.hooked:
            found = (await self.hook("lookup", "network", host=host)).get("addresses")
        else:
            found = [row[0] for row in hosts() if host in row[1:]]
        if not found:
            raise Refused("network")
        if host == "localhost" and not all(unwrap(each).is_loopback for each in found):
            raise Refused("endpoint")
        return found

    async def resolve(self, target):
        return None if self.proxied(target) else await self.lookup(target.host)

    async def dial(self, addresses, port, owned, next_address=None):
        loop = asyncio.get_running_loop()
        for index, address in enumerate(addresses):
            if index and next_address:
                next_address()
            try:
                await self.hook("dial", "network", address=address, port=port)
                if not (ip := unwrap(address)).is_loopback:
                    continue
                sock = socket.socket(socket.AF_INET if ip.version == 4 else socket.AF_INET6)
                try:
                    sock.setblocking(False)
                    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    await loop.sock_connect(sock, (str(ip), port))
                except BaseException:
                    sock.close()
                    raise
                owned.append(wire := Wire())
                await loop.create_connection(lambda wire=wire: wire, sock=sock)
            except (OSError, Refused):
                continue
            return wire
        raise Refused("network")

    async def tunnel(self, target, owned):
        try:
            proxy = urlsplit(self.proxy if "://" in self.proxy else f"http://{self.proxy}")
            port = proxy.port or 80
        except ValueError:
            raise Refused("network") from None
        if proxy.scheme != "http" or not proxy.hostname:
            raise Refused("network")
        bracket = ":" in target.host and not on("ipv6-connect-unbracketed")
        where = f"[{target.host}]:{target.port}" if bracket else f"{target.host}:{target.port}"
        tries = [{}]
        if proxy.username is not None:
            decode = unquote_plus if on("proxy-password-plus") else unquote
            pair = f"{decode(proxy.username)}:{decode(proxy.password or '')}"
            basic = {"Proxy-Authorization": "Basic " + base64.b64encode(pair.encode()).decode()}
            tries = [{}, basic] if on("proxy-auth-after-407") else [basic]
        addresses = await self.lookup(proxy.hostname)
        for headers in tries:
            wire = await self.dial(addresses, port, owned)
            status, _ = await wire.ask(f"CONNECT {where}", {"Host": where, **headers})
            if 200 <= status < 300:
                wire.buffer.clear()
                return wire
            wire.close()
            if status != 407:
                break
        raise ProxyRefused(status)

    async def reach(self, target, addresses, owned, next_address=None):
        if addresses is None:
            wire = await self.tunnel(target, owned)
        else:
            wire = await self.dial(addresses, target.port, owned, next_address)
        if target.secure:
            if wire.raw.is_closing():
                raise Refused("network")
            context, name = trust(self.instance.ca_pem), target.host.lower().removesuffix(".")
            try:
                wire.top = await asyncio.get_running_loop().start_tls(
                    wire.raw, wire, context, server_hostname=name, ssl_handshake_timeout=600
                )
            except ssl.SSLCertVerificationError:
                raise Refused("certificate") from None
            except OSError:
                blamed = on("tls-failure-is-certificate")
                raise Refused("certificate" if blamed else "network") from None
            if wire.top is None:
                wire.ended = True
        return wire


async def upgrade(wire, target, token):
    key = base64.b64encode(os.urandom(16)).decode()
    status, headers = await wire.ask(
        f"GET {target.path}",
        {
            "Host": target.authority,
            "Upgrade": "websocket",
            "Connection": "Upgrade",
            "Sec-WebSocket-Key": key,
            "Sec-WebSocket-Version": "13",
            "Authorization": f"Bearer {token}",
        },
    )
    if status in (401, 403):
        raise Refused("auth")
    proof = hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest()
    if status != 101 or headers.get("sec-websocket-accept") != base64.b64encode(proof).decode():
        raise Refused("upgrade")
    if on("upgrade-leftover-dropped"):
        wire.buffer.clear()


class WebSocket:
    def __init__(self, wire, receive, lost):
        self.wire, self.receive, self.lost = wire, receive, lost
        self.opcode, self.parts = None, []
        self.closed = False
        wire.notify = self.pump

    def frame(self, first, data):
        size, mask = len(data), os.urandom(4)
        if size < 126:
            length = bytes([128 | size])
        else:
            length = b"\xfe" + size.to_bytes(2) if size < 65536 else b"\xff" + size.to_bytes(8)
        masked = int.from_bytes(data) ^ int.from_bytes((mask * (size // 4 + 1))[:size])
        self.wire.write(bytes([first]) + length + mask + masked.to_bytes(size))

    def send(self, data):
        if on("fragmented-sends"):
            self.frame(0x01, data[:9])
            self.frame(0x80, data[9:])
        else:
            self.frame(0x81, data)

    def close(self):
        self.closed = True
        self.frame(0x88, (1000).to_bytes(2))

    def pump(self):
        buffer = self.wire.buffer
        while len(buffer) >= 2 and not self.closed:
            final, opcode, size = buffer[0] & 128, buffer[0] & 15, buffer[1] & 127
            start = {126: 4, 127: 10}.get(size, 2)
            if start > 2:
                size = int.from_bytes(buffer[2:start])
            if len(buffer) < start + size:
                break
            broken = buffer[0] & 0x70 or buffer[1] & 128 or opcode not in (0, 1, 2, 8, 9, 10)
            data = bytes(buffer[start : start + size])
            del buffer[: start + size]
            if broken or (opcode == 8 and (data or not on("bare-close-ignored"))):
                self.lost()
            elif opcode >= 8:
                if opcode == 9:
                    self.frame(0x8A, data)
                if on("control-frame-resets-fragments"):
                    self.parts = []
            else:
                self.opcode = opcode or self.opcode
                self.parts.append(data)
                if final:
                    message, self.parts = b"".join(self.parts), []
                    if self.opcode == 1:
                        self.receive(message)
        if self.wire.ended and not self.closed:
            self.lost()


class Child(asyncio.SubprocessProtocol):
    """A local server, with one message a line."""

    def __init__(self, receive, lost):
        self.receive, self.lost = receive, lost
        self.process, self.rest = None, b""

    def connection_made(self, transport):
        self.process = transport

    def pipe_data_received(self, _fd, data):
        *lines, self.rest = (self.rest + data).split(b"\n")
        for line in lines:
            self.receive(line)

    def pipe_connection_lost(self, fd, _error):
        if fd == 1:
            self.lost()

    def process_exited(self):
        asyncio.get_running_loop().call_later(0.05, self.lost)  # Its last lines come first.

    def send(self, data):
        self.process.get_pipe_transport(0).write(data + b"\n")

    def close(self):
        self.process.close()
