"""`serve app-server`: the reference, with one named fault put in front of it."""

import asyncio
import secrets
from itertools import count
from pathlib import Path
from typing import Annotated

import typer
from websockets import http11
from websockets.asyncio.server import ServerConnection

from wiregate.live.serve import FaultName, Port, announce, describe_fault, token_in, until_stopped
from wiregate_ref.remote import rpc
from wiregate_ref.remote.server import AppServer, overloaded
from wiregate_ref.remote.sessions import Session
from wiregate_ref.wire.rpc import INVALID_REQUEST

FAULTS = {
    "5xx": "answer every HTTP request with 503",
    "redirect": "answer every HTTP request with 307",
    "rotate": "accept the token once, and then no more",
    "stall-handshake": "answer no HTTP request",
    "stall-initialize": "upgrade, and then answer nothing",
    "echo-token": "refuse initialize and close, both with the token in the text",
    "drop": "after start-up, drop the connection at the next request",
    "overload": "after start-up, refuse two requests in three with -32001",
    "overload-always": "after start-up, refuse every request with -32001",
    "malformed": 'after start-up, answer with the code "-32001" as a string',
    "stall": "after start-up, answer nothing but pings",
    "truncate": "after start-up, send half of each reply",
    "split": "after start-up, send each reply one character a fragment",
    "duplicate": "after start-up, send each reply twice",
    "reorder": "after start-up, keep each odd reply back until the next is sent",
}
Fragments = str | list[str]  # Of one message.


class FaultyAppServer(AppServer):
    """A fault in a reply spares each connection's start-up, so that a client gets to meet it."""

    def __init__(self, token: str, fault: str | None) -> None:
        super().__init__(token)
        self._fault = fault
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
        elif session in self._started:
            for message in self._in_place_of_the_reply(session, request):
                await connection.send(message)
        elif self._fault != "stall-initialize":
            if request.method == "account/read" and self._fault:
                self._started[session] = count(1), ""
            await super().serve(connection, session, request)

    def _in_place_of_the_reply(self, session: Session, request: rpc.Request) -> list[Fragments]:
        (numbers, previous), reply = self._started[session], rpc.encode(session.answer(request))
        self._started[session] = numbers, reply
        number, overload = next(numbers), rpc.encode(overloaded(request))
        spoiled: dict[str | None, list[Fragments]] = {
            "overload": [overload if number % 3 else reply],
            "overload-always": [overload],
            "malformed": [overload.replace(":-32001", ':"-32001"')],
            "stall": [],
            "truncate": [reply[: len(reply) // 2]],
            "split": [list(reply)],
            "duplicate": [reply, reply],
            "reorder": [] if number % 2 else [reply, previous],
        }
        return spoiled.get(self._fault, [reply])


@until_stopped
async def serve(
    token_file: Annotated[
        Path, typer.Option(metavar="F", help="The bearer token. It is made if there is no file.")
    ] = Path(".wiregate/app-server.token"),
    port: Port = 0,
    fault: FaultName = None,
) -> None:
    """A signed-out Codex app server: the bearer, health routes, initialize and the reads."""
    about_fault, path = describe_fault(fault, FAULTS), token_file.absolute()
    async with FaultyAppServer(token_in(path), fault).listening(port) as url:
        await announce(f"listening on {url}", f"token file   {path}", *about_fault)
