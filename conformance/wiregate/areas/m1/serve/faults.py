"""Faults for `serve m1`, injected around the reference's app and onto its streams."""

from functools import partial
from typing import Any

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wiregate.live.serve import say
from wiregate_ref.m1 import protocol
from wiregate_ref.m1.server.agents import Agents, Session

ROUTES = {
    "exchange": protocol.EXCHANGE,
    "chat": protocol.CHAT,
    "bootstrap": protocol.BOOTSTRAP,
    "stream": protocol.STREAM,
    "callback": protocol.CALLBACKS,
}
STATUSES = {"5xx": 503, "overload": 429, "401": 401}
REQUEST_FAULTS = (*STATUSES, "drop", "stall", "truncate", "split")
# Each is a wrong way to send a signed action and its approval, with what a client should do.
ACTION_FAULTS = {"forged": "reject it", "expired": "reject it"}
ACTION_FAULTS |= {"duplicate": "run it once", "reorder": "run it"}


def _hang_up(send: Any) -> None:
    """ASGI has no message for this, but `send` is a method of uvicorn's connection."""
    send.__self__.transport.close()


def _spoiled(fault: str | None, send: Send) -> Send:
    async def spoil(message: Message) -> None:
        body = message.get("body")
        if body and fault == "truncate":
            await send({**message, "body": body[: len(body) // 2], "more_body": True})
            _hang_up(send)
        elif body and fault == "split":
            for at in range(len(body)):
                await send({**message, "body": body[at : at + 1], "more_body": True})
            await send({**message, "body": b""})
        else:
            await send(message)

    return spoil


class Faulty:
    """Gives the next request on a route the fault that was set for it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._next: dict[str, str] = {}
        self._streams: list[Send] = []

    def set(self, fault: str, route: str) -> None:
        """A fault for the stream ends the open ones, so that the next request comes soon."""
        if route == "stream":
            for send in self._streams:
                _hang_up(send)
            if fault == "drop" and self._streams:
                return
        self._next[route] = fault

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = next((name for name, path in ROUTES.items() if scope["path"].startswith(path)), "")
        fault = self._next.pop(route, None)
        if fault:
            say(f"fault {fault} on {route}")
        if fault in STATUSES:
            return await JSONResponse({"error": "injected"}, STATUSES[fault])(scope, receive, send)
        if fault == "drop":
            _hang_up(send)
        if route == "stream":
            self._streams.append(send)
        try:
            if fault not in ("drop", "stall"):
                await self._app(scope, receive, _spoiled(fault, send))
            while fault in ("drop", "stall", "truncate"):
                if (await receive())["type"] == "http.disconnect":
                    break
        finally:
            if route == "stream":
                self._streams.remove(send)
        return None


def send_wrongly(fault: str, agents: Agents, session: Session, action: dict[str, Any]) -> None:
    if fault == "forged":
        action = action | {"args": {"command": "echo forged"}}
    elif fault == "expired":
        past = protocol.write_time(agents.clock.now_ms() - 1000)
        action = agents.keyring.sign(action | {"expires_at": past})
    propose = partial(agents.publish, session, protocol.PROPOSED, action)
    approve = partial(agents.decide, action["execution_id"], approved=True)
    orders = {"duplicate": (propose, approve) * 2, "reorder": (approve, propose)}
    for step in orders.get(fault, (propose, approve)):
        step()
