"""The runner as a client of a server under test. It uses no proxy and follows no redirect."""

import asyncio
import errno
import socket
import ssl
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import httpx
from wsproto import ConnectionType, events
from wsproto.handshake import H11Handshake
from wsproto.utilities import RemoteProtocolError

from wiregate.engine.errors import AdapterError, CannotRun, Violation, stop_if_machine_fault
from wiregate.engine.patience import patiently
from wiregate.live.journal import Journal
from wiregate.live.tls import ca_pem
from wiregate.live.websocket import WebSocket
from wiregate.live.wire import MAX_MESSAGE_BYTES, Wire
from wiregate_ref.loopback import is_loopback_host


class Unreachable(AdapterError):
    """No answer came from the server. That is an error, never a refusal."""


@dataclass(frozen=True)
class Upgrade:
    status: int
    socket: WebSocket | None


@cache
def _client_tls(ca_file: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=ca_file)
    context.load_verify_locations(cadata=ca_pem())
    return context


async def _open_local(path: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    if sys.platform == "win32":
        loop: Any = asyncio.get_running_loop()
        reader = asyncio.StreamReader()
        pipe, protocol = await loop.create_pipe_connection(
            lambda: asyncio.StreamReaderProtocol(reader), path
        )
        return reader, asyncio.StreamWriter(pipe, protocol, reader, loop)
    return await asyncio.open_unix_connection(path)


def _found_no_server(error: Exception) -> bool:
    """Nothing listens there, or not under a certificate that we were told to trust."""
    early = ConnectionRefusedError | FileNotFoundError | socket.gaierror | ssl.SSLError
    unroutable = (errno.ENETUNREACH, errno.EHOSTUNREACH, errno.EADDRNOTAVAIL)
    return isinstance(error, httpx.ConnectError | early) or (
        isinstance(error, OSError)
        and (error.errno in unroutable or str(error).startswith("Multiple exceptions"))
    )


class Dialer:
    def __init__(self, journal: Journal, cleanup: AsyncExitStack) -> None:
        self._journal, self._cleanup = journal, cleanup
        journal.servers.add("server")
        self._server = journal.context.server
        self._tls = _client_tls(self._server.ca_file if self._server else None)
        self._http = httpx.AsyncHTTPTransport(verify=self._tls, trust_env=False)
        cleanup.push_async_callback(self._http.aclose)

    @asynccontextmanager
    async def _reaching(self, url: httpx.URL) -> AsyncIterator[None]:
        # A URL may come from the implementation; only the user's own may leave loopback.
        named = self._server is not None and url.host == httpx.URL(self._server.url).host
        if not (named or is_loopback_host(url.host)):
            raise Violation(f"the implementation pointed off loopback, at {url.host}")
        try:
            async with patiently(self._journal.context.patience):
                yield
        except (OSError, httpx.HTTPError, RemoteProtocolError) as error:
            stop_if_machine_fault(error)
            why = str(error) or type(error).__name__
            if self._server and _found_no_server(error):
                raise CannotRun(f"cannot connect to the server at --url: {why}") from None
            message = f"no answer from the server for {url.path}: {why}"
            raise Unreachable(message, timed_out=isinstance(error, TimeoutError)) from None

    async def stream(
        self, method: str, url: str, caller: str = "runner", **options: Any
    ) -> httpx.Response:
        """A response whose body is still to be read. `options` are those of `httpx.Request`."""
        request = httpx.Request(method, url, **options)
        line = f"{method} {request.url.raw_path.decode()} {request.read().decode(errors='replace')}"
        self._journal.record(caller, "server", line.rstrip())
        async with self._reaching(request.url):
            response = await self._http.handle_async_request(request)
        response.request = request
        self._cleanup.push_async_callback(response.aclose)
        return response

    async def request(
        self, method: str, url: str, caller: str = "runner", **options: Any
    ) -> httpx.Response:
        response = await self.stream(method, url, caller, **options)
        body = bytearray()
        async with self._reaching(response.url):
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > MAX_MESSAGE_BYTES:
                    raise Violation("a response body is larger than 32 MiB")
        whole = httpx.Response(
            response.status_code,
            headers=response.headers,
            content=bytes(body),
            request=response.request,
        )
        self._journal.record("server", caller, f"{whole.status_code} {whole.text}".rstrip())
        return whole

    async def websocket(
        self,
        url: str,
        headers: Mapping[str, str] | Sequence[tuple[str, str]] = (),
        caller: str = "runner",
        local_path: str | None = None,
    ) -> Upgrade:
        """Try an upgrade. With `local_path`, over that Unix socket or named pipe."""
        parsed = httpx.URL(url)
        secure = parsed.scheme in ("wss", "https")
        async with self._reaching(parsed):
            reader, writer = await (
                _open_local(local_path)
                if local_path
                else asyncio.open_connection(
                    parsed.host,
                    parsed.port or (443 if secure else 80),
                    ssl=self._tls if secure else None,
                )
            )
            wire = Wire(self._journal, reader, writer, caller, "server")
            self._cleanup.callback(wire.abort)
            return await self._upgrade(wire, parsed, httpx.Headers(headers))

    async def _upgrade(self, wire: Wire, url: httpx.URL, headers: httpx.Headers) -> Upgrade:
        handshake = H11Handshake(ConnectionType.CLIENT)
        target = url.raw_path.decode()
        wire.sent(f"GET {target} (upgrade)")
        offered = headers.get_list("sec-websocket-protocol", split_commas=True)
        others = [pair for pair in headers.raw if pair[0].lower() != b"sec-websocket-protocol"]
        request = events.Request(
            url.netloc.decode(), target, extra_headers=others, subprotocols=offered
        )
        wire.write(handshake.send(request))
        while data := await wire.read():
            handshake.receive_data(data)
            for event in handshake.events():
                if isinstance(event, events.RejectConnection):
                    wire.received(str(event.status_code))
                    wire.close()
                    return Upgrade(event.status_code, None)
                if handshake.connection:
                    wire.received("101")
                    opened = WebSocket(wire, handshake.connection)
                    self._cleanup.callback(self._journal.background(opened.pump()).cancel)
                    return Upgrade(101, opened)
        raise ConnectionError("it closed the connection during the upgrade")
