"""Sockets, TLS, the proxy and HTTP heads. Only loopback is ever dialled."""

import asyncio
import base64
import re
import ssl
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import unquote, unquote_plus, urlsplit

from base import RefusalError, on, pending, settle
from policy import address, is_loopback


@cache
def trust(ca_pem):
    return ssl.create_default_context(cadata=ca_pem)


@cache
def hosts_file(name):
    rows = (line.partition("#")[0].split() for line in Path("/etc/hosts").read_text().splitlines())
    return [row[0] for row in rows if name in row[1:]]


class Wire(asyncio.Protocol):
    """One TCP connection. It buffers until a listener takes over."""

    def __init__(self):
        self.buffer = b""
        self.ended = self.secured = self.abandoned = False
        self.transport = self.tls = self.waiter = self.listener = None

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        if self.tls:
            self.incoming.write(data)
            data = self.decrypt() if self.secured else b""
        self.buffer += data
        self.notify()

    def decrypt(self):
        plain = b""
        try:
            while chunk := self.tls.read(65536):
                plain += chunk
            self.ended = True
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError:
            self.ended = True
        self.flush()
        return plain

    def connection_lost(self, _error):
        self.ended = True
        self.notify()

    def notify(self):
        settle(self.waiter)
        if self.listener:
            data, self.buffer = self.buffer, b""
            self.listener(data, self.ended)

    def flush(self):
        if (data := self.outgoing.read()) and not self.transport.is_closing():
            self.transport.write(data)

    def write(self, data):
        if self.transport.is_closing():
            return
        if self.tls:
            with suppress(ssl.SSLError):
                self.tls.write(data)
            self.flush()
        else:
            self.transport.write(data)

    def close(self):
        if self.transport and not self.abandoned:
            self.transport.abort()

    async def more(self):
        if self.ended:
            raise RefusalError("network")
        self.waiter = pending()
        await self.waiter

    async def secure(self, context, host):
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = context.wrap_bio(self.incoming, self.outgoing, server_hostname=host.rstrip("."))
        self.buffer = b""
        while not self.secured:
            try:
                self.tls.do_handshake()
                self.secured = True
            except ssl.SSLWantReadError:
                pass
            except ssl.SSLCertVerificationError:
                raise RefusalError("certificate") from None
            except ssl.SSLError:
                raise RefusalError("network") from None
            finally:
                self.flush()
            if not self.secured:
                try:
                    await self.more()
                except RefusalError:
                    if on("tls-hang-up-is-certificate"):
                        raise RefusalError("certificate") from None
                    raise
                except asyncio.CancelledError:
                    self.abandoned = on("interrupted-tls-leaks")
                    raise
        self.buffer += self.decrypt()

    async def ask(self, line, headers):
        """Send a request, and give the status and headers of its final answer."""
        lines = [f"{line} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        self.write("\r\n".join([*lines, "", ""]).encode())
        while True:
            while not (end := re.search(rb"\r?\n\r?\n", self.buffer)):
                if len(self.buffer) > 1 << 17 or not b"HTTP/".startswith(self.buffer[:5]):
                    raise RefusalError("network")
                await self.more()
            head, self.buffer = self.buffer[: end.start()], self.buffer[end.end() :]
            first, *rest = re.split(r"\r?\n", head.decode("latin-1"))
            if not (match := re.fullmatch(r"HTTP/1\.[01] ([0-9]{3})( .*)?", first)):
                raise RefusalError("network")
            if (status := int(match[1])) >= 200 or status == 101:
                fields = (row.partition(":") for row in rest)
                return status, {name.lower(): value.strip() for name, _, value in fields}


class Network:
    def __init__(self, instance, environment, log):
        self.instance, self.log = instance, log
        self.hooked, self.held, self.steps = False, {}, 0

        def setting(name):
            return environment.get(name.lower()) or environment.get(name) or ""

        self.proxy = setting("HTTPS_PROXY") or setting("ALL_PROXY")
        self.exempt = [entry.strip() for entry in setting("NO_PROXY").split(",") if entry.strip()]

    async def hook(self, event, **data):
        if not self.hooked:
            return {}
        self.steps += 1
        step = self.steps
        self.held[step] = pending()
        self.instance.emit(event, id=step, **data)
        try:
            return await self.held[step]
        finally:
            del self.held[step]

    def proxied(self, target):
        if not self.proxy or target.kind == "localhost":
            return False
        if target.kind == "loopback":
            return on("mapped-loopback-proxied") and target.secure and "::ffff:" in target.host
        for written in self.exempt:
            entry = written.lower()
            if entry.startswith("."):
                if target.host.endswith(written if on("no-proxy-suffix-case") else entry):
                    return False
            elif entry.strip("[]") == target.host:
                return False
        return True

    async def lookup(self, host):
        with suppress(ValueError):
            address(host)
            return [host]
        answer = await self.hook("lookup", host=host)
        found = answer.get("addresses", []) if answer else hosts_file(host)
        if answer.get("fail") or not found:
            raise RefusalError("network")
        return found

    async def locate(self, target):
        """The addresses to dial, or None if the proxy finds the host."""
        if self.proxied(target):
            return None
        found = await self.lookup(target.host)
        verify = target.kind == "localhost"
        if on("localhost-verified-in-lower-case"):
            verify = verify and target.authority.startswith("localhost")
        if verify and not all(map(is_loopback, found)):
            raise RefusalError("endpoint")
        return found

    async def dial(self, addresses, port, owned, restart=None):
        loop = asyncio.get_running_loop()
        for index, each in enumerate(addresses):
            if index and restart and on("cap-per-address"):
                restart()
            answer = await self.hook("dial", address=each, port=port)
            if answer.get("fail") or not is_loopback(each):
                continue
            wire = Wire()
            owned.append(wire.close)
            with suppress(OSError):
                await loop.create_connection(lambda wire=wire: wire, str(address(each)), port)
                return wire
        raise RefusalError("network")

    async def tunnel(self, target, owned):
        try:
            proxy = urlsplit(self.proxy if "://" in self.proxy else f"http://{self.proxy}")
            port = proxy.port or 80
        except ValueError:
            raise RefusalError("network") from None
        if proxy.scheme != "http" or not proxy.hostname:
            raise RefusalError("network")
        bracket = ":" in target.host and not on("tunnel-v6-unbracketed")
        where = f"[{target.host}]:{target.port}" if bracket else f"{target.host}:{target.port}"
        offers = [{}]
        if proxy.username is not None:
            decode = unquote_plus if on("proxy-password-plus") else unquote
            pair = f"{decode(proxy.username)}:{decode(proxy.password or '')}".encode()
            basic = {"Proxy-Authorization": f"Basic {base64.b64encode(pair).decode()}"}
            offers = [{}, basic] if on("credentials-after-407") else [basic]
        addresses = await self.lookup(proxy.hostname)
        for offer in offers:
            wire = await self.dial(addresses, port, owned)
            status, _ = await wire.ask(f"CONNECT {where}", {"Host": where, **offer})
            if 200 <= status < 300:
                return wire
            wire.close()
            if status != 407:
                break
        if status == 407 and on("proxy-setting-logged-on-407"):
            self.log(f"check the credentials in {self.proxy}")
        raise RefusalError("auth" if status == 403 and on("proxy-403-is-auth") else "network")

    async def reach(self, target, addresses, owned, restart=None):
        if addresses is None:
            wire = await self.tunnel(target, owned)
        else:
            wire = await self.dial(addresses, target.port, owned, restart)
        if target.secure:
            await wire.secure(trust(self.instance.ca_pem), target.host)
        return wire
