"""A client between a scripted Keycloak and a scripted m1-agents, and the verbs of its account."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

from wiregate.areas.m1.base_scene import BaseScene
from wiregate.areas.m1.client.agents import Agents, Route
from wiregate.areas.m1.client.key_monitor import SIGN_OUT
from wiregate.areas.m1.client.monitors import MAX_SECRETS, TIMED, LoginsMonitor, SecretsMonitor
from wiregate.areas.m1.keycloak import REALM_PATH, Keycloak
from wiregate.engine.errors import NotCovered, Violation
from wiregate.live.answers import redirecting
from wiregate.live.instance import Call, Instance
from wiregate.live.monitors import Monitor
from wiregate.live.peer import Handler
from wiregate.live.scene import arranges
from wiregate.live.tls import ca_pem, server_context
from wiregate_ref.m1.protocol import CHAT, OIDC, REDIRECT_TARGET
from wiregate_ref.refusal import Refusal

T = TypeVar("T")

# Of `[binding.m1]`. The others are about servers, and an older adapter may refuse them.
CLIENT_KEYS = ("names", "exchange_body", "client_id", "tenant_claim", "issuer")
EXTENSION = urlsplit("vscode" + REDIRECT_TARGET).netloc
PAUSE_MS = 10_000  # Between forced key fetches.
RETRY_MS = 60_000  # What a client owes should come by then,
NEVER_MS = 600_000  # and must by then.
PROMPT_SECONDS = 0.04  # For what seldom needs a timer, before the clock is worth a look.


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
        self._attempts: set[tuple[str, str]] = set()
        self._pending: dict[str, str] | None = None
        realm_peer = await self.peer("keycloak", server_context())
        self.keycloak = Keycloak(self, realm_peer, realm_peer.url() + REALM_PATH)
        self.agents = Agents(self, await self.peer("agents", server_context()), self.keycloak)
        binding = {n: v for n, v in self.open_binding["m1"].items() if n in CLIENT_KEYS}
        self.settings: dict[str, Any] = {
            "server_url": self.agents.peer.url(),
            "issuer": self.keycloak.realm.issuer,
            "ca_pem": ca_pem(),
            "uri_scheme": "vscode",
            "binding": self.open_binding | {"m1": binding},
        }

    def monitors(self) -> Sequence[Monitor]:
        # Unless the kit can say that it is idle, a request may be on its way as the clock moves.
        timed = TIMED if self.clock.said_idle or not self.clock.virtual else (CHAT,)
        return SecretsMonitor(MAX_SECRETS), LoginsMonitor(self.clock.slack_ms, timed)

    def require(self, method: str) -> None:
        if not self.client.offers(method):
            raise NotCovered(f"the adapter has no m1-client.{method}")

    async def launch(self, **settings: Any) -> None:
        self.settings |= settings
        self.client = await self.open("m1-client", **self.settings)

    async def soon(
        self,
        condition: Callable[[], T | None],
        expected: str,
        within_ms: int = PAUSE_MS,
        rule: str | None = None,
    ) -> T:
        """Wait for what the client owes. Late is a warning, and only never a failure.

        `within_ms` is what it usually takes, so a later timer is the last thing to be tried.
        """
        began_ms = self.clock.now_ms()
        if not self.clock.virtual:
            return await self.eventually(condition, expected, within_ms, rule)
        value = await self.shortly(condition, PROMPT_SECONDS) if within_ms <= PAUSE_MS else None
        value = value or await self.perhaps(condition, within_ms)
        value = value or await self.eventually(condition, expected, NEVER_MS, rule)
        if (took_ms := self.clock.now_ms() - began_ms) > max(within_ms, RETRY_MS):
            self.warn("m1-transport.promptness", f"it took {took_ms / 1000:g} s for {expected}")
        return value

    async def succeeds(self, call: Call, within_ms: int = PAUSE_MS) -> bool:
        return (await self.soon(lambda: call.reply, "the op to return", within_ms)).ok is not None

    async def expect_requests(self, route: Route, count: int, rule: str) -> None:
        """Wait, through a backoff, until the route has had this many requests in all."""
        expected = f"request {count} to {route}"
        await self.soon(lambda: len(self.agents.seen(route)) >= count, expected, RETRY_MS, rule)

    async def begin_login(self) -> dict[str, str]:
        """The query of the authorization URL. A client may join the attempt that is pending."""
        if not self.clock.instances:
            await self.launch()
        reply = await self.client.start("login")
        if reply.ok is None:
            self.check(self._attempts, "login was refused", "m1-login.pkce")
            if self._pending is None:
                raise NotCovered("the client opens no browser for another login")
            return self._pending
        url: str = reply.ok["authorization_url"]
        endpoint = f"{self.keycloak.realm.issuer}{OIDC}/auth?"
        self.check(url.startswith(endpoint), "the login goes to another URL", "m1-login.pkce")
        query = self._pending = query_of(url)
        for name in query.keys() & {"state", "code_challenge"}:
            fresh = (name, query[name]) not in self._attempts
            self.check(fresh, f"two attempts have the same {name}", "m1-login.state")
            self._attempts.add((name, query[name]))
        if "scopes" in self.settings:
            asked = sorted({"openid", *query.get("scope", "").split()})
            self.equal(asked, sorted(self.settings["scopes"]), "scopes", "m1-login.scopes")
        return query

    def authorize(self, query: dict[str, str]) -> str:
        """The user logs in; this is the URI that the editor is then opened with."""
        redirect_uri = self.settings["uri_scheme"] + REDIRECT_TARGET
        asked = query.get("redirect_uri", "").partition("?")[0]
        if asked.replace(EXTENSION.lower(), EXTENSION) != redirect_uri:  # As `Uri` spells a host.
            self.equal(asked, redirect_uri, "redirect_uri", "m1-login.redirect-uri")
        self.check("client_secret" not in query, "the URL holds a secret", "m1-login.pkce")
        self.check(query.get("state"), "the login has no state", "m1-login.state")
        try:
            return self.keycloak.realm.authorize(query)
        except Refusal as refusal:
            raise Violation(f"in the authorization URL, {refusal}", "m1-login.pkce") from None

    async def redirect(self, uri: str) -> bool:
        if self._pending and query_of(uri).get("state") == self._pending.get("state"):
            self._pending = None
        return await self.succeeds(self.client.start("redirect", uri=uri))

    async def sign_in(self, **settings: Any) -> None:
        self.settings |= settings
        self.redirect_uri = self.authorize(query := await self.begin_login())
        granted, faults = len(self.keycloak.access_expiries), self.agents.faults_met
        done = await self.redirect(self.redirect_uri)
        # A client may call m1-agents as the last step of its login, and fail when that does.
        redeemed = len(self.keycloak.access_expiries) > granted
        self._half_signed_in = not done and redeemed and self.agents.faults_met > faults
        why = self.keycloak.complaint or "the client refused a good redirect"
        self.check(done or self._half_signed_in, f"the login failed: {why}", "m1-login.pkce")
        verifiers = {request.form.get("code_verifier") for request in self.keycloak.token_requests}
        self.check(verifiers, "the login redeemed no code", "m1-login.pkce")
        shown = verifiers.intersection(query.values())
        self.check(not shown, "the verifier is in the authorization URL", "m1-login.pkce")

    async def sign_in_as_another(self) -> None:
        self.journal.note("another user logs in")
        await self.settle()
        self.agents.change_user()
        await self.sign_in()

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
            await (self.sign_in() if self._half_signed_in else self.pass_time(RETRY_MS))
            await self.chat(rule)

    async def fail_a_chat(self, route: Route, failure: Handler, rule: str | None = None) -> None:
        """A call needs this route, and fails with it. Then the route is healthy again."""
        self.agents.broken[route] = failure
        if self.agents.access:
            needed = self.keycloak.access_expiries if route is Route.KEYCLOAK else {}
            await self.outlive(self.agents.access | needed)
        else:
            await self.sign_in()
        self.check(not await self.try_chat(), f"the call succeeded while {route} failed", rule)
        self.agents.broken.clear()

    async def redirecting(self, *statuses: int) -> Handler:
        return await redirecting(self, "m1-transport.no-redirects", *statuses, tls=server_context())

    @arranges
    async def use(self, access_seconds: int | None = None) -> None:
        """Sign in and make one call. In real time, access tokens are short-lived."""
        self.agents.access_seconds = access_seconds or self.clock.lifetime(300, 4)
        await self.sign_in()
        await self.chat("m1-token.lazy-exchange")

    async def outlive(self, tokens: dict[str, int]) -> None:
        await self.pass_time_to(max(tokens.values()) + self.clock.slack_ms)

    async def sleep_through(self, tokens: dict[str, int]) -> None:
        """As a laptop does, so that no timer renews them on the way."""
        await self.settle()
        await self.clock.advance_to(max(tokens.values()) + self.clock.slack_ms)

    async def stored(self) -> str:
        """All that is in storage, as text. It is also a barrier for the adapter's events."""
        return str((await self.client.inspect("stored"))["storage"])

    async def restart(self, after_ms: int = 0) -> None:
        await self.settle()
        storage = (await self.client.inspect("stored"))["storage"]
        self.journal.note("the client restarts with what it stored")
        await self.close(self.client)
        await self.clock.advance(after_ms)
        self.client = await self.open("m1-client", **self.settings, storage=storage)

    async def sign_out(self) -> None:
        self.require("sign_out")
        await self.settle()  # What is on its way was sent before the sign-out.
        await self.client.call("sign_out")
        await self.expect_nothing_stored()

    async def expect_nothing_stored(self) -> None:
        text, signer = await self.stored(), self.agents.signer
        for secret in (*self.agents.refresh, *self.keycloak.other_tokens):
            self.absent(secret, text, "storage after sign-out: a token", SIGN_OUT)
        for kid in signer.keys:
            self.absent(signer.text(kid), text, "storage after sign-out: a key", SIGN_OUT)

    async def check_invariants(self) -> None:
        if self.clock.instances:
            await self.stored()
