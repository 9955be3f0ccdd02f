"""The runner as a client of a server under test. It uses no proxy and follows no redirect."""

import asyncio
import errno
import socket
import ssl
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import httpx
from wsproto import ConnectionType, events
from wsproto.extensions import PerMessageDeflate
from wsproto.handshake import H11Handshake
from wsproto.utilities import RemoteProtocolError

from wiregate.engine.errors import AdapterError, CannotRun, Violation, stop_if_machine_fault
from wiregate.engine.patience import patiently
from wiregate.live.http_call import HttpConnection, whole_body
from wiregate.live.journal import Journal
from wiregate.live.manners import FRAGMENTS
from wiregate.live.mapping.message import Message
from wiregate.live.tls import ca_pem
from wiregate.live.trace import Entry
from wiregate.live.translated import details, restate, translator_of
from wiregate.live.websocket import WebSocket
from wiregate.live.wire import Wire
from wiregate_ref.loopback import is_loopback_host
from wiregate_ref.wire.dialing import open_local

RACE_DECOYS = 3
RACE_LEAD_SECONDS = 0.005  # For the server to take in what comes before the last bytes.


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


def _found_no_server(error: Exception) -> bool:
    """Nothing listens there, or not under a certificate that we were told to trust."""
    early = ConnectionRefusedError | FileNotFoundError | socket.gaierror | ssl.SSLError
    unroutable = (errno.ENETUNREACH, errno.EHOSTUNREACH, errno.EADDRNOTAVAIL)
    return isinstance(error, early) or (
        isinstance(error, OSError)
        and (error.errno in unroutable or str(error).startswith("Multiple exceptions"))
    )


class Dialer:
    def __init__(self, journal: Journal, cleanup: AsyncExitStack) -> None:
        self._journal, self._cleanup = journal, cleanup
        self._server = journal.context.server
        self._idle: dict[object, list[HttpConnection]] = {}

    @property
    def _tls(self) -> ssl.SSLContext:
        return _client_tls(self._server.ca_file if self._server else None)

    @asynccontextmanager
    async def _reaching(self, url: httpx.URL) -> AsyncIterator[None]:
        # A URL may come from the implementation; only the user's own may leave loopback.
        named = self._server is not None and url.host == httpx.URL(self._server.url).host
        if not (named or is_loopback_host(url.host)):
            raise Violation(f"the implementation pointed off loopback, at {url.host}")
        try:
            with self._journal.expecting():
                async with patiently(self._journal.context.patience):
                    yield
        except (OSError, httpx.HTTPError, RemoteProtocolError) as error:
            stop_if_machine_fault(error)
            why = str(error) or type(error).__name__
            if self._server and _found_no_server(error):
                raise CannotRun(f"cannot connect to the server at --url: {why}") from None
            message = f"no answer from the server for {url.path}: {why}"
            raise Unreachable(message, timed_out=isinstance(error, TimeoutError)) from None

    async def _connect(self, url: httpx.URL, caller: str, local_path: str | None = None) -> Wire:
        secure, wire = url.scheme in ("wss", "https"), Wire(self._journal, caller, "server")
        port, tls = url.port or (443 if secure else 80), self._tls if secure else None
        if local_path:
            await open_local(lambda: wire, local_path)
        else:
            loop = asyncio.get_running_loop()
            await loop.create_connection(lambda: wire, url.host, port, ssl=tls)
        self._cleanup.callback(wire.abort)
        return wire

    async def line(self, url: str, caller: str = "runner") -> HttpConnection:
        """A connection of its own, on which a case writes what no HTTP client would."""
        async with self._reaching(parsed := httpx.URL(url)):
            return HttpConnection(await self._connect(parsed, caller))

    async def answer(self, line: HttpConnection, request: httpx.Request) -> httpx.Response:
        """To a request that a case wrote on a `line`. Its body is still to be read."""
        async with self._reaching(request.url):
            return await line.response(request, lambda: None)

    async def _ask(self, request: httpx.Request, caller: str, chunked: bool) -> httpx.Response:
        idle = self._idle.setdefault((request.url.scheme, request.url.netloc), [])
        idle[:] = [connection for connection in idle if connection.reusable]
        kept = bool(idle)
        connection = (
            idle.pop() if kept else HttpConnection(await self._connect(request.url, caller))
        )
        connection.wire.near = caller
        connection.wire.write(connection.encode(request, chunked))
        try:
            response = await connection.response(request, lambda: idle.append(connection))
        except BaseException as error:
            # A server may close an idle connection at any time.
            stale = isinstance(error, ConnectionError) and kept and connection.wire.closed
            connection.wire.abort()
            if not stale:
                raise
            return await self._ask(request, caller, chunked)
        if chunked and response.status_code == httpx.codes.LENGTH_REQUIRED:
            connection.wire.abort()  # HTTP lets a server ask for a length.
            return await self._ask(request, caller, chunked=False)
        return response

    async def stream(
        self, method: str, url: str, caller: str = "runner", **options: Any
    ) -> httpx.Response:
        """A response whose body is still to be read. `options` are those of `httpx.Request`."""
        request = httpx.Request(method, url, **options)
        async with self._reaching(request.url):
            return await self._ask(request, caller, FRAGMENTS in self._journal.manners)

    async def _whole(self, response: httpx.Response) -> httpx.Response:
        async with self._reaching(response.url):
            body = await whole_body(response.aiter_raw())
        status, headers, request = response.status_code, response.headers, response.request
        return httpx.Response(status, headers=headers, content=body, request=request)

    async def request(
        self, method: str, url: str, caller: str = "runner", **options: Any
    ) -> httpx.Response:
        return await self._whole(await self.stream(method, url, caller, **options))

    async def race(
        self,
        requests: Sequence[httpx.Request],
        caller: str = "runner",
        cue: asyncio.Event | None = None,
        decoy: httpx.Request | None = None,
    ) -> list[httpx.Response]:
        """Each goes on its own connection, all but its last byte, and then those bytes at once.

        So they end in the same turn of the server's loop, and a race of one tick shows every time.
        With `cue`, the last bytes wait for it, so that they can race something else.

        On a busy machine the first of those bytes may hand the server our core, and it is done
        with that request before we write the next. It spends that turn on a harmless `decoy`.
        """
        decoys = [decoy] * RACE_DECOYS if decoy else []
        requests = [*decoys, *requests]
        async with self._reaching(requests[0].url):
            lines = [HttpConnection(await self._connect(each.url, caller)) for each in requests]
            encoded = [line.encode(each) for line, each in zip(lines, requests, strict=True)]
            for line, data in zip(lines, encoded, strict=True):
                line.wire.transport.write(data[:-1])
            await (cue.wait() if cue else asyncio.sleep(RACE_LEAD_SECONDS))
            for line, data in zip(lines, encoded, strict=True):
                line.wire.transport.write(data[-1:])
            pairs = zip(lines, requests, strict=True)
            heads = [await line.response(each, line.wire.close) for line, each in pairs]
        return [await self._whole(head) for head in heads][len(decoys) :]

    async def websocket(
        self,
        url: str,
        headers: Mapping[str, str] | Sequence[tuple[str, str]] = (),
        caller: str = "runner",
        local_path: str | None = None,
        cue: asyncio.Event | None = None,
        deflate: bool = False,
        over: Wire | None = None,
    ) -> Upgrade:
        """Try an upgrade. With `local_path`, over that Unix socket or named pipe.

        With `cue`, it connects now and asks only then, so that it can race something else.
        With `deflate`, it offers compression, and uses it if the server agrees.
        With `over`, it asks on that connection, which is open already.
        """
        parsed = httpx.URL(url)
        async with self._reaching(parsed):
            wire = over or await self._connect(parsed, caller, local_path)
            if cue:
                await cue.wait()
            return await self._upgrade(wire, parsed, httpx.Headers(headers), deflate)

    async def _upgrade(
        self, wire: Wire, url: httpx.URL, headers: httpx.Headers, deflate: bool = False
    ) -> Upgrade:
        handshake = H11Handshake(ConnectionType.CLIENT)
        ours = Message(b"", headers.multi_items(), "GET", url.raw_path.decode())
        translator = translator_of(self._journal)
        call, real = translator.calls.to_wire(ours) if translator else (None, ours)
        asked, target = wire.sent(kind="request", **details(real)), real.target
        frames = translator.frames if translator and call else None
        if call:
            restate(asked, **details(ours))
            headers = httpx.Headers(real.headers, encoding=headers.encoding)
        offered = headers.get_list("sec-websocket-protocol", split_commas=True)
        others = [pair for pair in headers.raw if pair[0].lower() != b"sec-websocket-protocol"]
        request = events.Request(
            url.netloc.decode(),
            target,
            extra_headers=others,
            subprotocols=offered,
            extensions=[PerMessageDeflate()] if deflate else [],
        )
        wire.write(handshake.send(request))
        refusal: Entry | None = None
        while data := await wire.read():
            handshake.receive_data(data)
            for event in handshake.events():
                if isinstance(event, events.RejectConnection):
                    fields = [(n.decode("latin-1"), v.decode("latin-1")) for n, v in event.headers]
                    status = event.status_code
                    refusal = wire.received("", "response", status=status, headers=fields, on=asked)
                elif refusal and isinstance(event, events.RejectData):
                    refusal.body = refusal.text + event.data.decode(errors="replace")
                elif handshake.connection:
                    wire.received("", "response", status=101, on=asked)
                    opened = WebSocket(wire, handshake.connection, asked, frames)
                    self._cleanup.callback(self._journal.background(opened.pump()).cancel)
                    return Upgrade(101, opened)
            if refusal:  # With as much of its body as came with it.
                wire.close()
                return Upgrade(refusal.status, None)
        raise ConnectionError("it closed the connection during the upgrade")
