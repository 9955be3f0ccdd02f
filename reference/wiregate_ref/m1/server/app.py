"""m1-agents as an ASGI app."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from wiregate_ref.m1 import protocol
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.event_stream import MEDIA_TYPE
from wiregate_ref.m1.messages import Callback, ExchangeRequest, read, read_fields, validate
from wiregate_ref.m1.server.agents import Agents, Session
from wiregate_ref.m1.server.jwks import RealmKeys
from wiregate_ref.m1.server.subject import Identity, check_subject, kid_of
from wiregate_ref.refusal import Refusal

MAX_BODY_BYTES = 16 * 1024 * 1024
MAX_FORM_BYTES = 64 * 1024
NO_STORE = {"cache-control": "no-store"}
_STATUS = {
    "invalid_token": 401,
    "not_found": 404,
    "conflict": 409,
    "too_large": 413,
    "temporarily_unavailable": 503,
}


def refused(_request: Request, error: Any) -> Response:
    status = _STATUS.get(error.reason, 400)
    headers = {"www-authenticate": "Bearer"} if status == 401 else {}
    return JSONResponse({"error": error.reason, "error_description": str(error)}, status, headers)


async def read_body(request: Request, limit: int) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise Refusal("too_large", f"the body is larger than {limit:,} bytes")
    except ClientDisconnect:
        raise Refusal("invalid_request", "the body was cut short") from None
    return bytes(body)


async def read_form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await read_body(request, MAX_FORM_BYTES)).decode(errors="replace")))


def _read_callback(body: bytes, binding: Binding) -> Callback:
    """A client that cuts output may leave half of a surrogate pair, which must lose no outcome."""
    try:
        return read(Callback, body, binding)
    except Refusal as refusal:
        if refusal.reason != "lone-surrogate":
            raise
    mended = json.dumps(json.loads(body), ensure_ascii=False).encode(errors="replace")
    return read(Callback, mended, binding)


async def _follow(session: Session, position: int) -> AsyncIterator[bytes]:
    grown = asyncio.Event()
    session.watchers.add(grown.set)
    try:
        while True:
            grown.clear()
            unsent, position = session.frames[position:], len(session.frames)
            if unsent:
                yield b"".join(unsent)
            await grown.wait()
    finally:
        session.watchers.discard(grown.set)


class _Routes:
    def __init__(self, agents: Agents, realm: RealmKeys) -> None:
        self._agents, self._realm = agents, realm
        self._binding, self._now_ms = agents.binding, agents.clock.now_ms

    def _caller(self, request: Request) -> Identity:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        bearer = token.strip() if scheme.lower() == "bearer" else ""
        return self._agents.tokens.check(bearer, "access", self._now_ms())

    async def _grant(self, request: Request) -> ExchangeRequest:
        try:
            if self._binding.exchange_body == "json":
                fields = read_fields(await read_body(request, MAX_FORM_BYTES), self._binding)
            else:
                fields = self._binding.from_wire(await read_form(request))
            return validate(ExchangeRequest, fields)
        except Refusal as refusal:
            raise Refusal("invalid_request", str(refusal)) from None

    async def exchange(self, request: Request) -> Response:
        grant, tokens = await self._grant(request), self._agents.tokens
        if grant.grant_type == "refresh_token":
            who = tokens.check(grant.refresh_token, "refresh", self._now_ms())
        elif grant.grant_type == protocol.TOKEN_EXCHANGE:
            token, realm = grant.subject_token, self._realm
            keys = await realm.including(kid_of(token))
            who = check_subject(token, keys, realm.issuer, self._binding, self._now_ms())
        else:
            raise Refusal("unsupported_grant_type", "use the token-exchange or refresh_token grant")
        issued = tokens.issue(who, self._now_ms())
        return JSONResponse(self._binding.to_wire(issued), headers=NO_STORE)

    async def chat(self, request: Request) -> Response:
        """No agent answers here; it only opens a session, or goes on with one."""
        who = self._caller(request)
        named = read_fields(await read_body(request, MAX_BODY_BYTES) or b"{}", self._binding)
        session = self._agents.session(who, str(named.get("session_id") or ""))
        return JSONResponse(self._binding.to_wire({"session_id": session.id}))

    async def bootstrap(self, request: Request) -> Response:
        self._caller(request)  # Every signed-in user gets the keys.
        keys = self._agents.keyring.bootstrap(self._now_ms())
        return JSONResponse(self._binding.to_wire(keys), headers=NO_STORE)

    async def stream(self, request: Request) -> Response:
        session = self._agents.session(self._caller(request), request.path_params["id"])
        position = session.resume_point(request.headers.get("last-event-id", ""))
        return StreamingResponse(_follow(session, position), 200, NO_STORE, MEDIA_TYPE)

    async def callback(self, request: Request) -> Response:
        who = self._caller(request)
        callback = _read_callback(await read_body(request, MAX_BODY_BYTES), self._binding)
        self._agents.record(who, request.path_params["id"], callback)
        return JSONResponse({})


async def _answer_refusal(request: Request, error: Any) -> Response:
    return refused(request, error)  # Starlette would run a plain function in a thread.


def agents_app(agents: Agents, realm: RealmKeys) -> Starlette:
    routes = _Routes(agents, realm)
    return Starlette(
        routes=[
            Route(protocol.EXCHANGE, routes.exchange, methods=["POST"]),
            Route(protocol.CHAT, routes.chat, methods=["POST"]),
            Route(protocol.BOOTSTRAP, routes.bootstrap),
            Route(protocol.STREAM + "{id}", routes.stream),
            Route(protocol.CALLBACKS + "{id}", routes.callback, methods=["POST"]),
        ],
        exception_handlers={Refusal: _answer_refusal},
    )
