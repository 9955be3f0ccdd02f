"""The reference app server, with one named fault wrapped around it."""

import asyncio
import json
import secrets
from collections.abc import Callable
from itertools import count

from websockets import http11
from websockets.asyncio.server import ServerConnection

from wiregate.areas.remote.serve.faults import FAULTS
from wiregate.live.serve import forever
from wiregate_ref.remote import rpc
from wiregate_ref.remote.server import AppServer, overloaded
from wiregate_ref.remote.sessions import Session

OVERLOADS_PER_RESULT = 2


class FaultyAppServer(AppServer):
    """A fault in a reply spares each connection's start-up, so that a client gets to meet it."""

    def __init__(self, token: str, fault: str | None) -> None:
        assert fault is None or fault in FAULTS
        super().__init__(token)
        self._fault = fault
        self._started: set[Session] = set()
        self._requests = count(1)
        self._kept_back: dict[Session, str] = {}

    async def admit(
        self, connection: ServerConnection, request: http11.Request
    ) -> http11.Response | None:
        match self._fault:
            case "5xx":
                return connection.respond(503, "unavailable")
            case "redirect":
                response = connection.respond(307, "")
                response.headers["Location"] = "/moved"
                return response
            case "stall-handshake":
                await asyncio.shield(connection.connection_lost_waiter)
        refusal = await super().admit(connection, request)
        if self._fault == "rotate" and refusal is None:
            self.token = secrets.token_urlsafe(32)
        return refusal

    async def serve(
        self, connection: ServerConnection, session: Session, request: rpc.Request
    ) -> None:
        if session in self._started:
            return await self._serve_badly(connection, session, request)
        if self._fault == "stall-initialize":
            return None
        if self._fault == "echo-token":
            refusal = rpc.error_reply(request.id, rpc.INVALID_REQUEST, f"bad token {self.token}")
            await connection.send(rpc.encode(refusal))
            # A close reason holds at most 123 bytes.
            return await connection.close(1008, f"bad token {self.token}"[:123])
        if request.method == "account/read" and self._fault:
            self._started.add(session)
        return await super().serve(connection, session, request)

    async def _serve_badly(
        self, connection: ServerConnection, session: Session, request: rpc.Request
    ) -> None:
        if self._fault == "drop":
            return connection.transport.abort()
        for message in self._messages(session, request):
            await connection.send(list(message) if self._fault == "split" else message)
        return None

    def _messages(self, session: Session, request: rpc.Request) -> list[str]:
        reply = rpc.encode(session.answer(request))
        match self._fault:
            case "overload" if next(self._requests) % (OVERLOADS_PER_RESULT + 1):
                return [rpc.encode(overloaded(request))]
            case "overload-always":
                return [rpc.encode(overloaded(request))]
            case "malformed":
                error = {"code": "-32001", "message": "Server overloaded; retry later."}
                return [json.dumps({"id": request.id, "error": error})]
            case "stall":
                return []
            case "truncate":
                return [reply[: len(reply) // 2]]
            case "duplicate":
                return [reply, reply]
            case "reorder" if session in self._kept_back:
                return [reply, self._kept_back.pop(session)]
            case "reorder":
                self._kept_back[session] = reply
                return []
        return [reply]


async def run_app_server(
    token: str, port: int, fault: str | None, announce: Callable[[str], None]
) -> None:
    async with FaultyAppServer(token, fault).listening(port) as url:
        announce(url)
        await forever()
