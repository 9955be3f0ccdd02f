"""Faults for `serve relay`. Each answers a request in place of the reference's app, or lets it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wiregate.live.serve import Faults
from wiregate_ref.pairing.binding import Binding


@dataclass
class FaultyRelay:
    app: ASGIApp
    binding: Binding
    fault: "Fault"
    claims: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.claims += scope["path"] == self.binding.routes.claim
        await (await self.fault(self, scope, receive) or self.app)(scope, receive, send)


Fault = Callable[[FaultyRelay, Scope, Receive], Awaitable[Response | None]]
FAULTS = Faults[Fault]()


@FAULTS.add("slow-down", "answers the second claim that it gets with slow_down")
async def _slow_down(relay: FaultyRelay, scope: Scope, _receive: Receive) -> Response | None:
    binding = relay.binding
    if scope["path"] != binding.routes.claim or relay.claims != 2:
        return None
    return JSONResponse(binding.to_wire({"error": "slow_down"}), binding.status("slow_down"))


@FAULTS.add("lose-claim", "replaces each reply that holds a bearer with a gateway's 502")
async def _lose_claim(relay: FaultyRelay, scope: Scope, receive: Receive) -> Response | None:
    if scope["path"] != relay.binding.routes.claim:
        return None
    held: list[Message] = []

    async def hold(message: Message) -> None:
        held.append(message)

    await relay.app(scope, receive, hold)
    body = b"".join(message.get("body", b"") for message in held)
    if "access_token" in relay.binding.loads(body):
        return Response(status_code=502)
    return Response(body, held[0]["status"], media_type="application/json")


@FAULTS.add("session-5xx", "answers /auth/session with 503")
async def _session_5xx(relay: FaultyRelay, scope: Scope, _receive: Receive) -> Response | None:
    return Response(status_code=503) if scope["path"] == relay.binding.routes.session else None
