"""A scripted HTTP and WebSocket server on loopback."""

import asyncio
import inspect
import ipaddress
import ssl
import sys
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

import h11

from wiregate.engine.errors import CannotRun, NotCovered, Violation, stop_if_machine_fault
from wiregate.live.exchange import Exchange
from wiregate.live.journal import Inbox, Journal
from wiregate.live.server_tls import ServerTls
from wiregate.live.tls import LOOPBACK_NAMES, Certificate, server_context
from wiregate.live.wire import MAX_MESSAGE_BYTES, Wire

Handler = Callable[[Exchange], Any]

_lenders: dict[int, "Peer"] = {}  # By port.


class Peer:
    """Requests go to the newest matching route; the rest wait in `unrouted` for the case.

    With `tls`, a connection is counted before its handshake, so a refused certificate shows.
    """

    def __init__(
        self,
        journal: Journal,
        name: str,
        caller: str,
        tls: ssl.SSLContext | None,
    ) -> None:
        self._journal, self._tls = journal, tls
        self.name, self._caller = name, caller
        self._routes: list[tuple[str, str, Handler | None]] = []
        self._listeners: list[Any] = []
        self._tasks: dict[Wire, asyncio.Task[None]] = {}
        self._borrower: Peer | None = None
        self.host, self.port = "", 0
        self.mute = False  # It reads whatever comes, such as a TLS hello, and answers nothing.
        self.connections: list[Wire] = []
        self.requests: list[Exchange] = []
        self.unrouted: Inbox[Exchange] = Inbox(journal)

    def url(self, scheme: str = "http", host: str | None = None) -> str:
        """Its origin; `http` and `ws` become `https` and `wss` under TLS."""
        host = host or (f"[{self.host}]" if ":" in self.host else self.host)
        return f"{scheme}{'s' if self._tls else ''}://{host}:{self.port}"

    def present(self, certificate: Certificate, names: tuple[str, ...] = LOOPBACK_NAMES) -> None:
        """Its new connections are under TLS, with this certificate for these names."""
        self._tls = server_context(certificate, own=names)
        self._journal.note(f"the certificate of {self.name}: {certificate}, for {' '.join(names)}")

    def close_connections(self, but: Wire | None = None) -> None:
        """So that the caller's next request needs a new one."""
        for wire in self.connections:
            if not (wire.closed or wire is but):
                self._tasks[wire].cancel()  # asyncio trips on a close during a TLS handshake.
                wire.close()

    def route(self, method: str, path_glob: str, handler: Handler | None) -> None:
        """With no handler, such requests go back to `unrouted`."""
        self._routes.insert(0, (method, path_glob, handler))

    def seen(self, path_glob: str) -> list[Exchange]:
        return [request for request in self.requests if fnmatchcase(request.path, path_glob)]

    async def take(self, path_glob: str = "*", extra_seconds: float = 0) -> Exchange:
        return await self.unrouted.take(
            f"a request to {self.name} for {path_glob}",
            lambda request: fnmatchcase(request.path, path_glob),
            extra_seconds,
        )

    async def listen(self, host: str = "127.0.0.1", port: int = 0) -> None:
        if not ipaddress.ip_address(host).is_loopback:
            raise ValueError("peers bind loopback only")
        if lender := _lenders.get(port):
            lender._hang_up()
            lender._borrower, self.host, self.port = self, lender.host, port
            return
        try:
            server = await asyncio.get_running_loop().create_server(self._protocol, host, port)
        except OSError as error:
            stop_if_machine_fault(error)
            if port or host == "127.0.0.1":
                raise CannotRun(f"cannot listen on {host}:{port}: {error.strerror}") from None
            raise NotCovered(f"this machine cannot listen on {host}") from None
        if not server.sockets:  # asyncio passes over a family that the system lacks.
            raise NotCovered(f"this machine cannot listen on {host}")
        self._listeners.append(server)
        self.host, self.port = host, server.sockets[0].getsockname()[1]

    def lend_its_port(self) -> None:
        """Another peer that listens on it gets the calls until it closes. No caller is refused."""
        _lenders[self.port] = self

    @property
    def borrows_its_port(self) -> bool:
        """Then the server was started by this run, and has known this port all its life."""
        return self.port in _lenders

    async def listen_local(self, path: str) -> None:
        """On a Unix socket, or on Windows a named pipe."""
        loop: Any = asyncio.get_running_loop()
        if sys.platform == "win32":
            self._listeners += await loop.start_serving_pipe(self._protocol, path)
        else:
            self._listeners.append(await loop.create_unix_server(self._protocol, path))

    async def close(self) -> None:
        if (lender := _lenders.get(self.port)) is self:
            del _lenders[self.port]
        elif lender and lender._borrower is self:
            lender._borrower = None
        for listener in self._listeners:
            listener.close()
        self._hang_up()
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        for held in (self._tasks, self._routes, self.connections, self.requests):
            held.clear()  # Each is part of a cycle, which only the garbage collector would free.

    def _hang_up(self) -> None:
        for wire in self.connections:
            wire.abort()

    def _protocol(self) -> asyncio.Protocol:
        if self._borrower:
            return self._borrower._protocol()
        self._journal.activity += 1
        wire = Wire(self._journal, self.name, self._caller)
        wire.on_open, wire.mid_message = self._connected, True
        return ServerTls(self._tls, wire) if self._tls and not self.mute else wire

    def _connected(self, wire: Wire) -> None:
        self.connections.append(wire)
        self._journal.stir()
        self._tasks[wire] = asyncio.create_task(self._serve(wire))

    async def _serve(self, wire: Wire) -> None:
        try:
            await self._converse(wire)
        except OSError:
            wire.received("(connection failed: closed)")
        except h11.RemoteProtocolError as error:
            wire.received(f"(not HTTP: {error})")
        except Exception as error:
            self._journal.abort(error)
        finally:
            wire.close()

    async def _converse(self, wire: Wire) -> None:
        while self.mute and await wire.read():
            wire.mid_message = False
            self._journal.stir()
        http = h11.Connection(h11.SERVER)
        while exchange := await self._read_request(wire, http):
            await self._dispatch(exchange)
            if not exchange.answered.is_set():
                await self._await_answer(exchange, http)
            if exchange.socket:
                return await exchange.socket.pump()
            if (http.our_state, http.their_state) != (h11.DONE, h11.DONE):
                break
            http.start_next_cycle()
        return None

    async def _await_answer(self, exchange: Exchange, http: h11.Connection) -> None:
        """Keep reading meanwhile, so that a case can see the caller hang up."""

        async def watch() -> None:
            while data := await exchange.wire.read():
                http.receive_data(data)
            exchange.answered.set()

        watcher = asyncio.create_task(watch())
        try:
            await exchange.answered.wait()
        finally:
            watcher.cancel()
            await asyncio.wait([watcher])

    async def _read_request(self, wire: Wire, http: h11.Connection) -> Exchange | None:
        request, body = None, bytearray()
        while len(body) <= MAX_MESSAGE_BYTES:
            event = http.next_event()
            if event is h11.NEED_DATA:
                http.receive_data(await wire.read())
                wire.mid_message = True
            elif isinstance(event, h11.Request):
                request = event
            elif isinstance(event, h11.Data):
                body += event.data
            elif isinstance(event, h11.EndOfMessage) and request:
                wire.mid_message = False
                return Exchange(wire, http, request, bytes(body))
            else:
                return None
        raise Violation("a request body is larger than 32 MiB")

    async def _dispatch(self, exchange: Exchange) -> None:
        if exchange.answer_as_the_binding_says():
            return
        self.requests.append(exchange)
        handlers = (
            handler
            for method, path_glob, handler in self._routes
            if method in (exchange.method, "*") and fnmatchcase(exchange.path, path_glob)
        )
        result = (next(handlers, None) or self.unrouted.put)(exchange)
        if inspect.isawaitable(result):
            await result
