"""A client's requests to one relay origin."""

from dataclasses import dataclass

import httpx
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import WebSocketException

from wiregate_ref.clock import Clock, deadline
from wiregate_ref.pairing.binding import Binding, JsonObject
from wiregate_ref.pairing.messages import MAX_BODY_BYTES, MAX_FRAME_BYTES
from wiregate_ref.refusal import Refusal
from wiregate_ref.transport import client_tls, http_client
from wiregate_ref.wire.dialing import open_websocket

REQUEST_MS = 30_000


class Outage(Refusal):
    """The relay gave no verdict. Nothing follows from it about a pairing or a bearer."""

    def __init__(self) -> None:
        super().__init__("unavailable", "the relay cannot be reached")


@dataclass(frozen=True)
class Answer:
    status: int
    message: JsonObject


def _authorization(bearer: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {bearer}"} if bearer else {}


class RelayCaller:
    def __init__(self, origin: str, clock: Clock, binding: Binding, ca_pem: str | None) -> None:
        self.origin, self.clock, self.binding = origin, clock, binding
        self._ca_pem = ca_pem

    async def post(self, route: str, message: dict[str, str]) -> Answer:
        return await self._request("POST", route, *self.binding.encode_request(message))

    async def get(self, route: str, bearer: str) -> Answer:
        return await self._request("GET", route, _authorization(bearer), b"")

    async def _request(
        self, method: str, route: str, headers: dict[str, str], body: bytes
    ) -> Answer:
        received = b""
        try:
            async with (
                deadline(self.clock, REQUEST_MS),
                http_client(self._ca_pem) as http,
                http.stream(method, self.origin + route, headers=headers, content=body) as response,
            ):
                async for chunk in response.aiter_bytes():
                    received += chunk
                    if len(received) > MAX_BODY_BYTES:
                        raise Outage
        except (httpx.HTTPError, OSError):
            raise Outage from None
        if response.status_code >= 500:
            raise Outage
        return Answer(response.status_code, self.binding.loads(received))

    async def socket(self, route: str, bearer: str | None) -> ClientConnection:
        url = self.origin.replace("http", "ws", 1) + route
        try:
            async with deadline(self.clock, REQUEST_MS):
                tls = client_tls(self._ca_pem) if url.startswith("wss") else None
                return await open_websocket(url, MAX_FRAME_BYTES, _authorization(bearer), tls)
        except (WebSocketException, OSError, ValueError):
            raise Outage from None
