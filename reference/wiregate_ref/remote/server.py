"""An app server on loopback: a bearer, the health routes, the reads and one bounded queue."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from websockets import http11
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed

from wiregate_ref.remote import rpc
from wiregate_ref.remote.sessions import Session, http_answer
from wiregate_ref.retry import OVERLOADED
from wiregate_ref.transport import BUGS_ONLY_LOGGER

QUEUE_SLOTS = 128

_Work = tuple[ServerConnection, Session, rpc.Request]


def overloaded(request: rpc.Request) -> rpc.Reply:
    return rpc.error_reply(request.id, OVERLOADED, "Server overloaded; retry later.")


class AppServer:
    def __init__(self, token: str) -> None:
        self.token = token
        self._queue: asyncio.Queue[_Work] = asyncio.Queue(QUEUE_SLOTS)

    @asynccontextmanager
    async def listening(self, port: int = 0) -> AsyncIterator[str]:
        """Yields its URL."""
        async with serve(
            self._converse,
            "127.0.0.1",
            port,
            process_request=self.admit,
            compression=None,
            ping_interval=None,
            close_timeout=0.1,
            max_size=rpc.MAX_MESSAGE_BYTES,
            logger=BUGS_ONLY_LOGGER,
        ) as server:
            worker = asyncio.create_task(self._work())
            try:
                yield f"ws://127.0.0.1:{next(iter(server.sockets)).getsockname()[1]}"
            finally:
                worker.cancel()

    async def admit(
        self, connection: ServerConnection, request: http11.Request
    ) -> http11.Response | None:
        authorization = request.headers.get_all("Authorization")
        answer = http_answer(self.token, request.path, authorization, "Origin" in request.headers)
        return connection.respond(*answer) if answer else None

    async def serve(
        self, connection: ServerConnection, session: Session, request: rpc.Request
    ) -> None:
        await connection.send(rpc.encode(session.answer(request)))

    async def _converse(self, connection: ServerConnection) -> None:
        session = Session()
        with suppress(ConnectionClosed):
            async for data in connection:
                request = rpc.parse_message(data)
                if not isinstance(request, rpc.Request):
                    continue
                try:
                    self._queue.put_nowait((connection, session, request))
                except asyncio.QueueFull:
                    await connection.send(rpc.encode(overloaded(request)))

    async def _work(self) -> None:
        while True:
            with suppress(ConnectionClosed):
                await self.serve(*await self._queue.get())
