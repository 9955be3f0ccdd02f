"""The reference app server, with one named fault put in front of it."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from websockets import http11
from websockets.asyncio.server import ServerConnection

from wiregate.live.serve import Faults
from wiregate_ref.remote import rpc
from wiregate_ref.remote.server import AppServer, overloaded
from wiregate_ref.remote.sessions import Session
from wiregate_ref.wire.rpc import INVALID_REQUEST


@dataclass(frozen=True)
class Turn:
    """A request after start-up, and the reply that it should get."""

    number: int
    request: rpc.Request
    reply: str
    previous_reply: str

    @property
    def overload(self) -> str:
        return rpc.encode(overloaded(self.request))


# What is sent in place of a reply; a list is a message in fragments. None for an earlier fault.
FAULTS = Faults[Callable[[Turn], list[str | list[str]]] | None]()
FAULTS.add("5xx", "answer every HTTP request with 503")(None)
FAULTS.add("redirect", "answer every HTTP request with 307")(None)
FAULTS.add("rotate", "accept the token once, and then no more")(None)
FAULTS.add("stall-handshake", "answer no HTTP request")(None)
FAULTS.add("stall-initialize", "upgrade, and then answer nothing")(None)
FAULTS.add("echo-token", "refuse initialize and close, both with the token in the text")(None)
FAULTS.add("drop", "after start-up, drop the connection at the next request")(None)
FAULTS.add("overload", "after start-up, refuse two requests in three with -32001")(
    lambda turn: [turn.overload if turn.number % 3 else turn.reply]
)
FAULTS.add("overload-always", "after start-up, refuse every request with -32001")(
    lambda turn: [turn.overload]
)
FAULTS.add("malformed", 'after start-up, answer with the code "-32001" as a string')(
    lambda turn: [turn.overload.replace(":-32001", ':"-32001"')]
)
FAULTS.add("stall", "after start-up, answer nothing but pings")(lambda _turn: [])
FAULTS.add("truncate", "after start-up, send half of each reply")(
    lambda turn: [turn.reply[: len(turn.reply) // 2]]
)
FAULTS.add("split", "after start-up, send each reply one character a fragment")(
    lambda turn: [list(turn.reply)]
)
FAULTS.add("duplicate", "after start-up, send each reply twice")(lambda turn: [turn.reply] * 2)
FAULTS.add("reorder", "after start-up, keep each odd reply back until the next is sent")(
    lambda turn: [] if turn.number % 2 else [turn.reply, turn.previous_reply]
)


class FaultyAppServer(AppServer):
    """A fault in a reply spares each connection's start-up, so that a client gets to meet it."""

    def __init__(self, token: str, fault: str | None) -> None:
        super().__init__(token)
        self._fault, self._spoil = fault, FAULTS.get(fault) if fault else None
        self._started: dict[Session, tuple[count[int], str]] = {}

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
        if self._fault == "echo-token":
            refusal = rpc.error_reply(request.id, INVALID_REQUEST, f"bad token {self.token}")
            await connection.send(rpc.encode(refusal))
            # A close reason holds at most 123 bytes.
            await connection.close(1008, f"bad token {self.token}"[:123])
        elif session in self._started and self._fault == "drop":
            connection.transport.abort()
        elif session in self._started and self._spoil:
            (numbers, previous), reply = self._started[session], rpc.encode(session.answer(request))
            self._started[session] = numbers, reply
            for message in self._spoil(Turn(next(numbers), request, reply, previous)):
                await connection.send(message)
        elif self._fault != "stall-initialize":
            if request.method == "account/read" and self._fault:
                self._started[session] = count(1), ""
            await super().serve(connection, session, request)
