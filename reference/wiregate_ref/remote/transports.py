"""What carries messages: a WebSocket to a remote server, or the pipes of a local one."""

import asyncio
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from wiregate_ref.remote.failures import Failure
from wiregate_ref.remote.network import Network, Route
from wiregate_ref.remote.rpc import MAX_MESSAGE_BYTES
from wiregate_ref.wire import dialing


class Transport(Protocol):
    """`receive` raises EOFError at the end, with whatever reason the peer gave."""

    pid: int | None

    async def send(self, text: str) -> None: ...

    async def receive(self) -> str | bytes: ...

    async def keep_alive(self) -> None: ...

    def abort(self) -> None: ...


class WebSocketTransport:
    pid: int | None = None

    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket

    async def send(self, text: str) -> None:
        with suppress(ConnectionClosed):  # `receive` reports it.
            await self._socket.send(text)

    async def receive(self) -> str | bytes:
        try:
            return await self._socket.recv()
        except ConnectionClosed as closed:
            raise EOFError(closed.rcvd.reason if closed.rcvd else "") from None

    async def keep_alive(self) -> None:
        with suppress(ConnectionClosed):
            await self._socket.pong()

    def abort(self) -> None:
        self._socket.transport.abort()


async def open_websocket(
    network: Network, route: Route, token: str, begin: Callable[[str], None]
) -> WebSocketTransport:
    """`begin` is told when `tls` and `upgrade` start."""
    endpoint = route.endpoint
    connected = await network.open(route)
    if endpoint.secure:
        begin("tls")
    try:
        socket = await dialing.open_websocket(
            f"{'wss' if endpoint.secure else 'ws'}://{endpoint.authority}{endpoint.path}",
            MAX_MESSAGE_BYTES,
            {"Authorization": f"Bearer {token}"},
            network.tls(endpoint),
            over=connected,
            on_connected=lambda: begin("upgrade"),
        )
    except (OSError, ValueError, WebSocketException) as error:
        failure = _classify(error)
    else:
        return WebSocketTransport(socket)
    raise failure  # Outside the handler, so that it does not keep the response as its context.


def _classify(error: BaseException) -> Failure:
    if isinstance(error, ssl.SSLCertVerificationError):
        return Failure("certificate", error.verify_message)
    if isinstance(error, ssl.SSLError):
        return Failure("network", "the other end does not speak TLS")
    answer = error if isinstance(error, InvalidStatus) else error.__cause__
    if isinstance(answer, InvalidStatus):
        status = answer.response.status_code
        return Failure("auth" if status in (401, 403) else "upgrade", status=status)
    if isinstance(error, OSError) or isinstance(answer, EOFError | OSError):
        return Failure("network", "the connection ended during the handshake")
    return Failure("upgrade", "the answer is not a WebSocket handshake")


class ProcessTransport:
    """A server that this client owns, with one message a line on its standard streams."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self._process, self._input, self._output = process, process.stdin, process.stdout
        self.pid: int | None = process.pid

    async def send(self, text: str) -> None:
        self._input.write(f"{text}\n".encode())

    async def receive(self) -> str | bytes:
        with suppress(ValueError):  # A line over the limit.
            if line := await self._output.readline():
                return line
        self.abort()
        await self._process.wait()
        raise EOFError

    async def keep_alive(self) -> None:
        pass

    def abort(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()


async def spawn(command: Sequence[str]) -> ProcessTransport:
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, limit=MAX_MESSAGE_BYTES
        )
    except OSError:
        raise Failure("initialize", "the local server did not start") from None
    return ProcessTransport(process)
