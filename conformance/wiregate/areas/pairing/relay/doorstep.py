"""Reaching a relay, and trying its doors."""

from typing import Any, ClassVar, TypeVar

import httpx

from wiregate.areas.pairing.binding import BoundScene
from wiregate.engine.errors import Unsupported, Violation
from wiregate.live.instance import Instance
from wiregate.live.websocket import WebSocket
from wiregate_ref.pairing.binding import JsonObject
from wiregate_ref.pairing.messages import Message, parse
from wiregate_ref.refusal import Refusal

M = TypeVar("M", bound=Message)


class Doorstep(BoundScene):
    """The relay at --url, or else a fresh one from the adapter."""

    needs_without_url = ("relay.open",)
    real_lifetime_s: ClassVar[int] = 600

    async def setup(self) -> None:
        server = self.context.server
        self.shared_token = (server and server.token) or self.secret()
        self._hooks: Instance | None = None
        if "relay.open" in self.context.target.ops:
            params: JsonObject = {"shared_token": self.shared_token, "binding": self.stated_binding}
            if server:
                params["url"] = server.url
            if not self.clock.virtual:
                params |= {"lifetime_s": self.real_lifetime_s, "interval_s": 1}
            self._hooks = await self.open("relay", "owners", **params)
        else:
            self.clock.virtual = False  # Whatever clock the adapter has, it is not this relay's.
        self.url = (server.url if server else self.hooks.opened["url"]).rstrip("/")
        if self.url.startswith("ws"):
            self.url = "http" + self.url.removeprefix("ws")

    @property
    def hooks(self) -> Instance:
        if self._hooks is None:
            raise Unsupported("needs an adapter with: relay.open")
        return self._hooks

    def read(self, kind: type[M], response: httpx.Response, rule: str) -> M:
        what = f"the reply to {response.request.url.path}"
        self.check(response.is_success, f"{what} has the status {response.status_code}", rule)
        try:
            return parse(kind, self.wire.loads(response.content), "")
        except Refusal as refusal:
            raise Violation(f"in {what}, {refusal}", rule) from None

    async def post(self, route: str, message: dict[str, str | None]) -> httpx.Response:
        headers, body = self._encode(message)
        return await self.dial.request(
            "POST", self.url + route, "device", headers=headers, content=body
        )

    async def session(self, query: str = "", **options: Any) -> httpx.Response:
        url = self.url + self.wire.routes.session + query
        return await self.dial.request("GET", url, "device", **options)

    async def control(self, headers: dict[str, str], query: str = "") -> WebSocket | None:
        url = self.url + self.wire.routes.control + query
        upgrade = await self.dial.websocket(url, headers, "device")
        if upgrade.status >= 500:
            self.warn("relay.bad-request", "an upgrade got a 5xx")
        return upgrade.socket

    async def expect_shut_out(
        self, headers: dict[str, str], query: str = "", rule: str | None = None
    ) -> None:
        """Both routes refuse these credentials."""
        status = (await self.session(query, headers=headers)).status_code
        malformed = query or headers.get("authorization") == "Bearer"
        refusals = (400, 401, 403) if malformed else (401, 403)  # RFC 6750 §3.1
        self.check(status in refusals, f"the session route answered {status}, not 401", rule)
        if socket := await self.control(headers, query):
            await self.expect_closed(socket, rule)

    async def expect_closed(self, socket: WebSocket, rule: str | None = None) -> None:
        try:
            await socket.wait_closed()
        except Violation:
            raise Violation("the control socket is open, and stays open", rule) from None

    def _encode(self, message: dict[str, str | None]) -> tuple[dict[str, str], bytes]:
        return self.wire.encode_request({k: v for k, v in message.items() if v is not None})


def bearing(token: str) -> dict[str, str]:
    return {"authorization": f"Bearer {token}"}
