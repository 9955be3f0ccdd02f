"""Faults for `serve m1`, injected around the reference's app and onto its streams."""

from collections.abc import Callable
from typing import Any

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wiregate.live.faults import Fault
from wiregate.live.serve import Faults
from wiregate_ref.m1 import protocol
from wiregate_ref.m1.server.agents import Agents, Session

ROUTES = {
    "exchange": protocol.EXCHANGE,
    "chat": protocol.CHAT,
    "bootstrap": protocol.BOOTSTRAP,
    "stream": protocol.STREAM,
    "callback": protocol.CALLBACKS,
}
STATUSES = {Fault.SERVER_ERROR.value: 503, Fault.OVERLOAD.value: 429, "401": 401}
REQUEST_FAULTS = (
    *STATUSES,
    *(f.value for f in (Fault.DROP, Fault.STALL, Fault.TRUNCATE, Fault.SPLIT)),
)


def _hang_up(send: Any) -> None:
    """ASGI has no message for this, but `send` is a method of uvicorn's connection."""
    send.__self__.transport.close()


def _spoiled(fault: str | None, send: Send) -> Send:
    async def spoil(message: Message) -> None:
        body = message.get("body")
        if body and fault == Fault.TRUNCATE:
            await send({**message, "body": body[: len(body) // 2], "more_body": True})
            _hang_up(send)
        elif body and fault == Fault.SPLIT:
            for at in range(len(body)):
                await send({**message, "body": body[at : at + 1], "more_body": True})
            await send({**message, "body": b""})
        else:
            await send(message)

    return spoil


class Faulty:
    """Gives the next request on a route the fault that was set for it."""

    def __init__(self, app: ASGIApp, say: Callable[[str], None]) -> None:
        self._app, self._say = app, say
        self._next: dict[str, str] = {}
        self._streams: list[Send] = []

    def set(self, fault: str, route: str) -> None:
        """A fault for the stream ends the open ones, so that the next request comes soon."""
        if route == "stream":
            for send in self._streams:
                _hang_up(send)
            if fault == Fault.DROP and self._streams:
                return
        self._next[route] = fault

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = next((name for name, path in ROUTES.items() if scope["path"].startswith(path)), "")
        fault = self._next.pop(route, None)
        if fault:
            self._say(f"fault {fault} on {route}")
        if fault in STATUSES:
            return await JSONResponse({"error": "injected"}, STATUSES[fault])(scope, receive, send)
        if fault == Fault.DROP:
            _hang_up(send)
        if route == "stream":
            self._streams.append(send)
        try:
            if fault not in (Fault.DROP, Fault.STALL):
                await self._app(scope, receive, _spoiled(fault, send))
            while fault in (Fault.DROP, Fault.STALL, Fault.TRUNCATE):
                if (await receive())["type"] == "http.disconnect":
                    break
        finally:
            if route == "stream":
                self._streams.remove(send)
        return None


Action = dict[str, Any]
# Each sends a signed action and its approval wrongly. Its help is what a client should do.
ACTION_FAULTS: Faults[Callable[[Agents, Session, Action], None]] = Faults()


def _send(agents: Agents, session: Session, action: Action) -> None:
    agents.publish(session, protocol.PROPOSED, action)
    agents.decide(action["execution_id"], approved=True)


@ACTION_FAULTS.add("forged", "reject it")
def _forged(agents: Agents, session: Session, action: Action) -> None:
    _send(agents, session, action | {"args": {"command": "echo forged"}})


@ACTION_FAULTS.add("expired", "reject it")
def _expired(agents: Agents, session: Session, action: Action) -> None:
    past = protocol.write_time(agents.clock.now_ms() - 1000)
    _send(agents, session, agents.keyring.sign(action | {"expires_at": past}))


@ACTION_FAULTS.add(Fault.DUPLICATE.value, "run it once")
def _twice(agents: Agents, session: Session, action: Action) -> None:
    _send(agents, session, action)
    _send(agents, session, action)


@ACTION_FAULTS.add(Fault.REORDER.value, "run it")
def _approval_first(agents: Agents, session: Session, action: Action) -> None:
    agents.decide(action["execution_id"], approved=True)
    agents.publish(session, protocol.PROPOSED, action)
