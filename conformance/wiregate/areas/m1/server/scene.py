"""The runner as a client of m1-agents, and as the realm that it trusts."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

import httpx
import jwt

from wiregate.areas.m1.base_scene import BaseScene
from wiregate.areas.m1.keycloak import REALM_PATH, Keycloak
from wiregate.engine.errors import Unsupported, Violation
from wiregate.live.credentials import Credential
from wiregate.live.instance import Instance
from wiregate_ref.m1 import protocol
from wiregate_ref.m1.messages import Bootstrap, TokenReply, read
from wiregate_ref.m1.server.realm import Realm
from wiregate_ref.refusal import Refusal

OPEN = "m1-server.open"
ROUTES = ("chat", "bootstrap", "stream", "callback")
JWKS_DELAY_MS = 60_000

Caller = str | Credential | None  # A string is a bearer token.
# Each run has new realm keys, which a server that outlives runs may take a while to fetch.
_waited_for: set[str] = set()
# Where earlier cases left the virtual clock of a server under --url. Its caches expect that time
# never goes back.
_left_at_ms: dict[str, int] = {}


@dataclass(frozen=True)
class Target:
    """What the stream and callback routes are asked about."""

    session_id: str = "no-such-session"
    execution_id: str = "no-such-execution"
    action_id: str = "no-such-action"


def claims_of(token: str) -> dict[str, Any]:
    try:
        return jwt.decode(token, options={"verify_signature": False})
    except jwt.PyJWTError:
        return {}


class ServerScene(BaseScene):
    needs_without_url = (OPEN,)
    keycloak: Keycloak | None = None
    hooks: Instance | None = None
    target = Target()

    async def setup(self) -> None:
        server, params = self.context.server, {}
        if server is None or self.wire.issuer:
            params["issuer"] = await self._serve_realm(self.wire.issuer if server else None)
        if server:
            self.url = params["url"] = server.url.rstrip("/")
        if OPEN in self.context.target.ops:
            if server and self.keycloak and self.clock.virtual:
                await self.clock.advance_to(_left_at_ms.get(server.url, 0))
                self.cleanup.callback(lambda: _left_at_ms.update({server.url: self.clock.now_ms()}))
            self.hooks = await self.open("m1-server", "hooks", binding=self.open_binding, **params)
            self.url = params.get("url") or self.hooks.opened["url"].rstrip("/")
        else:
            self.clock.virtual = False

    async def _serve_realm(self, issuer: str | None) -> str:
        peer, fixed = self.new_peer("keycloak", caller="server"), urlsplit(issuer or "")
        await peer.listen(
            fixed.hostname if fixed.hostname == "::1" else "127.0.0.1", fixed.port or 0
        )
        self.keycloak = Keycloak(self, peer, issuer or peer.url() + REALM_PATH)
        return self.keycloak.realm.issuer

    @property
    def realm(self) -> Realm:
        if self.keycloak is None:
            raise Unsupported("the server has to trust the runner's realm: set [binding.m1] issuer")
        return self.keycloak.realm

    def mint(self, tenant: str = "tenant-a", **changes: Any) -> str:
        """A Keycloak access token. A claim that is set to None is left out."""
        claims = self.realm.claims(tenant) | changes
        return self.realm.keys[-1].sign({n: v for n, v in claims.items() if v is not None})

    def keycloak_token(self) -> str:
        """One that the server should accept: the runner's own, or that of --token-file."""
        given = self.context.server.token if self.context.server else None
        return given if given and self.keycloak is None else self.mint()

    async def grant(self, caller: Caller = None, /, **fields: str) -> httpx.Response:
        request = self._as(caller, protocol.EXCHANGE)
        request["json" if self.wire.exchange_body == "json" else "data"] = self.wire.to_wire(fields)
        for name in ("subject_token", "refresh_token"):
            if len(fields.get(name, "")) > 16:
                self.secret(fields[name])
        return await self.dial.request("POST", **request)

    async def exchange(self, token: str) -> httpx.Response:
        return await self.grant(
            grant_type=protocol.TOKEN_EXCHANGE,
            subject_token=token,
            subject_token_type=protocol.ACCESS_TOKEN_TYPE,
        )

    async def refresh(self, token: str | None) -> httpx.Response:
        return await self.grant(grant_type="refresh_token", refresh_token=token or "")

    def _members(self, response: httpx.Response) -> dict[str, Any]:
        try:
            return self.wire.from_wire(response.json())
        except (ValueError, AttributeError, RecursionError):
            return {}

    def mask_tokens(self, response: httpx.Response) -> bool:
        members = self._members(response)
        tokens = [members.get(name) for name in ("access_token", "refresh_token")]
        return bool([self.secret(token) for token in tokens if token and isinstance(token, str)])

    def granted(self, response: httpx.Response, what: str, rule: str | None = None) -> TokenReply:
        self.mask_tokens(response)
        self.check(response.status_code == 200, f"{what} got {response.status_code}", rule)
        try:
            return read(TokenReply, response.content, self.wire)
        except Refusal as refusal:
            raise Violation(f"the reply to {what} is malformed: {refusal}", rule) from None

    def refused(
        self, response: httpx.Response, what: str, error: str | None, rule: str | None = None
    ) -> None:
        """`error` is the OAuth code that fits, if only one does."""
        status = response.status_code
        self.check(not self.mask_tokens(response), f"{what} was given a token", rule)
        self.check(response.is_client_error, f"{what} got {status}, which is no refusal", rule)
        if status in (404, 405):
            raise Violation(f"{protocol.EXCHANGE} is not served", "exchange.issues-tokens")
        if status != 400 or error not in (None, self._members(response).get("error")):
            self.warn("exchange.errors", f"{what} did not get 400 {error or ''}".rstrip())

    async def exchange_patiently(self, token: str) -> httpx.Response:
        """Allow the server the time that it has to learn of a new key."""
        response, give_up_ms = await self.exchange(token), self.clock.now_ms() + JWKS_DELAY_MS
        while response.status_code != 200 and self.clock.now_ms() < give_up_ms:
            await self.clock.advance(self.clock.lifetime(JWKS_DELAY_MS, 2000))
            response = await self.exchange(token)
        return response

    async def login(self, tenant: str | None = None) -> TokenReply:
        token = self.mint(tenant) if tenant else self.keycloak_token()
        if self.context.server and self.keycloak and self.url not in _waited_for:
            _waited_for.add(self.url)
            response = await self.exchange_patiently(token)
        else:
            response = await self.exchange(token)
        what = "a good Keycloak token"
        if self.keycloak and not self.keycloak.peer.requests:
            what += f" (does the server trust {self.realm.issuer}?)"
        return self.granted(response, what, "exchange.issues-tokens")

    def _as(self, caller: Caller, path: str, **headers: str) -> dict[str, Any]:
        """The URL and headers of this caller's request."""
        if not isinstance(caller, Credential):
            caller = Credential("", (("authorization", f"Bearer {caller}"),) if caller else ())
        return {"url": caller.onto(self.url + path), "headers": [*headers.items(), *caller.headers]}

    async def get_stream(self, token: Caller, session_id: str, **headers: str) -> httpx.Response:
        path = protocol.STREAM + quote(session_id, safe="")
        request = self._as(token, path, accept="text/event-stream", **headers)
        return await self.dial.stream("GET", **request)

    async def post_callback(self, token: Caller, target: Target, **members: Any) -> int:
        path = protocol.CALLBACKS + quote(target.execution_id, safe="")
        body = {"action_id": target.action_id, "state": "succeeded"} | members
        if body["state"] != protocol.REJECTED:
            body = {"exit_code": int(body["state"] == "failed"), "stdout": "", "stderr": ""} | body
        request = self._as(token, path)
        return (
            await self.dial.request("POST", json=self.wire.to_wire(body), **request)
        ).status_code

    async def get_bootstrap(self, token: Caller) -> httpx.Response:
        response = await self.dial.request("GET", **self._as(token, protocol.BOOTSTRAP))
        # Whatever its shape, any long string in it may be a key.
        for text in re.findall(r'"((?:[^"\\]|\\.)*)"', response.text):
            if len(text) >= 24:
                self.secret(text)
        return response

    async def keys(self, token: str, rule: str | None = None) -> dict[str, bytes]:
        response = await self.get_bootstrap(token)
        self.check(response.status_code == 200, f"bootstrap gave {response.status_code}", rule)
        try:
            return read(Bootstrap, response.content, self.wire).key_bytes(self.signing)
        except Refusal as refusal:
            raise Violation(f"bootstrap is malformed: {refusal}", "m1-server.bootstrap") from None

    async def status(self, route: str, token: Caller) -> int:
        if route == "bootstrap":
            return (await self.get_bootstrap(token)).status_code
        if route == "callback":
            return await self.post_callback(token, self.target)
        if route == "stream":
            response = await self.get_stream(token, self.target.session_id)
        else:
            request = self._as(token, protocol.CHAT)
            response = await self.dial.stream("POST", json={"message": "hello"}, **request)
        await response.aclose()
        return response.status_code

    async def expect_locked_out(
        self,
        token: str | None,
        what: str,
        routes: tuple[str, ...] = ROUTES,
        rule: str | None = None,
    ) -> None:
        for route in routes:
            status = await self.status(route, token)
            hidden = status == 404 and route in ("stream", "callback")
            if hidden and self.target == Target():
                raise Unsupported(f"a 404 from {route} may only mean that the id is made up")
            self.check(hidden or status in (401, 403), f"{what} got {status} from {route}", rule)
