"""The runner as a device that polls a server under test."""

from dataclasses import dataclass

import httpx

from wiregate.engine.errors import Violation
from wiregate.engine.link import JsonObject
from wiregate.live.scene import arranges
from wiregate.live.server_scene import ServerScene, members_of
from wiregate.live.values import changed
from wiregate_ref import pkce
from wiregate_ref.standards.binding import GRANT_TYPE, Binding

MEMBERS = {"device_code": str, "user_code": str, "verification_uri": str, "expires_in": int}
MAX_SLOW_DOWNS = 3
UNKNOWN_CLIENT = (401, "invalid_client")


@dataclass
class Codes:
    members: JsonObject
    verifier: str | None
    wait_ms: int


class GrantScene(ServerScene):
    role = "device-flow-server"
    real_lifetime = 600  # Of the codes, in seconds, where time is real.

    async def setup(self) -> None:
        self.wire = self.binding("device-flow", Binding)
        self.clock.virtual &= not self.context.server
        url = await self.reach(
            "hooks",
            client_ids=[self.wire.client_id, self.wire.other_client_id],
            expires_in=self.clock.lifetime(600, self.real_lifetime),
            binding=self.wire.model_dump(),
        )
        self.url = url.rstrip("/")

    async def _post(self, route: str, fields: dict[str, str | None]) -> httpx.Response:
        sent = changed({"client_id": self.wire.client_id}, **fields)
        response = await self.dial.request("POST", self.url + route, "device", data=sent)
        for name, value in members_of(response).items():
            if name.endswith(("_token", "device_code")) and isinstance(value, str) and value:
                self.secret(value)
        return response

    @arranges
    async def start(self, **fields: str) -> Codes:
        verifier = self.secret(pkce.new_verifier()) if self.has("device-flow-pkce") else None
        if verifier:
            fields |= {"code_challenge": pkce.challenge_of(verifier)}
            fields |= {"code_challenge_method": "S256"}
        scope = self.wire.scope or None
        response = await self._post(self.wire.device_authorization, {"scope": scope, **fields})
        members, status = members_of(response), response.status_code
        if not response.is_success and "some_new_parameter" not in fields:
            raise Violation(f"the request for codes got {status}; see [binding.device-flow]")
        self.equal(status, 200, "status", "device-server.codes")
        for name, kind in MEMBERS.items():
            fits = type(members.get(name)) is kind and members[name]
            self.check(fits, f"{name} is missing or of the wrong type", "device-server.codes")
        interval = members.get("interval", 5)
        self.check(type(interval) is int, "interval is no integer", "device-server.codes")
        return Codes(members, verifier, interval * 1000)

    @arranges
    async def decide(self, codes: Codes, approved: bool = True) -> Codes:
        await self.hooks.call("decide", user_code=codes.members["user_code"], approved=approved)
        return codes

    async def poll(self, codes: Codes, **changes: str | None) -> httpx.Response:
        """At once, to save time. If the server objects, again at the pace that it asks for."""
        claim = {"grant_type": GRANT_TYPE, "device_code": codes.members["device_code"]}
        fields = {**claim, "code_verifier": codes.verifier, **changes}
        response = await self._post(self.wire.token, fields)
        for _ in range(MAX_SLOW_DOWNS):
            if members_of(response).get("error") != "slow_down":
                break
            codes.wait_ms += 5000
            await self.pass_time(codes.wait_ms)
            response = await self._post(self.wire.token, fields)
        return response

    def expect_token(self, response: httpx.Response) -> None:
        members, rule = members_of(response), "device-server.grant"
        self.equal((response.status_code, members.get("error")), (200, None), "answer", rule)
        for name in ("access_token", "token_type"):
            self.check(isinstance(members.get(name), str), f"the answer has no {name}", rule)

    def expect_error(self, response: httpx.Response, *errors: str) -> None:
        """With no `errors`, any code will do that ends the polling."""
        members, status = members_of(response), response.status_code
        self.check("access_token" not in members, "it issued a token")
        error = members.get("error")
        if not (isinstance(error, str) and (status == 400 or (status, error) == UNKNOWN_CLIENT)):
            self.warn("device-server.error-format", f"the answer is {status} with error {error!r}")
        if errors and isinstance(error, str):
            self.check(error in errors, f"the error is {error}, and not {' or '.join(errors)}")
        elif not errors:
            self.check(error != "authorization_pending", "it says that the answer is pending")


class ExpiringGrantScene(GrantScene):
    real_lifetime = 6
