"""From an endpoint to a connected socket: name lookup, pinning and the proxy tunnel."""

import asyncio
import base64
import ipaddress
import socket
import ssl
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import h11

from wiregate_ref.endpoint import Endpoint
from wiregate_ref.loopback import is_loopback_address
from wiregate_ref.remote.failures import Failure
from wiregate_ref.remote.proxies import Proxy, ProxySettings

Resolve = Callable[[str], Awaitable[list[str]]]
Dial = Callable[[str, int], Awaitable[socket.socket]]


async def system_resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(entry[4][0]) for entry in found]


async def system_dial(address: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    connection = socket.socket(family, proto=socket.IPPROTO_TCP)  # Or asyncio leaves Nagle on.
    try:
        connection.setblocking(False)
        # Windows' loop takes any pair for an IPv4 address.
        where = (address, port, 0, 0) if ":" in address else (address, port)
        await asyncio.get_running_loop().sock_connect(connection, where)
    except BaseException:
        connection.close()
        raise
    return connection


async def read_status(http: h11.Connection, read: Callable[[], Awaitable[bytes]]) -> int:
    """Reads a response up to the end of its headers, and no further."""
    while not isinstance(event := http.next_event(), h11.Response):
        if event is h11.NEED_DATA:
            http.receive_data(await read())
    return event.status_code


def write_request(http: h11.Connection, method: str, target: str, headers: dict[str, str]) -> bytes:
    request = h11.Request(method=method, target=target, headers=list(headers.items()))
    return http.send(request) + http.send(h11.EndOfMessage())


@lru_cache(maxsize=8)
def _client_tls(ca_pem: str | None) -> ssl.SSLContext:
    return ssl.create_default_context(cadata=ca_pem)


def _unmapped(address: str) -> str:
    parsed = ipaddress.ip_address(address)
    return str(getattr(parsed, "ipv4_mapped", None) or parsed)


@dataclass(frozen=True)
class Route:
    """`addresses` are the proxy's if there is one. They are never looked up again."""

    endpoint: Endpoint
    addresses: tuple[str, ...]
    proxy: Proxy | None


class Network:
    """One for a client's life, shared by the WebSocket and the health probes."""

    def __init__(
        self,
        environment: Mapping[str, str],
        ca_pem: str | None = None,
        resolve: Resolve = system_resolve,
        dial: Dial = system_dial,
    ) -> None:
        self._proxies = ProxySettings(environment)
        self._ca_pem, self._resolve, self._dial = ca_pem, resolve, dial

    def tls(self, endpoint: Endpoint) -> ssl.SSLContext | None:
        return _client_tls(self._ca_pem) if endpoint.secure else None

    async def route(self, endpoint: Endpoint) -> Route:
        proxy = self._proxies.choose(endpoint)
        addresses = await self._addresses(proxy.host if proxy else endpoint.host)
        if endpoint.kind == "localhost" and not all(map(is_loopback_address, addresses)):
            raise Failure("endpoint", "localhost resolves to an address that is not loopback")
        return Route(endpoint, tuple(dict.fromkeys(map(_unmapped, addresses))), proxy)

    async def _addresses(self, host: str) -> list[str]:
        try:
            return [str(ipaddress.ip_address(host))]
        except ValueError:
            pass
        try:
            addresses = await self._resolve(host)
        except (OSError, UnicodeError):
            addresses = []
        if not addresses:
            raise Failure("network", "the name does not resolve")
        return addresses

    async def open(self, route: Route) -> socket.socket:
        """A socket whose other end is the endpoint, with TLS still to be started."""
        connection = await self._dial_any(route.addresses, (route.proxy or route.endpoint).port)
        try:
            if route.proxy:
                await _tunnel(connection, route.proxy, route.endpoint)
        except BaseException:
            connection.close()
            raise
        return connection

    async def _dial_any(self, addresses: tuple[str, ...], port: int) -> socket.socket:
        why = ""
        for address in addresses:
            try:
                return await self._dial(address, port)
            except OSError as error:
                why = type(error).__name__
        raise Failure("network", why)


async def _tunnel(connection: socket.socket, proxy: Proxy, endpoint: Endpoint) -> None:
    loop, http = asyncio.get_running_loop(), h11.Connection(h11.CLIENT)
    host = f"[{endpoint.host}]" if ":" in endpoint.host else endpoint.host
    target = f"{host}:{endpoint.port}"
    headers = {"Host": target}
    if proxy.credentials:
        encoded = base64.b64encode(proxy.credentials.encode()).decode()
        headers["Proxy-Authorization"] = f"Basic {encoded}"
    try:
        await loop.sock_sendall(connection, write_request(http, "CONNECT", target, headers))
        status = await read_status(http, lambda: loop.sock_recv(connection, 4096))
    except (OSError, h11.RemoteProtocolError):
        raise Failure("network", "the proxy gave no HTTP answer") from None
    if not 200 <= status < 300:
        raise Failure("network", "the proxy refused the tunnel", status)
