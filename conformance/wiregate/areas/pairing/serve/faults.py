"""Faults for `serve relay`, made by wrapping the reference's app."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

    from wiregate_ref.pairing.binding import Binding

FAULTS = {
    "slow-down": "answers the second claim that it gets with slow_down",
    "lose-claim": "replaces each reply that holds a bearer with a gateway's 502",
    "session-5xx": "answers /auth/session with 503",
}


class Faulty:
    def __init__(self, app: "ASGIApp", binding: "Binding", fault: str) -> None:
        self._app, self._binding, self._fault = app, binding, fault
        self._claims = 0

    async def __call__(self, scope: "Scope", receive: "Receive", send: "Send") -> None:
        from starlette.responses import JSONResponse, Response

        binding, app = self._binding, self._app
        is_claim = scope["path"] == binding.routes.claim
        self._claims += is_claim
        if self._fault == "session-5xx" and scope["path"] == binding.routes.session:
            app = Response(status_code=503)
        elif self._fault == "slow-down" and is_claim and self._claims == 2:
            app = JSONResponse(binding.to_wire({"error": "slow_down"}), binding.status("slow_down"))
        elif self._fault == "lose-claim" and is_claim:
            held: list[Message] = []

            async def hold(message: "Message") -> None:
                held.append(message)

            await app(scope, receive, hold)
            body = b"".join(message.get("body", b"") for message in held)
            lost = "access_token" in binding.loads(body)
            passed_on = Response(body, held[0]["status"], media_type="application/json")
            app = Response(status_code=502) if lost else passed_on
        await app(scope, receive, send)
