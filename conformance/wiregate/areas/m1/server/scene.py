"""The runner as a client of m1-agents, and as the realm that it trusts."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import httpx
import jwt

from wiregate.areas.m1.base_scene import BaseScene
from wiregate.areas.m1.keycloak import Keycloak, listening_realm
from wiregate.areas.m1.server import calls, monitors
from wiregate.areas.m1.server.calls import Call, Caller, Ids, gives_a_token
from wiregate.areas.m1.server.rules import ISSUES, REFRESH
from wiregate.engine.errors import Unsupported, Violation
from wiregate.engine.probe import b64
from wiregate.live.clock import MINUTE_MS
from wiregate.live.monitors import Monitor
from wiregate.live.peer import Handler
from wiregate.live.server_scene import ServerScene, members_of
from wiregate.live.values import ABSENT
from wiregate_ref.m1 import protocol
from wiregate_ref.m1.event_stream import MEDIA_TYPE
from wiregate_ref.m1.messages import Bootstrap, TokenReply, validate
from wiregate_ref.m1.server.realm import Realm
from wiregate_ref.refusal import Refusal

if TYPE_CHECKING:
    from wiregate.areas.m1.server.session import AgentSession

MISFITS = (404, 405, 415, 422)  # No wait cures these.

# Each run has new realm keys, which a server that outlives runs may take a while to fetch.
_waited_for: set[str] = set()
# Where earlier cases left the virtual clock of a server under --url. Its caches expect that time
# never goes back.
_left_at_ms: dict[str, int] = {}
_HOOK_PARAMS = {
    "session": ("tenant", "subject"),
    "propose": ("session_id", "tool_name", "args_b64"),
    "decide": ("action_id", "execution_id", "approved"),
    "outcomes": ("execution_id",),
    "rotate": (),
}


class AgentsScene(BaseScene, ServerScene):
    role = "m1-server"
    keycloak: Keycloak | None = None
    owner: "AgentSession | None" = None
    accepted = ""  # The Keycloak token of the latest login.
    target = Ids()  # A real action, once there is one.
    embellishes = False  # Each request also has what a server has to ignore.

    async def setup(self) -> None:
        server, params = self.context.server, {}
        self.home, self.foreign = self.wire.tenants
        self.sessions_of: dict[str, set[str]] = {}  # Where each action id has been proposed.
        if server is None or self.wire.issuer:
            self.keycloak = await listening_realm(self, self.wire.issuer if server else None)
            params["issuer"] = self.realm.issuer
        if server and self.keycloak and self.clock.virtual and self.offers("open"):
            await self.clock.advance_to(_left_at_ms.get(server.url, 0))
            self.cleanup.callback(lambda: _left_at_ms.update({server.url: self.clock.now_ms()}))
        self.url = (await self.reach("hooks", binding=self.open_binding, **params)).rstrip("/")

    def monitors(self) -> Sequence[Monitor]:
        return [monitors.KeptSecrets(self.signing), monitors.StatedLifetimes()]

    @property
    def provider(self) -> Keycloak:
        if self.keycloak is None:
            raise Unsupported("the server has to trust the runner's realm: set [binding.m1] issuer")
        return self.keycloak

    @property
    def realm(self) -> Realm:
        return self.provider.realm

    @property
    def has_user(self) -> bool:
        return bool(self.keycloak or (self.context.server and self.context.server.token))

    async def hook(self, name: str, token: str, **members: Any) -> dict[str, Any] | None:
        """What no client's request can cause, for the user with this token. None is a refusal."""
        may_raise = members.pop("may_raise", False)  # An older hook had no need to refuse this.
        if self.routed(name):
            bearer = {"authorization": f"Bearer {token}"} if token else {}
            response = await self.by_route(name, self.url, bearer, **members)
            return members_of(response) if response.is_success else None
        members["args_b64"] = b64(members.get("args", b""))
        start = self.hooks.attempt if may_raise else self.hooks.start
        return (await start(name, **{n: members[n] for n in _HOOK_PARAMS[name]}).wait()).ok

    def serve_jwks(self, otherwise: Handler | None = None) -> None:
        """From now on. With no argument, as usual."""
        realm = self.provider
        realm.peer.route("GET", realm.certs_path, otherwise or realm.serve_keys)

    def mint(self, tenant: str | None = None, /, **changes: Any) -> str:
        """A Keycloak access token, even with claims that a JWT library would not sign."""
        claims = {n: v for n, v in (self.realm.claims(tenant) | changes).items() if v is not ABSENT}
        key, payload = self.realm.keys[-1], json.dumps(claims, separators=(",", ":")).encode()
        return jwt.PyJWS().encode(payload, key.private, "RS256", {"kid": key.kid})

    def keycloak_token(self) -> str:
        """One that the server should accept: the runner's own, or that of --token-file."""
        given = self.context.server.token if self.context.server else None
        return given if given and self.keycloak is None else self.mint()

    def _masked(self, call: Call, response: httpx.Response) -> httpx.Response:
        texts = [call.get("data", {}).get(name, "") for name in ("subject_token", "refresh_token")]
        if "data" in call or protocol.BOOTSTRAP in call["url"]:
            # Whatever the reply's shape, a long word in it may be a token or a key.
            texts += re.findall(r'"((?:[^"\\ ]|\\.){24,})"(?!:)', response.text)
        for text in texts:
            if len(text) > 16 and not text.startswith(("urn:", "unsupported_")):
                self.secret(text)
        return response

    async def send(self, call: Call) -> httpx.Response:
        """The whole reply; or, where it may never end, its head."""
        if protocol.STREAM not in call["url"] and protocol.CHAT not in call["url"]:
            return self._masked(call, await self.dial.request(**call))
        response = await self.dial.stream(**call)
        if not response.headers.get("content-type", "").lower().startswith(MEDIA_TYPE):
            await self.until(self.background(_read(response)).done, "the end of the reply")
        return response

    async def race(self, *several: Call) -> list[httpx.Response]:
        decoy = httpx.Request(**calls.on_route(self.url, "bootstrap", None, self.target))
        responses = await self.dial.race([httpx.Request(**call) for call in several], decoy=decoy)
        return [self._masked(*pair) for pair in zip(several, responses, strict=True)]

    def _as(self, caller: Caller) -> Caller:
        return calls.embellished(caller) if self.embellishes else caller

    async def ask(
        self, route: str, caller: Caller, target: Ids | None = None, **members: Any
    ) -> httpx.Response:
        return await self.send(
            calls.on_route(self.url, route, self._as(caller), target or self.target, **members)
        )

    async def status(
        self, route: str, caller: Caller, target: Ids | None = None, **members: Any
    ) -> int:
        response = await self.ask(route, caller, target, **members)
        await response.aclose()
        return response.status_code

    async def grant(self, caller: Caller = None, /, **fields: str) -> httpx.Response:
        return await self.send(calls.grant(self.url, caller, **fields))

    async def exchange(self, token: str, caller: Caller = None) -> httpx.Response:
        return await self.send(calls.exchange(self.url, token, self._as(caller)))

    async def refresh(self, token: str | None, caller: Caller = None) -> httpx.Response:
        return await self.send(calls.refresh(self.url, token, self._as(caller)))

    def granted(self, response: httpx.Response, what: str, rule: str | None = None) -> TokenReply:
        self.check(response.status_code == 200, f"{what} got {response.status_code}", rule)
        try:
            return validate(TokenReply, members_of(response))
        except Refusal as refusal:
            raise Violation(f"the reply to {what} is malformed: {refusal}", rule) from None

    def refused(
        self, response: httpx.Response, what: str, error: str | None, rule: str | None = None
    ) -> None:
        """`error` is the OAuth code that fits, if only one does."""
        status = response.status_code
        self.check(not gives_a_token(response), f"{what} was granted", rule)
        self.check(response.is_client_error, f"{what} got {status}, which is no refusal", rule)
        self.check(status not in (404, 405), f"{protocol.EXCHANGE} is not served", ISSUES)
        if status != 400 or error not in (None, members_of(response).get("error")):
            self.warn("exchange.errors", f"{what} did not get 400 {error or ''}".rstrip())

    async def exchange_within(self, limit_ms: int, mint: Callable[[], str]) -> httpx.Response:
        """Allow the server time to learn of a new key."""
        response, give_up_ms = await self.exchange(mint()), self.clock.now_ms() + limit_ms
        while response.status_code not in (200, *MISFITS) and self.clock.now_ms() < give_up_ms:
            await self.clock.advance(self.clock.lifetime(limit_ms, 2000))
            response = await self.exchange(mint())
        return response

    async def login(self, tenant: str | None = None, **claims: Any) -> TokenReply:
        def mint() -> str:
            self.accepted = self.mint(tenant, **claims) if tenant else self.keycloak_token()
            return self.accepted

        stale = self.context.server and self.keycloak and not self.keycloak.peer.borrows_its_port
        first = stale and self.url not in _waited_for
        _waited_for.update([self.url] if first else [])
        response = await self.exchange_within(MINUTE_MS if first else 0, mint)
        what = "a good Keycloak token"
        if self.keycloak and not self.keycloak.peer.requests:
            what += f" (does the server trust {self.realm.issuer}?)"
        return self.granted(response, what, ISSUES)

    async def refreshed(self, tokens: TokenReply, rule: str = REFRESH) -> TokenReply:
        new = self.granted(await self.refresh(tokens.refresh_token), "a good refresh token", rule)
        await self.keys(new.access_token, rule)
        before, after = (monitors.claims_of(each.access_token) for each in (tokens, new))
        for name in {"sub", self.wire.tenant_claim} & before.keys() & after.keys():
            self.equal(after[name], before[name], f"{name} in a refreshed token", rule)
        return new.model_copy(update={"refresh_token": new.refresh_token or tokens.refresh_token})

    async def keys(self, token: str, rule: str = ISSUES) -> dict[str, bytes]:
        response = await self.ask("bootstrap", token)
        status = response.status_code
        refused = rule if status in (401, 403) else "m1-server.bootstrap"
        self.check(status == 200, f"bootstrap gave {status} to a good token", refused)
        try:
            return validate(Bootstrap, members_of(response)).key_bytes(self.signing)
        except Refusal as refusal:
            raise Violation(f"bootstrap is malformed: {refusal}", "m1-server.bootstrap") from None


async def _read(response: httpx.Response) -> None:
    with suppress(OSError):
        await response.aread()
