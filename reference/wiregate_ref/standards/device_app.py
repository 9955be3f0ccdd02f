"""The two endpoints of the device flow, as an ASGI app."""

from collections.abc import Callable, Mapping
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from wiregate_ref.clock import Clock
from wiregate_ref.refusal import Refusal
from wiregate_ref.standards.binding import Binding
from wiregate_ref.standards.device_grants import DeviceGrants
from wiregate_ref.wire.json_text import JsonObject

MAX_BODY_BYTES = 64 * 1024
UNCACHED = {"cache-control": "no-store", "pragma": "no-cache"}


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_BODY_BYTES:
            raise Refusal("invalid_request", "the request is too large")
    return dict(parse_qsl(body.decode(errors="replace")))


def device_app(grants: DeviceGrants, clock: Clock, binding: Binding) -> Starlette:
    def route(path: str, answer: Callable[[Mapping[str, str], int], JsonObject]) -> Route:
        async def endpoint(request: Request) -> JSONResponse:
            try:
                return JSONResponse(answer(await _form(request), clock.now_ms()), 200, UNCACHED)
            except Refusal as refusal:
                return JSONResponse({"error": refusal.reason}, 400, UNCACHED)

        return Route(path, endpoint, methods=["POST"])

    routes = [route(binding.device_authorization, grants.start), route(binding.token, grants.claim)]
    return Starlette(routes=routes)
