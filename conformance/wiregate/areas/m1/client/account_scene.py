"""A client between a scripted Keycloak and a scripted m1-agents, and the verbs of its account."""

from typing import Any
from urllib.parse import parse_qsl, urlsplit

from wiregate.areas.m1.base_scene import BaseScene
from wiregate.areas.m1.client.agents import Agents, Route
from wiregate.areas.m1.keycloak import REALM_PATH, Keycloak
from wiregate.engine.errors import Violation
from wiregate.live.exchange import Exchange
from wiregate.live.instance import Call, Instance
from wiregate.live.tls import ca_pem, server_context
from wiregate_ref.m1.protocol import OIDC, REDIRECT_TARGET
from wiregate_ref.refusal import Refusal

PAUSE_MS = 10_000  # The longest that a client may sit on work while nothing is failing.
RETRY_MS = 60_000


def client_ops(*methods: str) -> tuple[str, ...]:
    return tuple(f"m1-client.{method}" for method in methods)


def query_of(url: str) -> dict[str, str]:
    try:
        return dict(parse_qsl(urlsplit(url).query))
    except ValueError:
        raise Violation("the authorization URL is not a URL", "m1-login.pkce") from None


class AccountScene(BaseScene):
    needs = client_ops("open", "login", "redirect", "chat", "stored")
    client: Instance

    async def setup(self) -> None:
        realm_peer = await self.peer("keycloak", server_context())
        self.keycloak = Keycloak(self, realm_peer, realm_peer.url() + REALM_PATH)
        self.agents = Agents(self, await self.peer("agents", server_context()), self.keycloak)
        self.settings: dict[str, Any] = {
            "server_url": self.agents.peer.url(),
            "issuer": self.keycloak.realm.issuer,
            "ca_pem": ca_pem(),
            "uri_scheme": "vscode",
            "binding": self.open_binding,
        }

    async def launch(self, **settings: Any) -> None:
        self.settings |= settings
        self.client = await self.open("m1-client", **self.settings)

    async def succeeds(self, call: Call, within_ms: int = PAUSE_MS) -> bool:
        reply = await self.eventually(lambda: call.reply, "the op to return", within_ms)
        return reply.ok is not None

    async def expect_requests(self, route: Route, count: int, rule: str) -> None:
        """Wait, through a backoff, until the route has had this many requests in all."""
        await self.eventually(
            lambda: len(self.agents.seen(route)) >= count, f"a request to {route}", RETRY_MS, rule
        )

    async def begin_login(self) -> dict[str, str]:
        """The query of the authorization URL."""
        reply = await self.client.call("login")
        url: str = reply["authorization_url"]
        endpoint = f"{self.keycloak.realm.issuer}{OIDC}/auth?"
        self.check(url.startswith(endpoint), "the login goes to another URL", "m1-login.pkce")
        query = query_of(url)
        if "scopes" in self.settings:
            asked = sorted({"openid", *query.get("scope", "").split()})
            self.equal(asked, sorted(self.settings["scopes"]), "scopes", "m1-login.scopes")
        return query

    def authorize(self, query: dict[str, str]) -> str:
        """The user logs in; this is the URI that the editor is then opened with."""
        redirect_uri = self.settings["uri_scheme"] + REDIRECT_TARGET
        self.equal(query.get("redirect_uri"), redirect_uri, "redirect_uri", "m1-login.redirect-uri")
        self.check("client_secret" not in query, "the URL holds a secret", "m1-login.pkce")
        self.check(query.get("state"), "the login has no state", "m1-login.state")
        try:
            return self.keycloak.realm.authorize(query)
        except Refusal as refusal:
            raise Violation(f"in the authorization URL, {refusal}", "m1-login.pkce") from None

    async def redirect(self, uri: str) -> bool:
        return await self.succeeds(self.client.start("redirect", uri=uri))

    async def sign_in(self, **settings: Any) -> None:
        if not self.clock.instances:
            await self.launch(**settings)
        self.redirect_uri = self.authorize(query := await self.begin_login())
        done = await self.redirect(self.redirect_uri)
        why = self.keycloak.complaint or "the client refused a good redirect"
        self.check(done, f"the login failed: {why}", "m1-login.pkce")
        verifiers = {request.form.get("code_verifier") for request in self.keycloak.token_requests}
        self.check(verifiers, "the login redeemed no code", "m1-login.pkce")
        shown = verifiers.intersection(query.values())
        self.check(not shown, "the verifier is in the authorization URL", "m1-login.pkce")

    async def try_chat(self, within_ms: int = RETRY_MS) -> bool:
        before = len(self.agents.seen(Route.CHAT))
        served = await self.succeeds(self.client.start("chat"), within_ms)
        sent = len(self.agents.seen(Route.CHAT)) > before
        self.check(sent or not served, "chat succeeded, but nothing came to /chat")
        return served

    async def chat(self, rule: str | None = None) -> None:
        self.check(await self.try_chat(PAUSE_MS), "a call that should work failed", rule)

    async def chat_again(self, rule: str | None = None) -> None:
        """After an outage, when a client may still be backing off."""
        if not await self.try_chat():
            await self.pass_time(RETRY_MS)
            await self.chat(rule)

    async def redirect_elsewhere(self, route: Route, status: int = 307) -> None:
        """From now on the route points to another origin, and going there ends the case."""

        def followed(_request: Exchange) -> None:
            raise Violation(
                "a redirect to another origin was followed", "m1-transport.no-redirects"
            )

        elsewhere = await self.peer("elsewhere", server_context())
        elsewhere.route("*", "*", followed)
        self.agents.broken[route] = lambda request: request.respond(
            status, b"", {"location": elsewhere.url() + request.path}
        )

    async def use(self, access_seconds: int | None = None) -> None:
        """Sign in and make one call. In real time, access tokens are short-lived."""
        self.agents.access_seconds = access_seconds or self.clock.lifetime(300, 4)
        await self.sign_in()
        await self.chat("m1-token.lazy-exchange")

    async def outlive(self, tokens: dict[str, int]) -> None:
        await self.pass_time_to(max(tokens.values()) + self.clock.slack_ms)

    async def stored(self) -> dict[str, str]:
        # Not through `call`, which would put it on the timeline.
        reply = await self.client.send("m1-client.stored", {}).wait()
        if reply.ok is None:
            raise Violation("stored was refused")
        storage: dict[str, str] = reply.ok["storage"]
        for token in (*self.agents.access, *self.keycloak.access_expiries):
            self.absent(token, str(storage), "storage: an access token", "m1-token.storage")
        return storage

    async def restart(self) -> None:
        storage = await self.stored()
        self.journal.note("the client restarts with what it stored")
        await self.close(self.client)
        self.client = await self.open("m1-client", **self.settings, storage=storage)

    async def sign_out(self) -> None:
        await self.client.call("sign_out")
        await self.expect_nothing_stored()

    async def expect_nothing_stored(self) -> None:
        text, signer = str(await self.stored()), self.agents.signer
        for secret in (*self.agents.refresh, *self.keycloak.other_tokens):
            self.absent(secret, text, "storage after sign-out: a token", "m1-token.sign-out")
        for kid in signer.keys:
            self.absent(
                signer.text(kid), text, "storage after sign-out: a key", "m1-token.sign-out"
            )

    async def check_invariants(self) -> None:
        if self.clock.instances:
            await self.stored()
