"""Reaching a relay, and trying its two guarded routes."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import ClassVar, TypeVar

import httpx

from wiregate.areas.pairing.binding import BoundScene
from wiregate.areas.pairing.monitors import IssuedBearers
from wiregate.areas.pairing.routes import CONTROL, SESSION
from wiregate.engine.errors import Violation
from wiregate.engine.link import JsonObject
from wiregate.live.credentials import NO_CREDENTIAL, Credential
from wiregate.live.monitors import Monitor
from wiregate.live.server_scene import ServerScene, members_of
from wiregate.live.values import changed
from wiregate.live.websocket import WebSocket
from wiregate_ref.pairing.messages import Message, parse
from wiregate_ref.refusal import Refusal

M = TypeVar("M", bound=Message)
Fields = Mapping[str, str | None]  # A field that is None is left out.

_WELL_FORMED = re.compile(r"(authorization: Bearer [\w.~+/-]+=*)?", re.ASCII)


class AccessScene(BoundScene, ServerScene):
    role = "relay"
    broken_by_a_crash = ("relay.bad-request",)
    real_lifetime_s: ClassVar[int] = 600

    async def setup(self) -> None:
        server = self.context.server
        self.shared_token = (server and server.token) or self.secret()
        self.beside = NO_CREDENTIAL  # What each start and claim carries, though none needs it.
        await self.reach_a_relay()

    async def reach_a_relay(self) -> None:
        params: JsonObject = {"shared_token": self.shared_token, "binding": self.stated_binding}
        if not self.clock.virtual:
            params |= {"lifetime_s": self.real_lifetime_s, "interval_s": 1}
        self.url = re.sub("^ws", "http", await self.reach("owners", **params)).rstrip("/")

    def monitors(self) -> Sequence[Monitor]:
        return (IssuedBearers(),)

    def read(self, kind: type[M], response: httpx.Response, rule: str) -> M:
        what = f"the reply to {response.request.url.path}"
        self.check(response.is_success, f"{what} has the status {response.status_code}", rule)
        try:
            return parse(kind, members_of(response), "")
        except Refusal as refusal:
            raise Violation(f"in {what}, {refusal}", rule) from None

    async def post(
        self, route: str, *forms: Fields, cue: asyncio.Event | None = None
    ) -> list[httpx.Response]:
        """Several forms race: their last bytes arrive together, and at the `cue` if it has one."""
        url, headers = self.url + route, (("accept", "application/json"), *self.beside.headers)
        sent = [changed(form) for form in forms]
        if len(sent) == 1 and not cue:
            return [await self.dial.request("POST", url, "device", headers=headers, data=sent[0])]
        racing = [httpx.Request("POST", url, headers=headers, data=form) for form in sent]
        decoy = None if cue else httpx.Request("GET", self.url + SESSION)
        return await self.dial.race(racing, "device", cue, decoy)

    async def session(
        self, credential: Credential = NO_CREDENTIAL, cue: asyncio.Event | None = None
    ) -> httpx.Response:
        url, headers = credential.onto(self.url + SESSION), credential.headers
        if cue:
            request = httpx.Request("GET", url, headers=headers)
            return (await self.dial.race([request], "device", cue))[0]
        return await self.dial.request("GET", url, "device", headers=headers)

    async def control(
        self, credential: Credential, cue: asyncio.Event | None = None
    ) -> WebSocket | None:
        url = credential.onto(self.url + CONTROL)
        upgrade = await self.dial.websocket(url, credential.headers, "device", cue=cue)
        if upgrade.status >= 500:
            self.warn("relay.bad-request", "an upgrade got a 5xx")
        return upgrade.socket

    async def admitting(self, credential: Credential, rule: str | None = None) -> str | None:
        """The route that lets this credential in, if one does."""
        response = await self.session(credential)
        if response.is_success:
            return SESSION
        headers = "\n".join(map(": ".join, credential.headers))
        status = response.status_code
        plain = not credential.query and _WELL_FORMED.fullmatch(headers)
        # Only these statuses tell a client to pair again. An odd request may get another 4xx.
        refused = status in (401, 403) if plain else status < 500
        told = f"{credential.about} got {status} at {SESSION}"
        self.check(refused, told, rule or "relay.bearer-required")
        socket = await self.control(credential)
        return CONTROL if socket and not await self.closes(socket) else None

    async def expect_shut_out(self, *credentials: Credential, rule: str | None = None) -> None:
        for credential in credentials:
            route = await self.admitting(credential, rule)
            self.check(not route, f"{route} let in {credential.about}", rule)

    async def closes(self, socket: WebSocket) -> bool:
        with suppress(Violation):
            await socket.wait_closed()
        return socket.closed
