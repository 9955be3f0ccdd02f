"""The relay, as an ASGI app: the routes that a device uses, and the owner's socket."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import urlencode

from starlette.applications import Starlette
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from wiregate_ref.clock import Clock
from wiregate_ref.pairing.approval import APPROVAL_ROUTE, ApprovalPage, SignedIn, read_body
from wiregate_ref.pairing.binding import Binding, JsonObject, json_object
from wiregate_ref.pairing.ledger import Device, Ledger, Terms
from wiregate_ref.pairing.messages import Claim, Start, parse
from wiregate_ref.pairing.switchboard import Party, Switchboard
from wiregate_ref.refusal import Refusal

OWNER_ROUTE = "/ws/owner"
MAX_QUEUED_MESSAGES = 1024
POLICY_VIOLATION = 1008


class Relay:
    """`signed_in` names the owner behind a request, if any. Signing in is not the relay's job."""

    def __init__(self, clock: Clock, signed_in: SignedIn, binding: Binding, terms: Terms) -> None:
        self._signed_in, self._binding = signed_in, binding
        self.ledger = Ledger(clock, terms)
        self.switchboard = Switchboard(self.ledger, binding)
        self.page = ApprovalPage(self.ledger, self.switchboard, signed_in)
        routes = binding.routes
        self.app = Starlette(
            routes=[
                Route(routes.start, self._posted(self._start), methods=["POST"]),
                Route(routes.claim, self._posted(self._claim), methods=["POST"]),
                Route(routes.session, self._session),
                WebSocketRoute(routes.control, self._control),
                WebSocketRoute(OWNER_ROUTE, self._owner_app),
                Route(APPROVAL_ROUTE, self.page.respond, methods=["GET", "POST"]),
            ]
        )

    def _json(self, message: JsonObject, status: int = 200) -> Response:
        return JSONResponse(self._binding.to_wire(message), status, {"cache-control": "no-store"})

    def _posted(
        self, handle: Callable[[Request, JsonObject], JsonObject]
    ) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            try:
                message = self._binding.decode_request(await read_body(request))
                reply = handle(request, message)
            except Refusal as refusal:
                return self._json({"error": refusal.reason}, self._binding.status(refusal.reason))
            return self._json(reply)

        return endpoint

    def _start(self, request: Request, message: JsonObject) -> JsonObject:
        pairing = self.ledger.start(parse(Start, message, "invalid_request"))
        page = str(request.base_url).rstrip("/") + APPROVAL_ROUTE
        return {
            "device_code": pairing.device_code,
            "user_code": pairing.user_code,
            "verification_uri": page,
            "verification_uri_complete": f"{page}?{urlencode({'code': pairing.user_code})}",
            "expires_in": self.ledger.terms.lifetime_s,
            "interval": self.ledger.terms.interval_s,
        }

    def _claim(self, _request: Request, message: JsonObject) -> JsonObject:
        claim = parse(Claim, message, "invalid_request")
        if claim.grant_type != self._binding.grant_type:
            raise Refusal("invalid_request", "not the device grant")
        return {"access_token": self.ledger.claim(claim), "token_type": "Bearer"}

    def _authenticated(self, connection: HTTPConnection) -> Device | None:
        scheme, _, bearer = connection.headers.get("authorization", "").partition(" ")
        return self.ledger.device(bearer.strip()) if scheme.lower() == "bearer" else None

    async def _session(self, request: Request) -> Response:
        if device := self._authenticated(request):
            return self._json({"owner": device.owner, "device_id": device.id})
        response = self._json({"error": "invalid_token"}, 401)
        response.headers["www-authenticate"] = 'Bearer error="invalid_token"'
        return response

    async def _control(self, socket: WebSocket) -> None:
        device = self._authenticated(socket)
        if device is None:
            return await socket.close(POLICY_VIOLATION)
        return await self._converse(socket, device.owner, device, self.switchboard.from_device)

    async def _owner_app(self, socket: WebSocket) -> None:
        def forward(sender: Party, message: JsonObject) -> None:
            request = self._binding.from_wire(message)
            try:
                self.switchboard.from_owner(sender.owner, str(request.get("device_id")), message)
            except Refusal:
                failure = {"type": "failure", "id": request.get("id"), "error": "unavailable"}
                sender.deliver(self._binding.to_wire(failure))

        owner = self._signed_in(socket)
        # A browser sends cookies with an upgrade, whichever site asks for it.
        origin = socket.headers.get("origin")
        if owner is None or (origin and origin.partition("://")[2] != socket.url.netloc):
            return await socket.close(POLICY_VIOLATION)
        return await self._converse(socket, owner, None, forward)

    async def _converse(
        self,
        socket: WebSocket,
        owner: str,
        device: Device | None,
        forward: Callable[[Party, JsonObject], None],
    ) -> None:
        outbox: asyncio.Queue[JsonObject] = asyncio.Queue()
        over = asyncio.Event()

        def deliver(message: JsonObject) -> None:
            if outbox.qsize() < MAX_QUEUED_MESSAGES:
                return outbox.put_nowait(message)
            return over.set()

        async def write() -> None:
            with suppress(WebSocketDisconnect):
                while True:
                    await socket.send_text(json.dumps(await outbox.get()))

        async def read() -> None:
            while (frame := await socket.receive())["type"] == "websocket.receive":
                if message := json_object(frame.get("text") or ""):
                    forward(party, message)

        party = Party(owner, device, deliver, over.set)
        # Connected before the first wait, so that a revocation during the upgrade is not missed.
        with self.switchboard.connected(party):
            await socket.accept()
            tasks = [asyncio.create_task(work) for work in (read(), write(), over.wait())]
            try:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in tasks:
                    task.cancel()
        if over.is_set():
            with suppress(WebSocketDisconnect, RuntimeError):  # It may have gone meanwhile.
                await socket.close(POLICY_VIOLATION)
