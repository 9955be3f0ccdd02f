"""The runner as an authorization server that a device polls."""

from typing import Any

from wiregate.engine.link import Reply
from wiregate.live.exchange import Exchange
from wiregate.live.instance import Call
from wiregate.live.scene import Scene, arranges
from wiregate.live.tls import Certificate, ca_pem, server_context
from wiregate.live.values import changed
from wiregate.live.waiting import REAL_TIMER_GRAIN_MS
from wiregate_ref.standards.binding import GRANT_TYPE

CLIENT_ID, SCOPE, USER_CODE = "wiregate", "files.read", "WDJB-MJHT"
DEVICE, TOKEN = "/oauth/device", "/oauth/token"
# The RFC sets no longest wait. This much more is allowed before a client counts as stopped.
LATE_MS = 30_000


class DeviceScene(Scene):
    needs = ("device-flow-client.open", "device-flow-client.authorize")
    flow: Call

    async def setup(self) -> None:
        self.server = await self.peer("server", server_context())
        # Characters that a form has to escape.
        self.device_code, self.token = self.secret(f"{self.secret()}+/=&"), self.secret()
        self.verification_uri = f"{self.server.url()}/device"
        self.interval_ms = 0
        self._polled_ms: int | None = None

    async def authorize(self, certificate: Certificate = "good") -> None:
        """Under another certificate, only the device authorization endpoint has it."""
        origin, self.front = self.server.url(), self.server
        if certificate != "good":
            self.front = await self.peer("impostor", server_context(certificate))
        endpoints = {
            "issuer": f"{origin}/realm",
            "device_authorization_endpoint": self.front.url() + DEVICE,
            "token_endpoint": origin + TOKEN,
        }
        metadata = endpoints | {
            "authorization_endpoint": f"{origin}/oauth/authorize",
            "grant_types_supported": [GRANT_TYPE],
            "response_types_supported": ["code"],
            "token_endpoint_auth_methods_supported": ["none"],
            "code_challenge_methods_supported": ["S256"],
        }
        self.server.route("GET", "*/.well-known/*", lambda request: request.respond(200, metadata))
        self.client = await self.open(
            "device-flow-client", client_id=CLIENT_ID, scope=SCOPE, ca_pem=ca_pem(), **endpoints
        )
        self.flow = self.client.start("authorize")

    @arranges
    async def start(self, interval: int | None = 1, **changes: Any) -> Exchange:
        """Answer the client's request for codes, and return it."""
        await self.authorize()
        request = await self._next("a device authorization request", LATE_MS)
        self.equal(request.path, DEVICE, "path of the first request")
        self.interval_ms = 1000 * (5 if interval is None else interval)
        codes = {"device_code": self.device_code, "user_code": USER_CODE, "expires_in": 600}
        codes["verification_uri"] = self.verification_uri
        request.respond(200, changed(codes, interval=interval, **changes))
        return request

    async def _next(self, expected: str, within_ms: int, rule: str | None = None) -> Exchange:
        waiting = self.server.unrouted
        await self.eventually(lambda: waiting.untaken or self.flow.reply, expected, within_ms, rule)
        self.check(waiting.untaken, f"expected {expected}, but the flow ended", rule)
        return await self.server.take()

    async def poll(
        self, missing: str = "device-flow.poll", early: str = "device-flow.interval"
    ) -> Exchange:
        """The next poll. The first may come at once."""
        request = await self._next("a poll", self.interval_ms + LATE_MS, missing)
        if self._polled_ms is not None:
            gap_ms = request.at_ms - self._polled_ms
            too_soon = f"it polled again after {gap_ms:,} ms, and not {self.interval_ms:,}"
            self.check(gap_ms >= self.interval_ms - REAL_TIMER_GRAIN_MS, too_soon, early)
        self._polled_ms = request.at_ms
        return request

    def refuse(self, request: Exchange, error: str = "authorization_pending") -> None:
        request.respond(400, {"error": error})

    def grant(self, request: Exchange, **more: Any) -> None:
        request.respond(200, {"access_token": self.token, "token_type": "Bearer", **more})

    async def outcome(self) -> Reply:
        """How the flow ended, with no further poll."""
        waiting = self.server.unrouted
        ended = "the flow to end"
        await self.eventually(lambda: self.flow.reply or waiting.untaken, ended, LATE_MS)
        await self.never(lambda: waiting.untaken, "it polled again", 2 * self.interval_ms)
        return await self.flow.wait()
